#include "kernels/pointwise/program.h"

#include <string.h>

#define LONG_ROW_BYTES 1024

/* The type that a stage computes in. It depends on nothing but the stage and its input's type. */
static corelane_dtype working_dtype(const struct stage *stage, corelane_dtype in) {
    bool gives_integers = !dtype_is_float(stage->dtype);
    if (stage->code == STAGE_CAST)
        return stage->dtype;
    if (stage->code == STAGE_GAMMA)
        return CORELANE_FLOAT32;
    if (stage->has_operand || stage->code == STAGE_BIT_SHIFT)
        return gives_integers ? CORELANE_INT64 : stage->dtype;
    if (stage->code == STAGE_CLAMP && gives_integers && corelane_dtype_size(stage->dtype) == 8)
        return stage->dtype;
    return needs_double(in) || needs_double(stage->dtype) ? CORELANE_FLOAT64 : CORELANE_FLOAT32;
}

/* Noise is drawn into the operand's buffer, and then added. */
static int math_code(int code) {
    return code == STAGE_NOISE ? STAGE_ADD : code;
}

static math_fn *find_math(const struct program *program, int code, corelane_dtype dtype) {
    code = math_code(code);
    math_fn *math = dtype == CORELANE_FLOAT32   ? program->math->f32[code]
                    : dtype == CORELANE_FLOAT64 ? program->math->f64[code]
                                                : integer_math(code, dtype);
    CHECK(math);
    return math;
}

static void widen(struct program *program, corelane_dtype dtype) {
    program->widest_size = (int)max_i64(program->widest_size, (int64_t)corelane_dtype_size(dtype));
}

static void convert(struct program *program, corelane_dtype *dtype, corelane_dtype to) {
    if (*dtype == to)
        return;
    program->instructions[program->count++] = (struct instruction){.dtype = to};
    widen(program, to);
    *dtype = to;
}

void program_init(struct program *program, const struct pass *pass, corelane_dtype in_dtype) {
    program->copy = copy_kernels_for(isa_current());
    program->cast = cast_kernels_for(isa_current());
    program->math = math_kernels_for(isa_current());
    program->in_dtype = in_dtype;
    program->in_size = program->widest_size = (int)corelane_dtype_size(in_dtype);
    program->count = 0;
    corelane_dtype dtype = in_dtype;
    for (int i = 0; i < pass->count; i++) {
        const struct stage *stage = pass->stages[i];
        convert(program, &dtype, working_dtype(stage, dtype));
        if (stage->code != STAGE_CAST)
            program->instructions[program->count++] =
                (struct instruction){stage, find_math(program, stage->code, dtype), dtype, i};
        if (stage->has_operand)
            widen(program, stage->operand.dtype);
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
static char *gather(const struct program *program, struct plane plane, struct tile tile, int size,
                    char *buffer) {
    if (is_packed(plane, tile, size))
        return plane.data;
    program->copy->copy(plane, packed(buffer, tile, size), tile, size);
    return buffer;
}

static char *draw_noise(const struct program *program, const struct stage *stage,
                        const struct tile_job *job, char *buffer) {
    float *noise = (float *)buffer;
    int64_t columns = job->tile.columns, count = job->tile.rows * columns;
    struct ramp element = job->element;
    for (int64_t row = 0; row < job->tile.rows; row++)
        program->math->normal(stage->random_key[0], element.first + row * element.row_step,
                              element.column_step, noise + row * columns, columns);
    program->math->f32[STAGE_SCALE](&stage->constants[1], noise, noise, noise, count);
    program->math->f32[STAGE_SHIFT](&stage->constants[0], noise, noise, noise, count);
    return buffer;
}

/* The instruction's second input, packed and in its working type. */
static const char *load_operand(const struct program *program, const struct instruction *at,
                                const struct tile_job *job, struct buffers *buffers) {
    const struct stage *stage = at->stage;
    corelane_dtype dtype = stage->has_operand ? stage->operand.dtype : CORELANE_FLOAT32;
    const char *y = stage->has_operand
                        ? gather(program, job->operands[at->operand], job->tile,
                                 (int)corelane_dtype_size(dtype), buffers->operand[0])
                        : draw_noise(program, stage, job, buffers->operand[0]);
    if (dtype == at->dtype)
        return y;
    program->cast->cast(dtype, y, at->dtype, buffers->operand[1],
                        job->tile.rows * job->tile.columns);
    return buffers->operand[1];
}

static void compute(const struct program *program, const struct instruction *at, math_fn *math,
                    const struct tile_job *job, struct buffers *buffers, const char *x, char *out) {
    const struct stage *stage = at->stage;
    bool reads_two = stage->has_operand || stage->code == STAGE_NOISE;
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

static void store(const struct program *program, struct plane from, const struct tile_job *job) {
    (job->streams ? program->copy->stream : program->copy->copy)(from, job->out, job->tile,
                                                                 program->out_size);
}

/* The last instruction's kernel that streams this tile straight to its place, or else NULL. */
static math_fn *find_streamed_math(const struct program *program, const struct tile_job *job) {
    const struct instruction *last = &program->instructions[program->count - 1];
    if (!last->stage || last->dtype != CORELANE_FLOAT32)
        return NULL;
    bool runs_by_row = last->stage->constants_per_channel && job->channel.row_step;
    int64_t run_bytes = (runs_by_row ? 1 : job->tile.rows) * job->tile.columns * program->out_size;
    if ((uintptr_t)job->out.data % LINE_BYTES || run_bytes % LINE_BYTES)
        return NULL;
    return program->math->f32_streamed[math_code(last->stage->code)];
}

/* Whether each of the output's rows is a few whole cache lines. */
static bool has_whole_lines(const struct tile_job *job, int64_t row_bytes) {
    uint64_t offsets = (uintptr_t)job->out.data | (uint64_t)(job->out.row_step | row_bytes);
    return row_bytes / LINE_BYTES >= 4 && offsets % LINE_BYTES == 0;
}

/* One plain stage on rows that are each whole lines of a streamed output, as in a crop. Going
 * straight from row to row overlaps the reads with the writes. Returns false if that does not fit.
 */
static bool stream_by_rows(const struct program *program, const struct tile_job *job) {
    const struct stage *stage = program->instructions[0].stage;
    int64_t row_bytes = job->tile.columns * program->out_size;
    if (!stage || stage->has_operand || stage->code == STAGE_NOISE ||
        stage->constants_per_channel || job->in.column_step != program->in_size ||
        is_packed(job->in, job->tile, program->in_size) || !has_whole_lines(job, row_bytes))
        return false;
    math_fn *math = find_streamed_math(program, job);
    for (int64_t row = 0; math && row < job->tile.rows; row++) {
        const char *x = job->in.data + row * job->in.row_step;
        fetch_ahead(job->in, x, row_bytes);
        math(stage->constants, x, x, job->out.data + row * job->out.row_step, job->tile.columns);
    }
    return math != NULL;
}

void program_run(const struct program *program, const struct tile_job *job) {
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
    math_fn *streamed =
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
            compute(program, at, is_last && streamed ? streamed : at->math, job, &buffers, x, out);
        else
            program->cast->cast(dtype, x, at->dtype, out, tile.rows * tile.columns);
        x = out;
        dtype = at->dtype;
    }
    if (x != job->out.data)
        store(program, packed(x, tile, program->out_size), job);
}
