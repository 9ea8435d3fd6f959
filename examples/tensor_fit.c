/* Fits a diffusion tensor to each voxel of a 4-D scan, and writes maps of its fractional anisotropy
 * (FA) and mean diffusivity (MD, in mm²/s):
 *
 *     tensor_fit dwi.nii.gz dwi.bval dwi.bvec fa.nii.gz md.nii.gz
 *
 * The b-values and directions are in FSL's text files, as dcm2niix writes them. The model is
 * log S = log S0 - b g' D g, fitted by ordinary least squares. */
#include "example.h"

/* b is counted in this many s/mm², which gives all unknowns about one size. */
#define B_UNIT 1000

static double *read_numbers(const char *path, int64_t count) {
    FILE *file = fopen(path, "r");
    double *numbers = calloc((size_t)count + 1, sizeof *numbers);
    int64_t found = 0;
    /* NOLINTNEXTLINE(cert-err34-c): a word that is no number leaves the count short */
    while (file && numbers && found <= count && fscanf(file, "%lf", &numbers[found]) == 1)
        found++;
    if (!file || found != count) {
        fprintf(stderr, "error: %s must hold %lld numbers for this scan\n", path, (long long)count);
        exit(1);
    }
    fclose(file);
    return numbers;
}

/* A file with a row for each direction holds as many numbers as FSL's three rows. Read as those, it
 * gives directions of any length. */
static void check_directions(const double *g, int64_t count, const char *path) {
    for (int64_t n = 0; n < count; n++) {
        double x = g[n], y = g[count + n], z = g[2 * count + n];
        if (x * x + y * y + z * z > 1.1) {
            fprintf(stderr, "error: %s must hold three rows, and directions of length 1\n", path);
            exit(1);
        }
    }
}

/* A row for each volume, and a column for each element of D. The data cannot tell Dxy from Dyx, and
 * the shortest solution makes them equal. Columns whose mean is 0 leave log S0 out of the fit. */
static corelane_tensor *make_design(corelane_graph *graph, int64_t count, const char *bval_path,
                                    const char *bvec_path) {
    double *b = read_numbers(bval_path, count), *g = read_numbers(bvec_path, 3 * count);
    check_directions(g, count, bvec_path);
    corelane_tensor *terms =
        corelane_graph_tensor(graph, CORELANE_FLOAT32, 2, (int64_t[]){count, 9}, NULL);
    float(*rows)[9] = terms ? corelane_tensor_data(terms) : NULL;
    for (int64_t n = 0; rows && n < count; n++)
        for (int at = 0; at < 9; at++)
            rows[n][at] = (float)(-b[n] / B_UNIT * g[at / 3 * count + n] * g[at % 3 * count + n]);
    free(b);
    free(g);
    return CORELANE_STEP(
        graph, "subtract",
        {terms, CORELANE_STEP(graph, "mean", {terms}, {corelane_integer("axis", 0)})});
}

/* D has six free elements. With too few directions, or one b-value, many tensors fit as well. */
static void check_design(corelane_graph *graph, corelane_tensor *design) {
    corelane_tensor *x =
        CORELANE_STEP(graph, "lstsq", {design, design},
                      {corelane_number("rcond", 0.01), corelane_bool("rank", true)});
    corelane_tensor *rank = corelane_graph_output(graph, x, "rank");
    corelane_error err;
    check(corelane_graph_wait(graph, -1, &err), &err);
    if (*(const int32_t *)corelane_tensor_data(rank) < 6) {
        fprintf(stderr, "error: a fit needs six different directions and two b-values\n");
        exit(1);
    }
}

/* The large steps on a slab of slices are one job, so what lies between them never leaves the
 * worker. The matrices' axes must come last. Reversing all axes puts them there, and leaves the
 * voxels in the file's order. */
#define FIT_STEPS                                                                                  \
    "plain: [design]\n"                                                                            \
    "steps:\n"                                                                                     \
    "  - spatial_crop: {roi_slices: [[0], [0], [%lld, %lld]]}\n"                                   \
    "  - transpose\n"                                                                              \
    "  - cast: float32\n"                                                                          \
    "  - clamp: {min: 1}\n"                                                                        \
    "  - log\n"                                                                                    \
    "  - lstsq: {inputs: [design, scan], vector: true, output: scan}\n"                            \
    "  - reshape: {inputs: [scan], shape: [-1, 3, 3], output: scan}\n"                             \
    "  - eigvalsh: {inputs: [scan], on_singular: nan, output: scan}\n"                             \
    "  - clamp: {min: 1.0e-6, keys: scan} # noise can make one negative\n"                         \
    "  - delete_items: {keys: design}\n"

