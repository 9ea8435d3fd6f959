#include "client/loader/programs.h"

#include <jansson.h>

#include "client/loader/items.h"
#include "client/pipeline.h"

#define INDEX_KEY ".pos_neg_index"

static bool is_random(json_t *operations, const char *name) {
    for (size_t i = 0; i < json_array_size(operations); i++) {
        json_t *operation = json_array_get(operations, i);
        const char *listed = json_string_value(json_object_get(operation, "name"));
        if (listed && strcmp(listed, name) == 0)
            return json_is_true(json_object_get(operation, "random"));
    }
    return true;
}

static corelane_status count_fixed_steps(const struct program_text *program, corelane_pool *pool,
                                         size_t *count, corelane_error *err) {
    char *text;
    TRY(corelane_pool_report(pool, CORELANE_REPORT_OPERATIONS, &text, err));
    json_t *report = json_loads(text, 0, NULL);
    corelane_free(text);
    if (!report)
        return fail_memory(err);
    for (*count = 0; *count < program->step_count; ++*count)
        if (is_random(report, program->steps[*count].operation))
            break;
    json_decref(report);
    return CORELANE_OK;
}

static const struct setting *find_setting(const struct step_text *step, const char *name) {
    for (size_t i = 0; i < step->setting_count; i++)
        if (step->settings[i].name && strcmp(step->settings[i].name, name) == 0)
            return &step->settings[i];
    return NULL;
}

static bool wants_index(const struct step_text *step) {
    return strcmp(step->operation, "rand_crop_by_pos_neg_label") == 0 &&
           !find_setting(step, "index_key");
}

/* Makes the step that indexes the crop's label, and has the crop use that index. */
static bool add_index(struct step_text *crop, struct step_text *index, msgpack_zone *zone) {
    static const char *const shared_names[] = {"image_key", "image_threshold"};
    struct setting *settings = zone_alloc(zone, 2 + COUNT_OF(shared_names), sizeof *settings);
    struct setting *longer = zone_alloc(zone, crop->setting_count + 1, sizeof *longer);
    struct literal *label = zone_alloc(zone, 1, sizeof *label);
    if (!settings || !longer || !label)
        return false;
    const struct setting *label_key = find_setting(crop, "label_key");
    const struct literal key = {LITERAL_TEXT, .text = INDEX_KEY};
    *label = label_key ? label_key->value : (struct literal){LITERAL_TEXT, .text = "label"};
    settings[0] = (struct setting){"inputs", .value = {LITERAL_LIST, .items = label, .count = 1}};
    settings[1] = (struct setting){"output", .value = key};
    *index = (struct step_text){"pos_neg_index", crop->position, settings, 2};
    for (size_t i = 0; i < COUNT_OF(shared_names); i++) {
        const struct setting *setting = find_setting(crop, shared_names[i]);
        if (setting)
            settings[index->setting_count++] = *setting;
    }
    for (size_t i = 0; i < crop->setting_count; i++)
        longer[i] = crop->settings[i];
    longer[crop->setting_count++] = (struct setting){"index_key", .value = key};
    crop->settings = longer;
    return true;
}

static bool encode(struct steps *steps, const struct program_text *program, size_t first) {
    codec_write(&steps->program, program_text_fields, program);
    steps->first = (uint32_t)first;
    steps->end = (uint32_t)program->step_count;
    return !steps->program.failed;
}

static void forget_positions(struct step_text *step) {
    step->position = (struct position){0};
    for (size_t i = 0; i < step->setting_count; i++)
        step->settings[i].position = (struct position){0};
}

/* Where the steps were written is no part of what they compute. */
static bool digest(struct program_text *program, XXH128_hash_t *hash) {
    program->name = NULL;
    program->save = (struct step_text){.operation = "save"};
    forget_positions(&program->load);
    for (size_t i = 0; i < program->step_count; i++)
        forget_positions(&program->steps[i]);
    struct writer bytes = {0};
    codec_write(&bytes, program_text_fields, program);
    hash_mix(hash, bytes.data, bytes.size);
    hash_mix(hash, CORELANE_VERSION, strlen(CORELANE_VERSION));
    bool is_whole = !bytes.failed;
    writer_free(&bytes);
    return is_whole;
}

static corelane_status derive(struct programs *programs, const corelane_pipeline *pipeline,
                              corelane_pool *pool, msgpack_zone *zone, corelane_error *err) {
    struct program_text program = {0};
    size_t fixed;
    TRY(pipeline_copy_program(pipeline, zone, &program, err));
    TRY(count_fixed_steps(&program, pool, &fixed, err));
    struct step_text index;
    bool has_index = fixed < program.step_count && wants_index(&program.steps[fixed]);
    if (!encode(&programs->whole, &program, 0) ||
        (has_index && !add_index(&program.steps[fixed], &index, zone)) ||
        !encode(&programs->random, &program, fixed))
        return fail_memory(err);
    if (has_index)
        program.steps[fixed] = index;
    program.step_count = fixed + has_index;
    struct program_text none = {.load = {.operation = "load"}, .save = {.operation = "save"}};
    if (!encode(&programs->fixed, &program, 0) || !digest(&program, &programs->fixed_digest) ||
        !encode(&programs->none, &none, 0))
        return fail_memory(err);
    return CORELANE_OK;
}

corelane_status programs_init(struct programs *programs, const corelane_pipeline *pipeline,
                              corelane_pool *pool, corelane_error *err) {
    msgpack_zone zone;
    if (!msgpack_zone_init(&zone, ZONE_CHUNK_BYTES))
        return fail_memory(err);
    corelane_status status = derive(programs, pipeline, pool, &zone, err);
    msgpack_zone_destroy(&zone);
    return status;
}

void programs_free(struct programs *programs) {
    writer_free(&programs->whole.program);
    writer_free(&programs->fixed.program);
    writer_free(&programs->random.program);
    writer_free(&programs->none.program);
}
