/* Cuts a pass into two-axis tiles and deals them to threads. */
#include "kernels/pointwise/pass.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/pointwise/tile_program.h"
#include "kernels/pointwise/walk.h"
#include "kernels/threads.h"

#define ROW_TILE_BYTES 8192
/* Shorter rows with gaps between them have too few whole lines to stream. */
#define STREAM_ROW_BYTES 256
/* The hardware prefetches each stream of reads only a little ahead, so a core that takes turns
 * among several gets more from memory. */
#define READ_STREAMS 12
#define TASKS_PER_THREAD 4

enum { PORT_OUT, PORT_IN, PORT_CHANNEL, PORT_ELEMENT };

/* The walk's last axis is each tile's columns. */
struct tiling {
    const struct pass *pass;
    const corelane_view *in, *out;
    struct tile_program program;
    struct walk walk;
    int operand_ports[PASS_MAX_STAGES];
    struct tile tile;
    int row_axis;
    bool streams;
    int64_t tile_count, task_count;
};

static void add_ports(struct tiling *tiling) {
    const struct pass *pass = tiling->pass;
    walk_init(&tiling->walk, tiling->out);
    walk_add_port(&tiling->walk, tiling->in->strides);
    walk_add_port(&tiling->walk, pass->channel.steps);
    walk_add_port(&tiling->walk, pass->element.steps);
    for (int i = 0; i < pass->count; i++)
        if (pass->stages[i]->operand)
            tiling->operand_ports[i] = walk_add_port(&tiling->walk, pass->operands[i]->strides);
}

/* An axis that some input crosses within a cache line while its columns leap, or else -1. */
static int find_transposed_axis(const struct walk *walk) {
    int last = walk->ndim - 1;
    for (int port = PORT_IN; port < walk->port_count; port++) {
        if (port == PORT_CHANNEL || port == PORT_ELEMENT)
            continue;
        int64_t least = llabs(walk->axes[last].steps[port]);
        int found = -1;
        for (int axis = 0; axis < last && llabs(walk->axes[last].steps[port]) > 8; axis++) {
            int64_t step = llabs(walk->axes[axis].steps[port]);
            if (step > 0 && step < least && step < LINE_BYTES) {
                least = step;
                found = axis;
            }
        }
        if (found >= 0)
            return found;
    }
    return -1;
}

/* A length of at most `most` that cuts `length` into few, near-equal pieces. Where there is room
 * it is a multiple of `unit`. */
static int64_t even_cut(int64_t length, int64_t most, int64_t unit) {
    if (length <= most || most < unit)
        return min_i64(length, most);
    int64_t pieces = (length - 1) / (most - most % unit) + 1;
    return (int64_t)round_up((uint64_t)((length - 1) / pieces + 1), (uint64_t)unit);
}

static void choose_tile(struct tiling *tiling) {
    struct walk *walk = &tiling->walk;
    int last = walk->ndim - 1;
    const struct walk_axis *rows = &walk->axes[last - 1], *columns = &walk->axes[last];
    /* A lone instruction has no later one for which to keep its tile in the first cache. */
    int64_t bytes = tiling->program.count == 1 ? TILE_MAX_BYTES : ROW_TILE_BYTES;
    int64_t room = bytes / tiling->program.widest_size, least_rows = 1;
    int transposed = find_transposed_axis(walk);
    if (columns->steps[PORT_CHANNEL]) {
        /* A row has one channel's constants. */
        walk_move_axis(walk, last, last - 1);
        least_rows = 16;
    } else if (transposed >= 0) {
        walk_move_axis(walk, transposed, last - 1);
        room = TILE_MAX_BYTES / tiling->program.widest_size;
        least_rows = max_i64(16, room / 128);
    }
    tiling->tile.columns =
        even_cut(columns->length, room / min_i64(least_rows, rows->length), LINE_BYTES);
    tiling->tile.rows = even_cut(rows->length, room / tiling->tile.columns, 16);
}

static bool should_stream(const struct tiling *tiling) {
    const struct walk_axis *columns = &tiling->walk.axes[tiling->walk.ndim - 1],
                           *rows = columns - 1;
    int64_t size = tiling->program.out_size, row_bytes = tiling->tile.columns * size;
    return tiling->pass->bypasses_cache && columns->steps[PORT_OUT] == size &&
           (row_bytes >= STREAM_ROW_BYTES || rows->steps[PORT_OUT] == row_bytes);
}

