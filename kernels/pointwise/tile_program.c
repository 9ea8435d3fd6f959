#include "kernels/pointwise/tile_program.h"

#include <string.h>

#define LONG_ROW_BYTES 1024

static void widen(struct tile_program *program, corelane_dtype dtype) {
    program->widest_size = (int)max_i64(program->widest_size, (int64_t)corelane_dtype_size(dtype));
}

static void convert(struct tile_program *program, corelane_dtype *dtype, corelane_dtype to) {
    if (*dtype == to)
        return;
    program->instructions[program->count++] = (struct instruction){.dtype = to};
    widen(program, to);
    *dtype = to;
}

void tile_program_init(struct tile_program *program, const struct pass *pass,
                       corelane_dtype in_dtype) {
    program->copy = copy_kernels_for(isa_current());
    program->cast = cast_kernels_for(isa_current());
    program->in_dtype = in_dtype;
    program->in_size = program->widest_size = (int)corelane_dtype_size(in_dtype);
    program->count = 0;
    corelane_dtype dtype = in_dtype;
    for (int i = 0; i < pass->count; i++) {
        const corelane_stage *stage = pass->stages[i];
        corelane_dtype operand_dtype = stage->operand ? pass->operands[i]->dtype
                                       : stage->field ? CORELANE_FLOAT32
                                                      : stage->working_dtype;
        convert(program, &dtype, stage->working_dtype);
        if (stage->row)
            program->instructions[program->count++] =
                (struct instruction){stage, dtype, i, operand_dtype};
        widen(program, operand_dtype);
        convert(program, &dtype, stage->dtype);
    }
    program->out_size = (int)corelane_dtype_size(dtype);
}

struct buffers {
    _Alignas(64) char values[2][TILE_MAX_BYTES];
    _Alignas(64) char operand[2][TILE_MAX_BYTES];
};

static struct plane packed(void *data, struct tile tile, int size) {
    return (struct plane){data, tile.columns * size, size};
}

static bool is_packed(struct plane plane, struct tile tile, int size) {
    return plane.column_step == size && (tile.rows == 1 || plane.row_step == tile.columns * size);
}

/* The tile's elements side by side: where they are, or else copied to `buffer`. */
static char *gather(const struct tile_program *program, struct plane plane, struct tile tile,
                    int size, char *buffer) {
    if (is_packed(plane, tile, size))
        return plane.data;
    program->copy->copy(plane, packed(buffer, tile, size), tile, size);
    return buffer;
}

static char *fill_field(const corelane_stage *stage, const struct tile_job *job, char *buffer) {
    int64_t columns = job->tile.columns;
    struct ramp element = job->element;
    for (int64_t row = 0; row < job->tile.rows; row++)
        stage->field(stage->constants, element.first + row * element.row_step, element.column_step,
                     (float *)buffer + row * columns, columns);
    return buffer;
}

/* The instruction's second input, packed and in its working type. */
static const char *load_operand(const struct tile_program *program, const struct instruction *at,
                                const struct tile_job *job, struct buffers *buffers) {
    const corelane_stage *stage = at->stage;
    corelane_dtype dtype = at->operand_dtype;
    const char *y = stage->operand ? gather(program, job->operands[at->operand], job->tile,
                                            (int)corelane_dtype_size(dtype), buffers->operand[0])
                                   : fill_field(stage, job, buffers->operand[0]);
    if (dtype == at->dtype)
        return y;
    program->cast->cast(dtype, y, at->dtype, buffers->operand[1],
                        job->tile.rows * job->tile.columns);
    return buffers->operand[1];
}

static void compute(const struct tile_program *program, const struct instruction *at,
                    corelane_row_fn *math, const struct tile_job *job, struct buffers *buffers,
                    const char *x, char *out) {
    const corelane_stage *stage = at->stage;
    bool reads_two = stage->operand || stage->field;
    const char *y = reads_two ? load_operand(program, at, job, buffers) : x;
    int64_t width = stage->constants_per_channel;
    if (width == 0) {
        math(stage->constants, x, y, out, job->tile.rows * job->tile.columns);
        return;
    }
    int64_t runs = job->channel.row_step ? job->tile.rows : 1;
    int64_t length = job->tile.rows * job->tile.columns / runs;
    int64_t bytes = length * (int64_t)corelane_dtype_size(at->dtype);
    for (int64_t run = 0; run < runs; run++)
        math(stage->constants + (job->channel.first + run * job->channel.row_step) * width,
             x + run * bytes, y + run * bytes, out + run * bytes, length);
}

