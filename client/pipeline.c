#include "client/pipeline.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "client/canonical.h"
#include "client/options.h"
#include "client/params.h"
#include "client/yaml/program.h"

const struct program_text *pipeline_program(const corelane_pipeline *pipeline) {
    static const char *const labels[] = {"label", "seg", "mask"};
    static const struct program_text empty = {.labels = (const char **)labels,
                                              .label_count = COUNT_OF(labels),
                                              .load.operation = "load",
                                              .save.operation = "save"};
    return pipeline ? &pipeline->program : &empty;
}

corelane_status pipeline_copy_program(const corelane_pipeline *pipeline, msgpack_zone *zone,
                                      struct program_text *program, corelane_error *err) {
    struct writer bytes = {0};
    codec_write(&bytes, program_text_fields, pipeline_program(pipeline));
    *program = (struct program_text){0};
    corelane_status status =
        bytes.failed ? fail_memory(err)
                     : codec_read(writer_span(&bytes), zone, program_text_fields, program, err);
    writer_free(&bytes);
    return status;
}

corelane_status corelane_pipeline_create(corelane_pipeline **pipeline, corelane_error *err) {
    REQUIRE(pipeline);
    *pipeline = calloc(1, sizeof **pipeline);
    if (!*pipeline || !msgpack_zone_init(&(*pipeline)->zone, SMALL_ZONE_BYTES)) {
        free(*pipeline);
        *pipeline = NULL;
        return fail_memory(err);
    }
    (*pipeline)->program = *pipeline_program(NULL);
    return CORELANE_OK;
}

void corelane_pipeline_release(corelane_pipeline *pipeline) {
    if (!pipeline)
        return;
    msgpack_zone_destroy(&pipeline->zone);
    free(pipeline);
}

static corelane_status parse(struct span text, const char *name, corelane_pipeline **pipeline,
                             corelane_error *err) {
    if (text.size > PIPELINE_MAX_BYTES)
        return fail(err, CORELANE_INVALID, "%s is over %s, so it is not a pipeline", name,
                    bytes_text(PIPELINE_MAX_BYTES).text);
    TRY(corelane_pipeline_create(pipeline, err));
    corelane_pipeline *made = *pipeline;
    made->program.name = zone_text(&made->zone, name, strlen(name));
    corelane_status status = made->program.name
                                 ? program_read_yaml(text, &made->zone, &made->program, err)
                                 : fail_memory(err);
    made->step_capacity = made->program.step_count;
    if (status != CORELANE_OK) {
        corelane_pipeline_release(made);
        *pipeline = NULL;
    }
    return status;
}

corelane_status corelane_pipeline_parse(const char *text, const char *name,
                                        corelane_pipeline **pipeline, corelane_error *err) {
    REQUIRE(pipeline);
    *pipeline = NULL;
    REQUIRE(text);
    return parse((struct span){text, strlen(text)}, name ?: "pipeline", pipeline, err);
}

corelane_status corelane_pipeline_load(const char *path, corelane_pipeline **pipeline,
                                       corelane_error *err) {
    REQUIRE(pipeline);
    *pipeline = NULL;
    REQUIRE(path);
    if (strchr(path, '\n') && access(path, F_OK) != 0)
        return fail(err, CORELANE_IO,
                    "there is no file '%s'; for a pipeline's text, call parse in place of load",
                    excerpt(path).text);
    char *text = malloc(PIPELINE_MAX_BYTES + 1);
    if (!text)
        return fail_memory(err);
    FILE *file = fopen(path, "re");
    size_t bytes = file ? fread(text, 1, PIPELINE_MAX_BYTES + 1, file) : 0;
    corelane_status status = !file || ferror(file)
                                 ? fail_errno(err, CORELANE_IO, "cannot read the pipeline %s", path)
                                 : parse((struct span){text, bytes}, path, pipeline, err);
    if (file)
        fclose(file);
    free(text);
    return status;
}

static bool has_setting(const struct step_text *step, const char *name) {
    for (size_t i = 0; i < step->setting_count; i++)
        if (strcmp(step->settings[i].name ?: "", name ?: "") == 0)
            return true;
    return false;
}

/* `section` is the pipeline's `load` or `save`. */
static corelane_status amend_section(struct step_text *section, const corelane_param *params,
                                     size_t param_count, msgpack_zone *zone, corelane_error *err) {
    struct step_text given;
    TRY(params_to_step(section->operation, params, param_count, zone, &given, err));
    struct setting *settings =
        zone_alloc(zone, section->setting_count + given.setting_count, sizeof *settings);
    if (!settings)
        return fail_memory(err);
    size_t count = 0;
    for (size_t i = 0; i < section->setting_count; i++)
        if (!has_setting(&given, section->settings[i].name))
            settings[count++] = section->settings[i];
    for (size_t i = 0; i < given.setting_count; i++)
        settings[count++] = given.settings[i];
    if (count > MAX_SETTINGS)
        return fail(err, CORELANE_INVALID, "%s has at most %d parameters", section->operation,
                    MAX_SETTINGS);
    for (size_t i = 0; count > 1 && i < count; i++)
        if (!settings[i].name)
            return fail(err, CORELANE_INVALID,
                        "%s would have several parameters, so each needs a name",
                        section->operation);
    section->settings = settings;
    section->setting_count = count;
    return CORELANE_OK;
}

corelane_status corelane_pipeline_append(corelane_pipeline *pipeline, const char *operation,
                                         const corelane_param *params, size_t param_count,
                                         corelane_error *err) {
    REQUIRE(pipeline);
    struct program_text *program = &pipeline->program;
    struct step_text *sections[] = {&program->load, &program->save};
    for (size_t i = 0; operation && i < COUNT_OF(sections); i++)
        if (strcmp(operation, sections[i]->operation) == 0)
            return amend_section(sections[i], params, param_count, &pipeline->zone, err);
    if (program->step_count == MAX_STEPS)
        return fail(err, CORELANE_INVALID, "a pipeline has at most %d steps", MAX_STEPS);
    if (program->step_count == pipeline->step_capacity) {
        size_t capacity = 2 * pipeline->step_capacity + 8;
        struct step_text *steps = zone_alloc(&pipeline->zone, capacity, sizeof *steps);
        if (!steps)
            return fail_memory(err);
        for (size_t i = 0; i < program->step_count; i++)
            steps[i] = program->steps[i];
        program->steps = steps;
        pipeline->step_capacity = capacity;
    }
    TRY(params_to_step(operation, params, param_count, &pipeline->zone,
                       &program->steps[program->step_count], err));
    program->step_count++;
    return CORELANE_OK;
}

corelane_status corelane_pipeline_text(const corelane_pipeline *pipeline, char **text,
                                       corelane_error *err) {
    REQUIRE(text);
    struct writer line = {0};
    program_write_text(pipeline_program(pipeline), &line);
    writer_add(&line, "", 1);
    if (line.failed)
        writer_free(&line);
    *text = line.data;
    return *text ? CORELANE_OK : fail_memory(err);
}
