/* `corelane preview`: one sample before and after a pipeline, as one picture. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "dataset/sections.h"
#include "dataset/work.h"
#include "describe.h"
#include "output.h"
#include "path.h"
#include "pool.h"
#include "sheet.h"
#include "text.h"

#define MAX_DRAWS 35

struct preview {
    struct work work;
    corelane_pool *pool;
    const char *path;
    int64_t sample, channel, draws;
    uint64_t seed;
};

/* The pipeline's sections, with none of its steps. NULL means the defaults. */
static corelane_pipeline *without_steps(const json_t *sections) {
    json_t *document = json_deep_copy(sections);
    corelane_pipeline *pipeline = NULL;
    if (json_object_set_new(document, "steps", json_array()) == 0) {
        char *shorter = sections_text(document);
        corelane_pipeline_parse(shorter, "preview", &pipeline, NULL);
        free(shorter);
    }
    json_decref(document);
    return pipeline;
}

static bool is_drawable(const corelane_view *view) {
    return (view->ndim == 3 || view->ndim == 4) && corelane_view_count(view) > 0;
}

/* The key "image" or else the first that is not a label, and the first label, of the first patch.
 */
static void choose_tensors(const struct work *work, corelane_job *job, corelane_tensor *chosen[2],
                           const char *keys[2]) {
    for (size_t i = 0; i < corelane_job_output_count(job); i++) {
        const char *key;
        int patch;
        corelane_tensor *tensor;
        if (corelane_job_output_at(job, i, &key, &patch, &tensor, NULL) != CORELANE_OK)
            continue;
        const corelane_view *view = corelane_tensor_view(tensor);
        corelane_tensor **place = &chosen[view->is_label];
        if (patch <= 0 && is_drawable(view) && sections_role(work->sections, key) == KEY_GRID &&
            (!*place || strcmp(key, "image") == 0)) {
            corelane_tensor_release(*place);
            *place = corelane_tensor_retain(tensor);
            keys[view->is_label] = key;
        }
        corelane_tensor_release(tensor);
    }
}

static bool make_scene(corelane_tensor *const chosen[2], int64_t channel, struct scene *scene) {
    const corelane_view *image = chosen[0] ? corelane_tensor_view(chosen[0]) : NULL;
    const corelane_view *label = chosen[1] ? corelane_tensor_view(chosen[1]) : NULL;
    if (image && label && !have_one_spatial_shape(image, label)) {
        print_warning("the label has another shape than the image, and is not drawn");
        label = NULL;
    }
    *scene = (struct scene){image, label, channel};
    if (!image && !label)
        print_error("nothing to draw: preview needs channels and 2 or 3 spatial axes");
    else if (image && channel >= image->shape[0])
        print_error("there is no channel %" PRId64 " in an image of %s", channel,
                    figure_shape(image).text);
    else
        return true;
    return false;
}

/* Only a plan tells the unit. */
static double find_unit(const struct preview *preview, const corelane_pipeline *pipeline,
                        const char *key) {
    corelane_job *plan = NULL;
    corelane_error ignored;
    bool is_planned = work_plan(&preview->work, pipeline, (size_t)preview->sample, preview->pool,
                                &plan, &ignored);
    double millimetres = is_planned ? describe_millimetres(plan, key) : 0;
    corelane_job_release(plan);
    return millimetres;
}

static struct shot take_titled(const struct preview *preview, const struct scene *scene, int number,
                               uint64_t seed, double millimetres) {
    char *title = number > 0 && preview->draws > 1 ? text_format("seed %" PRIu64, seed)
                                                   : text_copy(number > 0 ? "after" : "before");
    struct shot shot = shot_take(scene, title, millimetres);
    print_note("%-7s %s", title, shot.facts);
    free(title);
    return shot;
}

/* Shot 0 is the sample as it is loaded. Each later one is a draw, with the next seed. */
static int run_shot(const struct preview *preview, const corelane_pipeline *pipeline, int number,
                    struct shot *shot) {
    corelane_job_options options = {.size = sizeof options,
                                    .seed = preview->seed + (uint64_t)number - (number > 0)};
    corelane_tensor *chosen[2] = {NULL, NULL};
    const char *keys[2] = {"", ""};
    corelane_job *job = NULL;
    corelane_error err;
    struct scene scene = {0};
    size_t sample = (size_t)preview->sample;
    int status;
    if (work_submit(&preview->work, pipeline, sample, preview->pool, &options, &job, &err) ==
            CORELANE_OK &&
        pool_wait_silently(preview->pool, job, &err) == CORELANE_OK) {
        /* A draw has the warnings of loading too, and the others would repeat them. */
        for (size_t i = 0; number == 1 && pool_job_warning(job, i, &err); i++) {
            work_respell(&preview->work, sample, err.message);
            print_warning("%s", err.message);
        }
        choose_tensors(&preview->work, job, chosen, keys);
        status = make_scene(chosen, preview->channel, &scene) ? EXIT_DONE : EXIT_FAILED;
    } else {
        work_respell(&preview->work, sample, err.message);
        status = pool_failure(&err);
    }
    if (status == EXIT_DONE)
        *shot = take_titled(preview, &scene, number, options.seed,
                            find_unit(preview, pipeline, keys[!scene.image]));
    corelane_tensor_release(chosen[0]);
    corelane_tensor_release(chosen[1]);
    corelane_job_release(job);
    return status;
}

