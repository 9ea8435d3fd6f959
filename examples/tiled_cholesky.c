/* Factors a positive definite matrix as L L', tile by tile:
 *
 *     tiled_cholesky a.npy l.npy [TILE]
 *
 * The loops are those of the sequential algorithm, and no step names another. corelane finds the
 * order from the parts of L that each step reads and writes, and runs the rest side by side. */
#include <string.h>

#include "example.h"

static const char usage[] = "A L [TILE]";

/* Below the diagonal, a tile is this many times as high as wide, which makes its product faster. */
#define TALL 3

struct span {
    int64_t begin, end;
};

static struct span next(struct span span, int64_t length) {
    return (struct span){span.end, span.end + length};
}

static corelane_tensor *part(corelane_graph *graph, corelane_tensor *matrix, struct span rows,
                             struct span columns) {
    return CORELANE_VIEW(graph, matrix, corelane_slice(0, rows.begin, rows.end, 1),
                         corelane_slice(1, columns.begin, columns.end, 1));
}

static corelane_tensor *transposed(corelane_graph *graph, corelane_tensor *matrix) {
    return CORELANE_VIEW(graph, matrix, corelane_swap_axes(0, 1));
}

static void submit_tile(corelane_graph *graph, corelane_tensor *a, corelane_tensor *l,
                        struct span rows, struct span columns) {
    /* What is left of the tile once the columns before it have had their share. */
    struct span before = {0, columns.begin};
    corelane_tensor *share = CORELANE_STEP(
        graph, "bmm",
        {part(graph, l, rows, before), transposed(graph, part(graph, l, columns, before))});
    corelane_tensor *rest =
        CORELANE_STEP(graph, "subtract", {part(graph, a, rows, columns), share});

    corelane_tensor *tile = part(graph, l, rows, columns);
    if (rows.begin == columns.begin)
        CORELANE_STEP(graph, "cholesky", {rest}, .into = tile);
    else
        CORELANE_STEP(graph, "solve_triangular",
                      {part(graph, l, columns, columns), transposed(graph, rest)},
                      {corelane_bool("lower", true)}, .into = transposed(graph, tile));
}

int main(int argc, char **argv) {
    if (argc < 3) {
        fprintf(stderr, "usage: %s %s\n", argv[0], usage);
        return 2;
    }
    int64_t side = count_argument(argc, argv, 3, 192, usage);
    corelane_pool *pool;
    corelane_tensor *a, *l;
    corelane_error err;
    check(corelane_pool_open(NULL, &pool, &err), &err);
    check(corelane_tensor_load(pool, argv[1], &a, &err), &err);
    const corelane_view *view = corelane_tensor_view(a);
    if (view->ndim != 2 || view->shape[0] != view->shape[1]) {
        fprintf(stderr, "error: %s must hold one square matrix\n", argv[1]);
        return 1;
    }
    int64_t n = view->shape[0];
    check(corelane_tensor_create(pool, view->dtype, 2, view->shape, &l, &err), &err);
    memset(corelane_tensor_data(l), 0, (size_t)(n * n) * corelane_dtype_size(view->dtype));

    double start = now_seconds();
    corelane_graph *graph = corelane_graph_create(pool);
    for (struct span columns = {0, side}; columns.begin < n; columns = next(columns, side))
        for (struct span rows = columns; rows.begin < n; rows = next(rows, TALL * side)) {
            submit_tile(graph, a, l, rows, columns);
            corelane_graph_keep_only(graph, NULL, 0);
        }
    check(corelane_graph_wait(graph, -1, &err), &err);
    printf("factored in %.4f s\n", now_seconds() - start);
    check(corelane_tensor_save(pool, l, argv[2], &err), &err);

    corelane_graph_release(graph);
    corelane_tensor_release(l);
    corelane_tensor_release(a);
    corelane_pool_close(pool);
    return 0;
}
