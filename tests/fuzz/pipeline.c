/* A pipeline's text, as the library parses it and as a worker then checks its steps. */
#include "client/pipeline.h"
#include "tests/fuzz/fuzz.h"
#include "worker/program.h"

/* Whatever is accepted has a one-line form, which parses to itself. */
static void check_text(const corelane_pipeline *pipeline) {
    corelane_pipeline *again;
    char *first, *second;
    CHECK(corelane_pipeline_text(pipeline, &first, NULL) == CORELANE_OK && !strchr(first, '\n'));
    CHECK(corelane_pipeline_parse(first, NULL, &again, NULL) == CORELANE_OK);
    CHECK(corelane_pipeline_text(again, &second, NULL) == CORELANE_OK);
    CHECK(strcmp(first, second) == 0);
    corelane_pipeline_release(again);
    free(second);
    free(first);
}

static void check_steps(const corelane_pipeline *pipeline) {
    static struct catalogue catalogue;
    static struct programs programs;
    if (catalogue.count == 0)
        catalogue_init(&catalogue);
    struct writer bytes = {0};
    codec_write(&bytes, program_text_fields, pipeline_program(pipeline));
    const struct program *program;
    corelane_error err = {0};
    fuzz_succeeded(programs_get(&programs, &catalogue, writer_span(&bytes), &program, &err), &err);
    writer_free(&bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = calloc(size + 1, 1);
    CHECK(text);
    memcpy(text, data, size);
    corelane_pipeline *pipeline;
    corelane_error err = {0};
    if (fuzz_succeeded(corelane_pipeline_parse(text, "p.yaml", &pipeline, &err), &err)) {
        check_text(pipeline);
        check_steps(pipeline);
        corelane_pipeline_release(pipeline);
    }
    free(text);
    return 0;
}
