#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "kernels/io/format.h"
#include "kernels/pointwise/stage.h"
#include "kernels/spatial/regrid.h"
#include "kernels/spatial/way_back.h"

enum {
    OUTPUT_DIR,
    OUTPUT_POSTFIX,
    OUTPUT_EXT,
    OUTPUT_DTYPE,
    SEPARATE_FOLDER,
    DATA_ROOT_DIR,
    ORIG_KEY,
    RESAMPLE,
    MODE,
    PADDING_MODE,
    SCALE,
    TRANSPOSE_PICTURES,
};

static const corelane_arg_info params[] = {
    [OUTPUT_DIR] = {"output_dir", CORELANE_ARG_TEXT, NULL,
                    "The folder, as an absolute path, since a worker may run elsewhere.", NULL,
                    CORELANE_ARG_BARE},
    [OUTPUT_POSTFIX] = {"output_postfix", CORELANE_ARG_TEXT, "\"trans\"",
                        "Follows the name, after an underscore, unless it is empty.", NULL,
                        CORELANE_ARG_PER_KEY},
    [OUTPUT_EXT] = {"output_ext", CORELANE_ARG_TEXT, "\".nii.gz\"",
                    "The suffix, which chooses the format."},
    [OUTPUT_DTYPE] = {"output_dtype", CORELANE_ARG_DTYPE, "\"float32\"",
                      "The type in the file; `input` keeps the value's own.", NULL,
                      CORELANE_ARG_MAY_BE_INPUT},
    [SEPARATE_FOLDER] = {"separate_folder", CORELANE_ARG_BOOL, "true",
                         "Puts the file in a folder of the scan's name."},
    [DATA_ROOT_DIR] = {"data_root_dir", CORELANE_ARG_TEXT, "null",
                       "An absolute path. The scan's folders below it are repeated in output_dir."},
    [ORIG_KEY] = {"orig_key", CORELANE_ARG_KEY, "null",
                  "The image, or its way back, whose file gives the name and the first grid. "
                  "Default: the key itself.",
                  NULL, CORELANE_ARG_PER_KEY | CORELANE_ARG_WAY_BACK},
    [RESAMPLE] = {"resample", CORELANE_ARG_BOOL, "false", "Writes it on that first grid."},
    [MODE] = {"mode", CORELANE_ARG_CHOICE, "\"nearest\"", "How `resample` samples.",
              "nearest|linear|bilinear|trilinear"},
    [PADDING_MODE] = {"padding_mode", CORELANE_ARG_CHOICE, "\"border\"",
                      "What `resample` finds outside the value.", "zeros|border|reflection"},
    [SCALE] = {"scale", CORELANE_ARG_INTEGER, "null",
               "Writes the range from 0 to 1 as whole numbers up to this, such as 255, and never "
               "as floats.",
               NULL, CORELANE_ARG_RANGE, 1, UINT16_MAX},
    [TRANSPOSE_PICTURES] = {"transpose_pictures", CORELANE_ARG_BOOL, "false",
                            "The value is a picture in MONAI's order, (C, W, H)."},
    {NULL},
};

/* ---- The name ---- */

/* Drops each `.`, `..` and spare slash of an absolute path. The root becomes empty. */
static void tidy_path(char *path) {
    char *end = path;
    for (const char *name = path; *(name += strspn(name, "/"));) {
        size_t length = strcspn(name, "/");
        if (length == 2 && strncmp(name, "..", 2) == 0) {
            while (end > path && *--end != '/')
                continue;
        } else if (length > 1 || *name != '.') {
            *end++ = '/';
            end = (char *)memmove(end, name, length) + length;
        }
        name += length;
    }
    *end = '\0';
}

/* Cuts off the last suffix, and returns whether that was gzip's. */
static bool cut_suffix(char *name) {
    char *dot = strrchr(name + strspn(name, "."), '.');
    bool is_gzip = dot && strcmp(dot, ".gz") == 0;
    if (dot)
        *dot = '\0';
    return is_gzip;
}

/* Moves `folder`, which is tidy, on to its part below the root. */
static corelane_status find_below(const char *given_root, const char **folder,
                                  corelane_error *err) {
    char root[PATH_MAX];
    snprintf(root, sizeof root, "%s", given_root);
    tidy_path(root);
    size_t length = strlen(root);
    if (strncmp(*folder, root, length) != 0 || ((*folder)[length] && (*folder)[length] != '/'))
        return fail(err, CORELANE_INVALID, "%s is not in data_root_dir, %s", *folder, given_root);
    *folder += length;
    return CORELANE_OK;
}

static corelane_status make_path(const corelane_arg *const *args, const char *scan,
                                 char path[PATH_MAX], corelane_error *err) {
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", scan ? scan : "");
    tidy_path(folder);
    char *name = strrchr(folder, '/');
    if (!name)
        return fail(err, CORELANE_INVALID,
                    "it came from no file, so it has no name; put `invert` before this step, or "
                    "give the image as orig_key");
    *name++ = '\0';
    if (cut_suffix(name))
        cut_suffix(name);
    const char *below = args[DATA_ROOT_DIR]->is_set ? folder : "";
    if (args[DATA_ROOT_DIR]->is_set)
        TRY(find_below(args[DATA_ROOT_DIR]->text, &below, err));
    const char *postfix = args[OUTPUT_POSTFIX]->text, *suffix = args[OUTPUT_EXT]->text;
    if (snprintf(path, PATH_MAX, "%s%s/%s/%s%s%s%s%s", args[OUTPUT_DIR]->text, below,
                 args[SEPARATE_FOLDER]->flag ? name : "", name, *postfix ? "_" : "", postfix,
                 *suffix == '.' ? "" : ".", suffix) >= PATH_MAX)
        return fail(err, CORELANE_IO, "the path is too long: %s", excerpt(path).text);
    tidy_path(path);
    return CORELANE_OK;
}

