#include "proto/task.h"

#include <stdio.h>

#include "proto/view.h"

static void view_fields(struct codec *codec, void *record) {
    corelane_view *view = record;
    codec_enum(codec, &view->dtype, CORELANE_FLOAT64);
    codec_i32(codec, &view->ndim);
    for (int i = 0; i < view->ndim && i < CORELANE_MAX_DIMS; i++) {
        codec_i64(codec, &view->shape[i]);
        codec_i64(codec, &view->strides[i]);
    }
    codec_bool(codec, &view->is_label);
    codec_i32(codec, &view->space);
    struct span affine = {(const char *)view->affine, view->has_affine ? sizeof view->affine : 0};
    codec_span(codec, &affine);
    if (!codec_is_reading(codec))
        return;
    view->has_affine = affine.size == sizeof view->affine;
    if (view->has_affine)
        memcpy(view->affine, affine.data, sizeof view->affine);
    bool is_valid = view_check(view, NULL) == CORELANE_OK;
    codec_require(codec, is_valid);
    if (!is_valid)
        view->ndim = 0;
}

static void provenance_fields(struct codec *codec, void *record) {
    struct provenance *provenance = record;
    codec_bool(codec, &provenance->is_known);
    if (!provenance->is_known)
        return;
    codec_record(codec, view_fields, &provenance->original);
    codec_span(codec, &provenance->notes);
    codec_enum(codec, &provenance->change, PYTHON_GRID);
    if (provenance->change != PYTHON_GRID)
        return;
    const char *step = provenance->changed_by;
    codec_text(codec, &step);
    if (codec_is_reading(codec))
        snprintf(provenance->changed_by, sizeof provenance->changed_by, "%s", step);
}

void notes_start_fields(struct codec *codec, void *record) {
    struct notes_start *start = record;
    codec_u32(codec, &start->kind);
    codec_bool(codec, &start->is_undeclared);
    codec_optional_text(codec, &start->path);
}

void way_back_fields(struct codec *codec, void *record) {
    static const char expected[] = "corelane way back";
    struct way_back *way_back = record;
    const char *mark = expected;
    codec_text(codec, &mark);
    codec_require(codec, mark && strcmp(mark, expected) == 0);
    codec_record(codec, view_fields, &way_back->view);
    provenance_fields(codec, &way_back->provenance);
}

static bool fills(const corelane_view *view, uint64_t bytes) {
    return view_is_contiguous(view) && (uint64_t)view_bytes(view) == bytes;
}

static void view_change_fields(struct codec *codec, void *record) {
    struct view_change *change = record;
    codec_enum(codec, &change->kind, CHANGE_RESHAPE);
    codec_i32(codec, &change->count);
    for (int i = 0; i < change->count && i < CORELANE_MAX_DIMS; i++)
        codec_i64(codec, &change->numbers[i]);
}

static void ref_fields(struct codec *codec, void *record) {
    struct ref *ref = record;
    codec_optional_text(codec, &ref->key);
    codec_enum(codec, &ref->kind, REF_SAMPLE);
    codec_enum(codec, &ref->label, LABEL_NO);
    codec_bool(codec, &ref->is_optional);
    provenance_fields(codec, &ref->provenance);
    switch (ref->kind) {
    case REF_INLINE:
        codec_record(codec, view_fields, &ref->view);
        codec_span(codec, &ref->bytes);
        codec_require(codec, fills(&ref->view, ref->bytes.size));
        break;
    case REF_SHARED:
        codec_record(codec, view_fields, &ref->view);
        codec_u32(codec, &ref->dependency);
        codec_u64(codec, &ref->offset);
        break;
    case REF_OUTPUT:
        codec_u32(codec, &ref->dependency);
        codec_optional_text(codec, &ref->output);
        codec_records(codec, &ref->changes, &ref->change_count, MAX_VIEW_CHANGES,
                      view_change_fields);
        break;
    case REF_FILE:
        codec_values(codec, &ref->paths, &ref->path_count, MAX_PATHS, codec_text_item);
        codec_require(codec, ref->path_count > 0);
        codec_span(codec, &ref->settings);
        break;
    case REF_MAPPED:
        codec_record(codec, view_fields, &ref->view);
        codec_values(codec, &ref->paths, &ref->path_count, 1, codec_text_item);
        codec_require(codec, ref->path_count == 1 && view_is_contiguous(&ref->view));
        break;
    case REF_SAMPLE:
        codec_u32(codec, &ref->dependency);
        break;
    }
}