/* A crop's tile takes a row from each of several planes, if that costs its output nothing. */
static void spread_rows(struct tiling *tiling) {
    const struct walk *walk = &tiling->walk;
    if (!tiling->streams || walk->ndim < 3)
        return;
    const struct walk_axis *columns = &walk->axes[walk->ndim - 1], *rows = columns - 1,
                           *planes = columns - 2;
    int64_t offsets = (int64_t)(uintptr_t)tiling->out->data | rows->steps[PORT_OUT] |
                      planes->steps[PORT_OUT] | columns->length * columns->steps[PORT_OUT];
    if (offsets % LINE_BYTES != 0 || tiling->tile.columns < columns->length ||
        llabs(columns->steps[PORT_IN]) != tiling->program.in_size ||
        planes->length < READ_STREAMS || tiling->tile.rows < READ_STREAMS)
        return;
    if (llabs(planes->steps[PORT_IN]) < llabs(rows->steps[PORT_IN]))
        walk_move_axis(&tiling->walk, walk->ndim - 2, walk->ndim - 3);
    tiling->row_axis = walk->ndim - 3;
    tiling->tile.rows = READ_STREAMS;
}

/* How many indices of this axis one tile covers. */
static int64_t tile_reach(const struct tiling *tiling, int axis) {
    if (axis == tiling->row_axis)
        return tiling->tile.rows;
    return axis == tiling->walk.ndim - 1 ? tiling->tile.columns : 1;
}

static int64_t tiles_along(const struct tiling *tiling, int axis) {
    return (tiling->walk.axes[axis].length - 1) / tile_reach(tiling, axis) + 1;
}

static int64_t port_offset(const struct walk *walk, const int64_t *index, int port) {
    int64_t offset = 0;
    for (int axis = 0; axis < walk->ndim; axis++)
        offset += index[axis] * walk->axes[axis].steps[port];
    return offset;
}

/* Sets what is the same for every tile. */
static void describe_steps(const struct tiling *tiling, struct tile_job *job) {
    const int64_t *down = tiling->walk.axes[tiling->row_axis].steps;
    const int64_t *across = tiling->walk.axes[tiling->walk.ndim - 1].steps;
    job->out = (struct plane){NULL, down[PORT_OUT], across[PORT_OUT]};
    job->in = (struct plane){NULL, down[PORT_IN], across[PORT_IN]};
    job->channel = (struct ramp){0, down[PORT_CHANNEL], across[PORT_CHANNEL]};
    job->element = (struct ramp){0, down[PORT_ELEMENT], across[PORT_ELEMENT]};
    job->streams = tiling->streams;
    for (int i = 0; i < tiling->pass->count; i++) {
        int port = tiling->operand_ports[i];
        job->operands[i] = (struct plane){NULL, down[port], across[port]};
    }
}

static void describe_tile(const struct tiling *tiling, const int64_t *index, struct tile_job *job) {
    const struct walk *walk = &tiling->walk;
    int last = walk->ndim - 1, down = tiling->row_axis;
    job->tile.rows = min_i64(tiling->tile.rows, walk->axes[down].length - index[down]);
    job->tile.columns = min_i64(tiling->tile.columns, walk->axes[last].length - index[last]);
    job->out.data = (char *)tiling->out->data + port_offset(walk, index, PORT_OUT);
    job->in.data = (char *)tiling->in->data + port_offset(walk, index, PORT_IN);
    const struct pass *pass = tiling->pass;
    for (int i = 0; i < pass->count; i++) {
        const corelane_stage *stage = pass->stages[i];
        if (stage->constants_per_channel)
            job->channel.first = pass->channel.first + port_offset(walk, index, PORT_CHANNEL);
        if (stage->field)
            job->element.first = pass->element.first + port_offset(walk, index, PORT_ELEMENT);
        if (stage->operand)
            job->operands[i].data = (char *)pass->operands[i]->data +
                                    port_offset(walk, index, tiling->operand_ports[i]);
    }
}

static void advance(const struct tiling *tiling, int64_t *index) {
    for (int axis = tiling->walk.ndim - 1; axis >= 0; axis--) {
        index[axis] += tile_reach(tiling, axis);
        if (index[axis] < tiling->walk.axes[axis].length)
            return;
        index[axis] = 0;
    }
}