static void store(const struct tile_program *program, struct plane from,
                  const struct tile_job *job) {
    (job->streams ? program->copy->stream : program->copy->copy)(from, job->out, job->tile,
                                                                 program->out_size);
}

/* The last instruction's kernel that streams this tile straight to its place, or else NULL. */
static corelane_row_fn *find_streamed_math(const struct tile_program *program,
                                           const struct tile_job *job) {
    const struct instruction *last = &program->instructions[program->count - 1];
    if (!last->stage || !last->stage->streamed_row)
        return NULL;
    bool runs_by_row = last->stage->constants_per_channel && job->channel.row_step;
    int64_t run_bytes = (runs_by_row ? 1 : job->tile.rows) * job->tile.columns * program->out_size;
    if ((uintptr_t)job->out.data % LINE_BYTES || run_bytes % LINE_BYTES)
        return NULL;
    return last->stage->streamed_row;
}

/* Whether each of the output's rows is a few whole cache lines. */
static bool has_whole_lines(const struct tile_job *job, int64_t row_bytes) {
    uint64_t offsets = (uintptr_t)job->out.data | (uint64_t)(job->out.row_step | row_bytes);
    return row_bytes / LINE_BYTES >= 4 && offsets % LINE_BYTES == 0;
}

/* One plain stage on rows that are each whole lines of a streamed output, as in a crop. Going
 * straight from row to row overlaps the reads with the writes. Returns false if that does not fit.
 */
static bool stream_by_rows(const struct tile_program *program, const struct tile_job *job) {
    const corelane_stage *stage = program->instructions[0].stage;
    int64_t row_bytes = job->tile.columns * program->out_size;
    if (!stage || stage->operand || stage->field || stage->constants_per_channel ||
        job->in.column_step != program->in_size ||
        is_packed(job->in, job->tile, program->in_size) || !has_whole_lines(job, row_bytes))
        return false;
    corelane_row_fn *math = find_streamed_math(program, job);
    for (int64_t row = 0; math && row < job->tile.rows; row++) {
        const char *x = job->in.data + row * job->in.row_step;
        fetch_ahead(job->in, x, row_bytes);
        math(stage->constants, x, x, job->out.data + row * job->out.row_step, job->tile.columns);
    }
    return math != NULL;
}

void tile_program_run(const struct tile_program *program, const struct tile_job *job) {
    struct tile tile = job->tile;
    /* Streaming needs adjacent columns, and short rows are better joined first. */
    int64_t row_bytes = tile.columns * program->in_size;
    bool is_streamable = job->in.column_step == program->in_size &&
                         (row_bytes >= LONG_ROW_BYTES || has_whole_lines(job, row_bytes));
    if (program->count == 0 && (!job->streams || is_streamable)) {
        store(program, job->in, job);
        return;
    }
    if (job->streams && program->count == 1 && stream_by_rows(program, job))
        return;
    struct buffers buffers;
    bool is_out_packed = is_packed(job->out, tile, program->out_size);
    corelane_row_fn *streamed =
        job->streams && is_out_packed && program->count ? find_streamed_math(program, job) : NULL;
    bool writes_out = job->streams ? streamed != NULL : is_out_packed;
    corelane_dtype dtype = program->in_dtype;
    char *x = gather(program, job->in, tile, program->in_size, buffers.values[0]);
    for (int i = 0; i < program->count; i++) {
        const struct instruction *at = &program->instructions[i];
        /* Arithmetic works in place, which keeps one buffer in the cache. A cast cannot. */
        char *out = buffers.values[(x == buffers.values[1]) == (at->stage != NULL)];
        bool is_last = i == program->count - 1;
        if (is_last && writes_out && (at->stage || x != job->out.data))
            out = job->out.data;
        if (at->stage)
            compute(program, at, is_last && streamed ? streamed : at->stage->row, job, &buffers, x,
                    out);
        else
            program->cast->cast(dtype, x, at->dtype, out, tile.rows * tile.columns);
        x = out;
        dtype = at->dtype;
    }
    if (x != job->out.data)
        store(program, packed(x, tile, program->out_size), job);
}
