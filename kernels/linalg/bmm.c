/* Batched matrix products. A unit of work is one small product, or a slab of a large one. */
#include "kernels/linalg/batch.h"
#include "kernels/linalg/blas.h"
#include "kernels/linalg/product.h"
#include "kernels/threads.h"

/* Cuts fall on multiples of this many rows or columns, which keeps register tiles whole. */
#define SLAB 48
/* A result this large has left L2 before anything reads it. */
#define MIN_STREAMED_BYTES (4 << 20)

enum { A, B, C };

struct bmm {
    struct matrix_batch batch;
    struct product product; /* the sizes and strides of one item */
    struct product_method method;
    bool cuts_columns;
    int64_t slabs; /* of one item */

    /* A run has tasks of `chunk` units up to unit `rest`. The units from there are cut into one
     * block for each thread, `across` of them side by side. */
    int64_t begin, rest, end, chunk, chunk_count;
    int blocks, across;
    char *scratch;
};

static corelane_status check_inputs(const corelane_view *a, const corelane_view *b,
                                    corelane_error *err) {
    TRY(batch_check_types(a, b, err));
    if (a->ndim < 2 || b->ndim < 2)
        return fail(err, CORELANE_INVALID, "a is %s and b is %s, but each needs at least two axes",
                    shape_text(a->ndim, a->shape).text, shape_text(b->ndim, b->shape).text);
    if (a->shape[a->ndim - 1] != b->shape[b->ndim - 2])
        return fail(err, CORELANE_INVALID, "a has %" PRId64 " columns but b has %" PRId64 " rows",
                    a->shape[a->ndim - 1], b->shape[b->ndim - 2]);
    return CORELANE_OK;
}

/* A column of c is also a row of the transposed product, b' a'. */
static void transpose_column(struct bmm *work) {
    struct batch_operand *operands = work->batch.operands, a = operands[A];
    operands[A] = operands[B];
    operands[B] = a;
    for (int i = A; i <= C; i++)
        operands[i].first = matrices_transposed(operands[i].first);
    work->product.n = work->product.m;
    work->product.m = 1;
}

/* Products that share their b are one taller product, if its rows would be evenly spaced. */
static void stack_rows(struct bmm *work) {
    struct matrix_batch batch = work->batch;
    if (!batch_prefer_repeats(&batch, B))
        return;
    int last = batch.ndim - 1;
    int64_t m = work->product.m, length = batch.shape[last];
    for (int i = A; i <= C; i += C - A) {
        struct batch_operand *operand = &batch.operands[i];
        if (m == 1)
            operand->first.row = operand->strides[last];
        if (operand->strides[last] != m * operand->first.row)
            return;
    }
    batch.count /= length;
    batch.shape[last] = 1;
    batch_simplify(&batch);
    work->batch = batch;
    work->product.m *= length;
}

static bool repeats(const struct matrix_batch *batch, int operand) {
    struct matrix_batch copy = *batch;
    return batch_prefer_repeats(&copy, operand);
}

/* Settles everything that depends on shapes and strides alone. The output has elements. */
static void arrange(struct bmm *work, const corelane_view *c, int64_t k) {
    struct matrix_batch *batch = &work->batch;
    struct product *p = &work->product;
    *p = (struct product){.dtype = c->dtype,
                          .count = 1,
                          .m = c->shape[c->ndim - 2],
                          .n = c->shape[c->ndim - 1],
                          .k = k,
                          .streams = view_bytes(c) >= MIN_STREAMED_BYTES};
    batch_add(batch, c, 2);
    batch_simplify(batch);
    bool has_columns = batch->operands[A].first.row == real_bytes(p->dtype);
    if (p->n == 1 && !repeats(batch, B) && (has_columns || repeats(batch, A)))
        transpose_column(work);
    stack_rows(work);
    p->a = batch->operands[A].first;
    p->b = batch->operands[B].first;
    p->c = batch->operands[C].first;
    work->method = product_choose(p);
    work->cuts_columns = p->n > p->m;
    work->slabs = product_cost_ns(p) < BATCH_TASK_NS ? 1 : max_i64(max_i64(p->m, p->n) / SLAB, 1);
}

/* Where piece `index` of `pieces` of a side starts. */
static int64_t cut_at(int64_t length, int64_t pieces, int64_t index) {
    return index == pieces ? length : piece_start(length / SLAB, pieces, index) * SLAB;
}

