#include "invert.h"

#include <stdlib.h>
#include <string.h>

#include "catalogue.h"
#include "dataset/sections.h"
#include "member.h"
#include "output.h"
#include "pool.h"
#include "text.h"

#define USUAL_STEPS "{labels: [" PREDICTION_KEY "], steps: [invert]}"

struct joining {
    struct work *work;
    json_t *catalogue;
    json_t *joined, *later; /* as sections_parse gives them */
    json_t *predictions;    /* their keys, as the steps so far have left them */
    const char *later_name;
    corelane_error err;
};

static const char *step_name(json_t *step) {
    return json_object_iter_key(json_object_iter(step));
}

static bool has_text(const json_t *list, const char *text) {
    for (size_t i = 0; i < json_array_size(list); i++)
        if (strcmp(json_string_value(json_array_get(list, i)), text) == 0)
            return true;
    return false;
}

/* The step's parameters by name, even if it was written with a bare value. */
static json_t *named_parameters(const struct joining *joining, json_t *step) {
    const char *name = step_name(step);
    json_t *given = json_object_get(step, name);
    const json_t *parameters =
        json_object_get(catalogue_find(joining->catalogue, name), "parameters");
    for (size_t i = 0; !json_is_object(given) && i < json_array_size(parameters); i++) {
        const json_t *parameter = json_array_get(parameters, i);
        if (json_is_true(json_object_get(parameter, "bare")))
            json_object_set_new(step, name,
                                given = json_pack("{sO}", member_text(parameter, "name"), given));
    }
    return given;
}

static bool check_inputs(struct joining *joining) {
    const struct dataset *dataset = &joining->work->dataset;
    int key = dataset_find_key(dataset, PREDICTION_KEY);
    if (key < 0 || dataset->keys[key].is_shared || !dataset->root)
        return refuse(&joining->err,
                      "give each scan with its prediction: --input image=DIR --input "
                      "pred=DIR, or a manifest with those two columns");
    return true;
}

static bool is_random(const struct joining *joining, const char *name) {
    return json_is_true(json_object_get(catalogue_find(joining->catalogue, name), "random"));
}

/* A list of keys may have been written as one name. The caller owns the result. */
static json_t *key_list(json_t *keys) {
    return json_is_string(keys) ? json_pack("[O]", keys) : json_copy(keys);
}

static json_t *prediction_keys(const struct dataset *dataset) {
    json_t *keys = json_array();
    for (const struct dataset_key *key = dataset->keys; key < dataset->keys + dataset->key_count;
         key++)
        if (key->is_prediction)
            json_array_append_new(keys, json_string(key->name));
    return keys;
}

/* Scans to predict for seldom have the label that the pipeline was written with. The predictions
 * must outlast it, and what it saved is not written again. */
static bool adapt_forward_steps(struct joining *joining) {
    json_t *steps = json_object_get(joining->joined, "steps");
    for (size_t i = 0, number = 1; i < json_array_size(steps); i++, number++) {
        json_t *step = json_array_get(steps, i), *parameters = named_parameters(joining, step);
        json_t *keys = json_object_get(parameters, "keys");
        const char *name = step_name(step);
        if (is_random(joining, name))
            return refuse(&joining->err,
                          "%s: step %zu (%s) is random, so there is no telling what it did to a "
                          "scan; give the pipeline that made the network's inputs",
                          joining->work->arguments.operands[0], number, name);
        if (keys && strcmp(name, "delete_items") != 0)
            json_object_set_new(parameters, "allow_missing_keys", json_true());
        if (strcmp(name, "select_items") == 0) {
            json_object_set_new(parameters, "keys", keys = key_list(keys));
            json_array_extend(keys, joining->predictions);
        } else if (strcmp(name, "save_image") == 0) {
            json_array_remove(steps, i--);
        }
    }
    return true;
}

static void adapt_forward_sections(struct joining *joining) {
    const struct dataset *dataset = &joining->work->dataset;
    json_t *load = json_object_get(joining->joined, "load"), *scans = json_array();
    if (!json_object_get(joining->joined, "plain"))
        json_object_set_new(joining->joined, "plain", json_array());
    json_t *plain = json_object_get(joining->joined, "plain");
    for (const struct dataset_key *key = dataset->keys; key < dataset->keys + dataset->key_count;
         key++)
        json_array_append_new(key->is_prediction ? plain : scans, json_string(key->name));
    if (load && !json_object_get(load, "keys"))
        json_object_set(load, "keys", scans);
    json_decref(scans);
}

static bool read_later(struct joining *joining, corelane_pool *pool) {
    const char *path = arguments_value(&joining->work->arguments, "steps");
    corelane_pipeline *pipeline = NULL;
    corelane_error *err = &joining->err;
    char *text = NULL;
    bool is_valid =
        (path ? corelane_pipeline_load(path, &pipeline, err)
              : corelane_pipeline_parse(USUAL_STEPS, NULL, &pipeline, err)) == CORELANE_OK &&
        corelane_pipeline_check(pipeline, pool, err) == CORELANE_OK &&
        corelane_pipeline_text(pipeline, &text, err) == CORELANE_OK;
    joining->later = is_valid ? sections_parse(text) : NULL;
    joining->later_name = path;
    corelane_free(text);
    corelane_pipeline_release(pipeline);
    return is_valid;
}