static void run_tiles(void *context, int64_t task, int thread) {
    (void)thread;
    const struct tiling *tiling = context;
    int64_t begin = piece_start(tiling->tile_count, tiling->task_count, task);
    int64_t end = piece_start(tiling->tile_count, tiling->task_count, task + 1);
    int64_t index[CORELANE_MAX_DIMS] = {0}, rest = begin;
    for (int axis = tiling->walk.ndim - 1; axis >= 0; axis--) {
        index[axis] = rest % tiles_along(tiling, axis) * tile_reach(tiling, axis);
        rest /= tiles_along(tiling, axis);
    }
    struct tile_job jobs[2];
    describe_steps(tiling, &jobs[0]);
    describe_steps(tiling, &jobs[1]);
    describe_tile(tiling, index, &jobs[begin % 2]);
    for (int64_t i = begin; i < end; i++) {
        struct tile_job *job = &jobs[i % 2], *next = &jobs[(i + 1) % 2];
        advance(tiling, index);
        describe_tile(tiling, index, next);
        job->in.ahead = next->in.data - job->in.data;
        job->out.ahead = tiling->streams ? 0 : next->out.data - job->out.data;
        tile_program_run(&tiling->program, job);
    }
    if (tiling->streams)
        tiling->program.copy->fence();
}

double move_cost_ns(corelane_dtype dtype) {
    return 0.04 * (double)corelane_dtype_size(dtype);
}

double stage_cost_ns(const corelane_stage *stage) {
    return 0.1 + stage->cost_ns;
}

static double pass_cost_ns(const struct pass *pass, const corelane_view *in) {
    double each_ns = move_cost_ns(in->dtype);
    for (int i = 0; i < pass->count; i++)
        each_ns += stage_cost_ns(pass->stages[i]);
    return each_ns * (double)corelane_view_count(in);
}

void pass_run(const struct pass *pass, const corelane_view *in, const corelane_view *out,
              corelane_threads *threads) {
    CHECK(view_same_shape(in, out));
    CHECK(out->dtype == (pass->count ? pass->stages[pass->count - 1]->dtype : in->dtype));
    if (corelane_view_count(out) == 0)
        return;
    struct tiling tiling = {.pass = pass, .in = in, .out = out};
    tile_program_init(&tiling.program, pass, in->dtype);
    add_ports(&tiling);
    walk_simplify(&tiling.walk);
    choose_tile(&tiling);
    tiling.row_axis = tiling.walk.ndim - 2;
    tiling.streams = should_stream(&tiling);
    spread_rows(&tiling);

    tiling.tile_count = 1;
    for (int axis = 0; axis < tiling.walk.ndim; axis++)
        tiling.tile_count *= tiles_along(&tiling, axis);
    threads = threads_for_cost(threads, pass_cost_ns(pass, in));
    tiling.task_count = min_i64(tiling.tile_count,
                                threads ? corelane_threads_count(threads) * TASKS_PER_THREAD : 1);
    corelane_parallel(threads, tiling.task_count, run_tiles, &tiling);
}

void pass_copy(const corelane_view *in, const corelane_view *out, corelane_threads *threads) {
    const corelane_stage cast = {sizeof cast, out->dtype, out->dtype};
    pass_run(&(struct pass){in->dtype != out->dtype, {&cast}}, in, out, threads);
}

bool pass_suits_rows(const struct pass *pass) {
    for (int i = 0; i < pass->count; i++)
        if (pass->stages[i]->operand || pass->stages[i]->field ||
            pass->stages[i]->constants_per_channel)
            return false;
    return true;
}

void pass_run_row(const struct pass *pass, corelane_dtype in_dtype, const void *in, void *out,
                  int64_t count) {
    struct tile_program program;
    tile_program_init(&program, pass, in_dtype);
    if (program.count == 0 && in == out)
        return;
    struct tile_job job;
    job.streams = false;
    int64_t room = ROW_TILE_BYTES / program.widest_size;
    for (int64_t done = 0; done < count; done += room) {
        job.tile = (struct tile){1, min_i64(room, count - done)};
        job.in = (struct plane){(char *)in + done * program.in_size, 0, program.in_size};
        job.out = (struct plane){(char *)out + done * program.out_size, 0, program.out_size};
        tile_program_run(&program, &job);
    }
}