/* Does part `part` of `parts`, along the side that slabs leave whole, of some units. */
static void run_units(const struct bmm *work, int64_t unit, int64_t end, int part, int parts,
                      int thread) {
    int64_t slabs = work->slabs;
    struct product p = work->product;
    int64_t side = work->cuts_columns ? p.n : p.m, other = work->cuts_columns ? p.m : p.n;
    int64_t left = cut_at(other, parts, part), width = cut_at(other, parts, part + 1) - left;
    while (unit < end) {
        int64_t item = unit / slabs, first = unit % slabs;
        int64_t last = min_i64(end - item * slabs, slabs);
        struct matrices runs[BATCH_MAX_OPERANDS];
        p.count =
            batch_run(&work->batch, item, last - first < slabs ? item + 1 : end / slabs, runs);
        p.a = runs[A];
        p.b = runs[B];
        p.c = runs[C];
        int64_t top = cut_at(side, slabs, first), height = cut_at(side, slabs, last) - top;
        struct product block = work->cuts_columns ? product_part(p, left, width, top, height)
                                                  : product_part(p, top, height, left, width);
        size_t bytes = work->method.scratch_bytes;
        product_run(&block, &work->method, bytes ? work->scratch + thread * bytes : NULL);
        unit += p.count * (last - first);
    }
}

static void run_task(void *context, int64_t index, int thread) {
    const struct bmm *work = context;
    if (index < work->chunk_count) {
        int64_t unit = work->begin + index * work->chunk;
        run_units(work, unit, unit + work->chunk, 0, 1, thread);
        return;
    }
    int64_t block = index - work->chunk_count, units = work->end - work->rest;
    int64_t down = work->blocks / work->across, row = block / work->across;
    run_units(work, work->rest + piece_start(units, down, row),
              work->rest + piece_start(units, down, row + 1), (int)(block % work->across),
              work->across, thread);
}

/* Each block reads a band of a and a band of b, so the squarest blocks read the least. */
static int blocks_across(const struct bmm *work) {
    int64_t other = min_i64(work->product.m, work->product.n);
    int64_t length = (work->end - work->rest) * SLAB;
    int best = 1;
    for (int across = 2; work->slabs > 1 && across <= min_i64(work->blocks, other / SLAB); across++)
        if (work->blocks % across == 0 && length * across / work->blocks + other / across <
                                              length * best / work->blocks + other / best)
            best = across;
    return best;
}

/* Chunks go to whichever thread is free. They are whole items, since each cut of a large product
 * makes the BLAS pack an operand once more. */
static void share_out(struct bmm *work, int threads) {
    int64_t units = work->end - work->begin;
    int64_t items = max_i64((int64_t)(BATCH_TASK_NS / product_cost_ns(&work->product)), 1);
    work->chunk = max_i64(items, units / work->slabs / threads / 16) * work->slabs;
    work->chunk_count = threads == 1 ? 0 : units / work->chunk / threads * threads;
    work->rest = work->begin + work->chunk_count * work->chunk;
    work->blocks = work->rest < work->end ? threads : 0;
    work->across = blocks_across(work);
}

static corelane_status run(const corelane_work *given, corelane_error *err) {
    const corelane_view *a = given->inputs[A], *c = given->outputs[0];
    if (corelane_view_count(c) == 0)
        return CORELANE_OK;
    struct bmm work = {.begin = given->begin, .end = given->end, .scratch = given->scratch};
    TRY(batch_init(&work.batch, a, given->inputs[B], 2, err));
    arrange(&work, c, a->shape[a->ndim - 1]);
    double items = (double)(work.end - work.begin) / (double)work.slabs;
    corelane_threads *threads =
        threads_for_cost(given->threads, items * product_cost_ns(&work.product));
    if (work.method.engine == ENGINE_BLAS)
        TRY(blas_check_room(corelane_threads_count(threads), err));
    share_out(&work, corelane_threads_count(threads));
    corelane_parallel(threads, work.chunk_count + work.blocks, run_task, &work);
    return CORELANE_OK;
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const corelane_view *a = step->inputs[A], *b = step->inputs[B];
    struct bmm work;
    TRY(check_inputs(a, b, err));
    TRY(batch_init(&work.batch, a, b, 2, err));
    int64_t item[] = {a->shape[a->ndim - 2], b->shape[b->ndim - 1]};
    corelane_view *c;
    TRY(batch_output(step, 0, a->dtype, work.batch.ndim, work.batch.shape, 2, item, &c, err));
    corelane_whole whole = {sizeof whole, run};
    if (corelane_view_count(c) > 0) {
        arrange(&work, c, a->shape[a->ndim - 1]);
        whole.extent = work.batch.count * work.slabs;
        whole.cost_ns = (double)work.batch.count * product_cost_ns(&work.product);
        whole.scratch_bytes = work.method.scratch_bytes * step->thread_count;
    }
    return corelane_step_whole(step, &whole, err);
}

const corelane_operation op_bmm = {
    .size = sizeof(corelane_operation),
    .name = "bmm",
    .help = "Multiplies float32 or float64 matrices. Leading axes broadcast as in NumPy, and "
            "transposed views need no copy.",
    .kind = CORELANE_OP_OPERANDS,
    .inputs = (const corelane_port[]){{"a", "Matrices (..., m, k)."},
                                      {"b", "Matrices (..., k, n) of the same type."},
                                      {0}},
    .outputs = (const corelane_port[]){{"c", "The products (..., m, n)."}, {0}},
    .params = (const corelane_arg_info[]){{0}},
    .plan = plan,
};