/* A step that combines predictions puts its output in their place. */
static void follow_predictions(json_t *predictions, json_t *parameters) {
    json_t *inputs = key_list(json_object_get(parameters, "inputs"));
    const char *output = json_string_value(json_object_get(parameters, "output"));
    if (!output && json_array_size(inputs) > 1)
        output = "output";
    size_t count = json_array_size(predictions);
    for (size_t i = count; output && i-- > 0;)
        if (has_text(inputs, json_string_value(json_array_get(predictions, i))))
            json_array_remove(predictions, i);
    if (json_array_size(predictions) < count && !has_text(predictions, output))
        json_array_append_new(predictions, json_string(output));
    json_decref(inputs);
}

/* Only `pred` is written, so any other that is left would be lost in silence. */
static bool check_result(struct joining *joining) {
    if (arguments_value(&joining->work->arguments, "keys"))
        return true;
    for (size_t i = 0; i < json_array_size(joining->predictions); i++) {
        const char *key = json_string_value(json_array_get(joining->predictions, i));
        if (strcmp(key, PREDICTION_KEY) != 0)
            return refuse(&joining->err,
                          "only '" PREDICTION_KEY "' is written, so '%s' would be lost; give "
                          "--steps an ensemble with `output: " PREDICTION_KEY "`",
                          key);
    }
    return true;
}

static bool add_later(struct joining *joining) {
    const char *section;
    json_t *content, *steps = json_object_get(joining->later, "steps");
    json_object_foreach(joining->later, section, content) {
        if (strcmp(section, "labels") != 0 && strcmp(section, "steps") != 0)
            return refuse(&joining->err, "%s: --steps takes only `steps` and `labels`, not `%s`",
                          joining->later_name, section);
    }
    struct dataset *dataset = &joining->work->dataset;
    for (struct dataset_key *key = dataset->keys; key < dataset->keys + dataset->key_count; key++)
        if (key->is_prediction)
            key->is_label = has_text(json_object_get(joining->later, "labels"), key->name);
    bool goes_back = false;
    for (size_t i = 0; i < json_array_size(steps); i++) {
        json_t *step = json_array_get(steps, i), *parameters = named_parameters(joining, step);
        goes_back |= strcmp(step_name(step), "invert") == 0;
        if (is_random(joining, step_name(step)))
            return refuse(&joining->err,
                          "%s: step %zu (%s) is random, which --steps does not allow",
                          joining->later_name, i + 1, step_name(step));
        if (json_object_get(parameters, "inputs"))
            follow_predictions(joining->predictions, parameters);
        else if (!json_object_get(parameters, "keys"))
            json_object_set_new(parameters, "keys", json_copy(joining->predictions));
    }
    json_array_extend(json_object_get(joining->joined, "steps"), steps);
    return goes_back || refuse(&joining->err,
                               "%s has no step `invert`; put it where the prediction "
                               "should go back to the scan's grid",
                               joining->later_name);
}

static bool replace_pipeline(struct joining *joining, corelane_pool *pool) {
    struct work *work = joining->work;
    corelane_error *err = &joining->err;
    char *text = sections_text(joining->joined);
    corelane_pipeline_release(work->pipeline);
    corelane_free(work->pipeline_text);
    work->pipeline_text = NULL;
    bool is_valid =
        corelane_pipeline_parse(text, "<both pipelines>", &work->pipeline, err) == CORELANE_OK &&
        corelane_pipeline_check(work->pipeline, pool, err) == CORELANE_OK &&
        corelane_pipeline_text(work->pipeline, &work->pipeline_text, err) == CORELANE_OK;
    free(text);
    return is_valid;
}

int invert_join_pipelines(struct work *work, corelane_pool *pool) {
    struct joining joining = {work, pool_report(pool, CORELANE_REPORT_OPERATIONS)};
    if (!joining.catalogue)
        return EXIT_FAILED;
    joining.joined = json_deep_copy(work->sections);
    joining.predictions = prediction_keys(&work->dataset);
    adapt_forward_sections(&joining);
    bool is_valid = check_inputs(&joining) && adapt_forward_steps(&joining) &&
                    read_later(&joining, pool) && add_later(&joining) && check_result(&joining) &&
                    replace_pipeline(&joining, pool);
    json_decref(joining.predictions);
    json_decref(joining.later);
    json_decref(joining.joined);
    json_decref(joining.catalogue);
    if (!is_valid && !is_interrupted())
        print_error("%s", joining.err.message);
    return is_interrupted() ? EXIT_INTERRUPTED : is_valid ? EXIT_DONE : EXIT_USAGE;
}