/* ---- The rounds, in order ---- */

static const corelane_view *find_image(const corelane_step *step) {
    return step->args[ORIG_KEY]->is_set ? step->args[ORIG_KEY]->tensor : step->inputs[0];
}

static corelane_status plan_resampling(corelane_step *step, corelane_error *err) {
    const corelane_arg *const *args = step->args;
    if (!args[RESAMPLE]->flag)
        return CORELANE_OK;
    const corelane_view *image = find_image(step), *in = step->inputs[0];
    struct matrix positions;
    TRY(way_back_find(step, image, args[ORIG_KEY]->is_set ? args[ORIG_KEY]->text : "the value",
                      &positions, err));
    corelane_map map;
    corelane_map_init(&map, sizeof map, step);
    map.back_to = image;
    const int64_t *shape = corelane_step_value(step, image)->original->shape;
    if (regrid_is_needless(in, positions, shape + 1))
        return corelane_step_map(step, &map, err);
    bool blends = strcmp(args[MODE]->text, "nearest") != 0;
    map.filter = blends ? CORELANE_FILTER_LINEAR : CORELANE_FILTER_NEAREST;
    map.dtype = blends ? CORELANE_FLOAT32 : in->dtype;
    map.edge = arg_edge(args[PADDING_MODE]);
    memcpy(map.shape + 1, shape + 1, (size_t)(map.ndim - 1) * sizeof *shape);
    map_set_positions(&map, positions);
    return corelane_step_map(step, &map, err);
}

static corelane_status plan_scaling(corelane_step *step, corelane_error *err) {
    double top = (double)step->args[SCALE]->integer;
    const double range[] = {0, 1, top, 0, 0, top};
    return step->args[SCALE]->is_set
               ? stage_plan(step, STAGE_RANGE, CORELANE_FLOAT32, range, COUNT_OF(range), err)
               : CORELANE_OK;
}

static corelane_status plan_cast(corelane_step *step, corelane_error *err) {
    corelane_dtype dtype = (corelane_dtype)step->args[OUTPUT_DTYPE]->integer;
    if (step->args[SCALE]->is_set && dtype_is_float(dtype))
        dtype = step->args[SCALE]->integer > UINT8_MAX ? CORELANE_UINT16 : CORELANE_UINT8;
    return stage_plan_cast(step, dtype, err);
}

static corelane_status plan_transposing(corelane_step *step, corelane_error *err) {
    int ndim = step->inputs[0]->ndim;
    if (!step->args[TRANSPOSE_PICTURES]->flag || ndim < 2)
        return CORELANE_OK;
    corelane_map map;
    corelane_map_init(&map, sizeof map, step);
    corelane_map_swap(&map, ndim - 2, ndim - 1);
    return corelane_step_map(step, &map, err);
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    static corelane_plan_fn *const rounds[] = {plan_resampling, plan_scaling, plan_cast,
                                               plan_transposing};
    if ((step->continues = step->round < (int)COUNT_OF(rounds)))
        return rounds[step->round](step, err);
    char path[PATH_MAX];
    TRY(make_path(step->args, corelane_step_value(step, find_image(step))->path, path, err));
    return corelane_step_save(step, path, err);
}

static corelane_status check(corelane_step *step, corelane_error *err) {
    static const int folders[] = {OUTPUT_DIR, DATA_ROOT_DIR};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        const corelane_arg *folder = step->args[folders[i]];
        if (folder->is_set && (folder->text[0] != '/' || strlen(folder->text) >= PATH_MAX))
            return fail(err, CORELANE_INVALID, "%s must be an absolute path, not '%s'",
                        params[folders[i]].name, excerpt(folder->text).text);
    }
    char path[PATH_MAX];
    const char *root = step->args[DATA_ROOT_DIR]->is_set ? step->args[DATA_ROOT_DIR]->text : "";
    char scan[PATH_MAX];
    snprintf(scan, sizeof scan, "%s/NAME", root);
    TRY(make_path(step->args, scan, path, err));
    const struct format *format;
    return format_for_output(path, &format, err);
}

const corelane_operation op_save_image = {
    .size = sizeof(corelane_operation),
    .name = "save_image",
    .help = "Also writes the value to a file that is named after its scan, as MONAI names it: "
            "a.nii.gz gives output_dir/a/a_trans.nii.gz. The key stays as it is. The file appears "
            "with the job's other outputs, and never replaces one of its inputs.",
    .kind = CORELANE_OP_SPATIAL,
    .flags = CORELANE_OPERATION_ANY_GRID | CORELANE_OPERATION_NEVER_LAZY,
    .params = params,
    .check = check,
    .plan = plan,
};