static int save_canvas(const struct preview *preview, const struct canvas *canvas) {
    corelane_view view;
    corelane_tensor *tensor = NULL;
    corelane_error err;
    int64_t shape[] = {3, canvas->height, canvas->width};
    bool is_saved =
        corelane_view_init(&view, canvas->pixels, CORELANE_UINT8, 3, shape, &err) == CORELANE_OK &&
        corelane_tensor_wrap(&view, &tensor, &err) == CORELANE_OK &&
        corelane_tensor_save(preview->pool, tensor, preview->path, &err) == CORELANE_OK;
    corelane_tensor_release(tensor);
    return is_saved ? EXIT_DONE : print_failure(&err);
}

static int draw_shots(const struct preview *preview) {
    struct shot shots[1 + MAX_DRAWS] = {0};
    corelane_pipeline *plain = without_steps(preview->work.sections);
    int status = EXIT_DONE, count = 1 + (int)preview->draws;
    for (int i = 0; status == EXIT_DONE && i < count; i++)
        status = run_shot(preview, i == 0 ? plain : preview->work.pipeline, i, &shots[i]);
    if (status == EXIT_DONE) {
        struct canvas canvas = sheet_draw(shots, count);
        status = save_canvas(preview, &canvas);
        free(canvas.pixels);
    }
    for (int i = 0; i < count; i++)
        shot_free(&shots[i]);
    corelane_pipeline_release(plain);
    return status;
}

static int draw_preview(struct preview *preview, const struct arguments *arguments) {
    const struct dataset *dataset = &preview->work.dataset;
    const char *sample = arguments_value(arguments, "sample"),
               *channel = arguments_value(arguments, "channel"),
               *draws = arguments_value(arguments, "draws");
    if ((sample && !parse_integer("sample", sample, 0, (int64_t)dataset->sample_count - 1,
                                  &preview->sample)) ||
        (channel && !parse_integer("channel", channel, 0, INT32_MAX, &preview->channel)) ||
        (draws && !parse_integer("draws", draws, 1, MAX_DRAWS, &preview->draws)))
        return EXIT_USAGE;
    for (size_t i = 0; i < dataset->input_count; i++)
        if (path_is_same(preview->path, dataset->inputs[i].path))
            return usage_error(arguments->command,
                               "%s is an input, and inputs are never overwritten", preview->path);
    print_note("%s", dataset_lead(dataset, (size_t)preview->sample)->path);
    return draw_shots(preview);
}

static int run_preview(const struct arguments *arguments) {
    struct preview preview = {.path = arguments_value(arguments, "output"),
                              .channel = -1,
                              .draws = 1,
                              .seed = arguments->seed};
    const char *dot = preview.path ? strrchr(preview.path, '.') : NULL;
    if (!dot || strcasecmp(dot, ".png") != 0)
        return usage_error(arguments->command, "preview needs a picture to write: -o FILE.png");
    corelane_pool_options options = arguments->pool;
    options.expected_jobs = 1;
    int status = pool_open(&options, &preview.pool);
    if (status == EXIT_DONE)
        status =
            work_gather(arguments, arguments->operand_count, NULL, preview.pool, &preview.work);
    if (status == EXIT_DONE)
        status = draw_preview(&preview, arguments);
    work_free(&preview.work);
    pool_close(preview.pool);
    return status;
}

static const struct flag flags[] = {
    {"output", "FILE", "The PNG file to write.", 'o'},
    GATHER_FLAGS,
    {"sample", "I", "Draw sample I (from 0). Default: the first."},
    {"channel", "I", "Draw channel I (from 0) of the image. Default: the first, or colour."},
    {"draws", "N", "Draw N results side by side, for --seed and the seeds after it."},
    {NULL},
};

const struct command command_preview = {
    .name = "preview",
    .synopsis = "PIPELINE INPUT... -o FILE.png\n"
                "PIPELINE --input KEY=PATH... -o FILE.png",
    .summary = "Draw one sample before and after a pipeline",
    .details = "Takes the same inputs as run, and draws the middle slices with the label on top. "
               "Axes are drawn as they are stored, so a change of orientation shows.",
    .takes = TAKES_POOL | TAKES_SEED | TAKES_LABEL | TAKES_LOAD,
    .flags = flags,
    .run = run_preview,
};