/* Gives (voxels, 3). */
static corelane_tensor *fit_eigenvalues(corelane_graph *graph, corelane_tensor *scan,
                                        const int64_t *shape, corelane_tensor *design,
                                        int64_t slabs) {
    int64_t area = shape[1] * shape[2], slices = shape[3], thickness = (slices + slabs - 1) / slabs;
    corelane_tensor *values =
        corelane_graph_tensor(graph, CORELANE_FLOAT32, 2, (int64_t[]){slices * area, 3}, NULL);
    for (long long first = 0, end = thickness; first < slices; first = end, end += thickness) {
        char steps[sizeof FIT_STEPS + 40];
        snprintf(steps, sizeof steps, FIT_STEPS, first, end);
        corelane_pipeline *pipeline;
        corelane_error err;
        check(corelane_pipeline_parse(steps, "the fit", &pipeline, &err), &err);
        corelane_named sample[] = {{"scan", scan}, {"design", design}};
        corelane_named into = {
            "scan", CORELANE_VIEW(graph, values, corelane_slice(0, first * area, end * area, 1))};
        corelane_job_options options = {sizeof options, .destinations = &into,
                                        .destination_count = 1};
        corelane_graph_submit_pipeline(graph, pipeline, sample, 2, &options);
        corelane_pipeline_release(pipeline);
    }
    return values;
}

static corelane_tensor *number(corelane_graph *graph, float value) {
    return corelane_graph_tensor(graph, CORELANE_FLOAT32, 0, NULL, &value);
}

static corelane_tensor *of_each_voxel(corelane_graph *graph, const char *reduction,
                                      corelane_tensor *values) {
    return CORELANE_STEP(graph, reduction, {values}, {corelane_integer("axis", 1)});
}

/* Writes a number for each voxel as an image on the scan's grid. */
static void save_map(corelane_pool *pool, corelane_graph *graph, corelane_tensor *numbers,
                     const corelane_view *scan, const char *path) {
    int64_t reversed[] = {1, scan->shape[3], scan->shape[2], scan->shape[1]};
    corelane_tensor *map =
        CORELANE_VIEW(graph, numbers, corelane_reshape(4, reversed), corelane_swap_axes(1, 3));
    corelane_error err;
    check(corelane_graph_wait(graph, -1, &err), &err);
    check(corelane_tensor_wait(map, -1, &err), &err);
    check(corelane_tensor_set_affine(map, scan->has_affine ? scan->affine[0] : NULL, &err), &err);
    check(corelane_tensor_save(pool, map, path, &err), &err);
}

int main(int argc, char **argv) {
    if (argc != 6) {
        fprintf(stderr, "usage: %s DWI BVAL BVEC FA MD\n", argv[0]);
        return 2;
    }
    corelane_pool *pool;
    corelane_error err;
    check(corelane_pool_open(NULL, &pool, &err), &err);
    corelane_graph *graph = corelane_graph_create(pool);
    corelane_tensor *scan = corelane_graph_file(graph, argv[1]);
    /* A dry run of any step tells the scan's shape and affine, and reads no voxel. */
    corelane_tensor *header = CORELANE_STEP(graph, "abs", {scan}, .options.dry_run = true);
    check(corelane_graph_wait(graph, -1, &err), &err);
    const corelane_view *view = corelane_tensor_view(header);
    if (view->ndim != 4 || view->shape[0] < 7) {
        fprintf(stderr, "error: %s must have at least seven 3-D volumes\n", argv[1]);
        return 1;
    }

    /* The job of each slab unpacks all of a gzip file, so there are only a few. */
    int slabs = corelane_pool_workers(pool) < 4 ? corelane_pool_workers(pool) : 4;
    corelane_tensor *design = make_design(graph, view->shape[0], argv[2], argv[3]);
    check_design(graph, design);
    corelane_tensor *values = fit_eigenvalues(graph, scan, view->shape, design, slabs);
    corelane_tensor *mean = of_each_voxel(graph, "mean", values);
    corelane_tensor *md = CORELANE_STEP(graph, "divide", {mean, number(graph, B_UNIT)});
    /* FA² is 3/2 of the eigenvalues' variance over their mean square. */
    corelane_tensor *variance = of_each_voxel(graph, "var", values);
    corelane_tensor *square =
        CORELANE_STEP(graph, "add", {variance, CORELANE_STEP(graph, "multiply", {mean, mean})});
    corelane_tensor *share = CORELANE_STEP(graph, "divide", {variance, square});
    corelane_tensor *fa = CORELANE_STEP(
        graph, "sqrt", {CORELANE_STEP(graph, "multiply", {share, number(graph, 1.5F)})});
    corelane_graph_keep_only(graph, (corelane_tensor *[]){header, fa, md}, 3);
    save_map(pool, graph, fa, view, argv[4]);
    save_map(pool, graph, md, view, argv[5]);

    corelane_graph_release(graph);
    corelane_pool_close(pool);
    return 0;
}