void task_fields(struct codec *codec, void *record) {
    struct task *task = record;
    codec_enum(codec, &task->mode, TASK_CHECK);
    codec_bool(codec, &task->only_destinations);
    codec_u64(codec, &task->seed);
    codec_u64(codec, &task->epoch);
    codec_u64(codec, &task->sample);
    codec_u32(codec, &task->first_step);
    codec_u32(codec, &task->end_step);
    codec_span(codec, &task->program);
    codec_records(codec, &task->inputs, &task->input_count, MAX_KEYS, ref_fields);
    codec_records(codec, &task->destinations, &task->destination_count, MAX_KEYS, ref_fields);
}

static void output_fields(struct codec *codec, void *record) {
    struct output *output = record;
    codec_text(codec, &output->key);
    codec_i32(codec, &output->patch);
    codec_record(codec, view_fields, &output->view);
    provenance_fields(codec, &output->provenance);
    codec_enum(codec, &output->place, PLACE_SHARED);
    if (output->place == PLACE_INLINE) {
        codec_span(codec, &output->bytes);
        codec_require(codec, fills(&output->view, output->bytes.size));
    } else if (output->place == PLACE_SHARED) {
        codec_u32(codec, &output->block.segment);
        codec_u64(codec, &output->block.offset);
        codec_u64(codec, &output->block.bytes);
    }
}

static void step_time_fields(struct codec *codec, void *record) {
    struct step_time *step = record;
    codec_text(codec, &step->name);
    codec_u64(codec, &step->ns);
    codec_u64(codec, &step->bytes);
    codec_bool(codec, &step->is_python);
}

void manifest_fields(struct codec *codec, void *record) {
    struct manifest *manifest = record;
    codec_records(codec, &manifest->outputs, &manifest->output_count, MAX_OUTPUTS, output_fields);
    codec_records(codec, &manifest->steps, &manifest->step_count, 2 * MAX_STEPS, step_time_fields);
    codec_u64(codec, &manifest->block_bytes);
    codec_u64(codec, &manifest->scratch_bytes);
    codec_values(codec, &manifest->warnings, &manifest->warning_count, MAX_JOB_WARNINGS,
                 codec_text_item);
    codec_optional_text(codec, &manifest->plan_json);
    codec_u32(codec, &manifest->cacheable_steps);
    codec_u64(codec, &manifest->attachment_tag);
}

corelane_status manifest_find(const struct manifest *manifest, const char *key,
                              const struct output **output, corelane_error *err) {
    for (size_t i = 0; i < manifest->output_count; i++) {
        *output = &manifest->outputs[i];
        if (key ? strcmp(key, (*output)->key) == 0 : strcmp((*output)->key, OBJECTS_KEY) != 0)
            return CORELANE_OK;
    }
    if (manifest->output_count == 1 && strcmp((*output)->key, OBJECTS_KEY) == 0)
        return fail(err, CORELANE_INVALID, "an input's Python job did not return an array");
    char keys[256] = "none";
    size_t at = 0;
    for (size_t i = 0; i < manifest->output_count && at < sizeof keys; i++)
        if (manifest->outputs[i].patch <= 0 && strcmp(manifest->outputs[i].key, OBJECTS_KEY) != 0)
            at += (size_t)snprintf(keys + at, sizeof keys - at, "%s%s", at ? ", " : "",
                                   manifest->outputs[i].key);
    return fail(err, CORELANE_INVALID, "the job has no output '%s' (it has: %s)", key ? key : "0",
                keys);
}
