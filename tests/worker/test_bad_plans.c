/* A plug-in whose plan makes no sense gets an error that names its step and its fault. */
#include <math.h>

#include "tests/worker/jobs.h"

enum fault {
    TWO_RESULTS,
    NO_SIZE,
    LATER_MEMBER,
    NO_REASON,
    ENDLESS_ROUNDS,
    MAP_BETWEEN_ELEMENTS,
    MAP_NOT_FINITE,
    MAP_WINDOW,
    MAP_BLENDS_CHANNELS,
    MAP_FOREIGN_GRID,
    MAP_BENDS_WITH_NO_FILTER,
    MAP_NEGATIVE_BEND,
    MAP_FILTER_AND_EDGE,
    MAP_BLURS_WITH_NO_STRETCH,
    STAGE_NO_TYPE,
    STAGE_FOREIGN_OPERAND,
    STAGE_FEW_CONSTANTS,
    STAGE_NO_CONSTANTS,
    STAGE_KIND,
    STENCIL_HALO,
    STENCIL_NO_FUNCTION,
    WHOLE_NO_OUTPUT,
    WHOLE_WITH_GAPS,
    SURVEY_NO_FUNCTION,
    SURVEY_LATER_FLAG,
    SURVEY_BOX,
    SURVEY_FOREIGN_INPUT,
    SURVEY_ENDLESS,
    PATCHES_ENDLESS,
    PATCHES_TOO_MANY,
    FAULT_COUNT
};

static const char *const COMPLAINTS[FAULT_COUNT] = {
    [TWO_RESULTS] = "two results",
    [NO_SIZE] = "size is not set",
    [LATER_MEMBER] = "needs a later corelane",
    [NO_REASON] = "gave no reason",
    [ENDLESS_ROUNDS] = "went on for 64 rounds",
    [MAP_BETWEEN_ELEMENTS] = "needs a filter",
    [MAP_NOT_FINITE] = "holds nan",
    [MAP_WINDOW] = "window lies outside its input",
    [MAP_BLENDS_CHANNELS] = "changes the channels",
    [MAP_FOREIGN_GRID] = "a view that it was not shown",
    [MAP_BENDS_WITH_NO_FILTER] = "displacements need a filter",
    [MAP_NEGATIVE_BEND] = "a displacement out of range",
    [MAP_FILTER_AND_EDGE] = "do not go together",
    [MAP_BLURS_WITH_NO_STRETCH] = "what only a stretch can have",
    [STAGE_NO_TYPE] = "a stage with no type",
    [STAGE_FOREIGN_OPERAND] = "a view that it was not shown",
    [STAGE_FEW_CONSTANTS] = "too few constants",
    [STAGE_NO_CONSTANTS] = "too few constants",
    [STAGE_KIND] = "neither an image nor a label",
    [STENCIL_HALO] = "negative or absurd halo",
    [STENCIL_NO_FUNCTION] = "no function",
    [WHOLE_NO_OUTPUT] = "left an output undeclared",
    [WHOLE_WITH_GAPS] = "lies outside its memory",
    [SURVEY_NO_FUNCTION] = "lacks a function",
    [SURVEY_LATER_FLAG] = "needs a later corelane",
    [SURVEY_BOX] = "lies outside its input",
    [SURVEY_FOREIGN_INPUT] = "a view that it was not shown",
    [SURVEY_ENDLESS] = "more than 4096 surveys",
    [PATCHES_ENDLESS] = "only once",
    [PATCHES_TOO_MANY] = "over the limit",
};

static enum fault fault;

static corelane_status do_nothing(const corelane_work *work, corelane_error *err) {
    (void)work, (void)err;
    return CORELANE_OK;
}

static corelane_status measure_nothing(const corelane_work *block, void *partial,
                                       corelane_error *err) {
    (void)partial;
    return do_nothing(block, err);
}

static corelane_status keep_nothing(corelane_step *step, const void *total, corelane_error *err) {
    (void)step, (void)total;
    return do_nothing(NULL, err);
}

static void displace_nothing(const void *context, const corelane_box *box, const corelane_view *out,
                             void *scratch) {
    (void)context, (void)box, (void)out, (void)scratch;
}

static corelane_status plan_bad_map(corelane_step *step, corelane_error *err) {
    static corelane_view copy;
    struct {
        corelane_map map;
        int64_t later;
    } padded = {.later = 1};
    corelane_map *map = &padded.map;
    corelane_map_init(map, sizeof *map, step);
    copy = *step->inputs[0];
    map->size = fault == NO_SIZE ? 0 : fault == LATER_MEMBER ? sizeof padded : sizeof *map;
    map->offset[1] = fault == MAP_BETWEEN_ELEMENTS ? 0.5 : fault == MAP_NOT_FINITE ? NAN : 0;
    map->window.end[1] += fault == MAP_WINDOW;
    map->filter = fault == MAP_BLENDS_CHANNELS ? CORELANE_FILTER_LINEAR : CORELANE_FILTER_NONE;
    map->offset[0] = fault == MAP_BLENDS_CHANNELS ? 0.5 : 0;
    map->grid = fault == MAP_FOREIGN_GRID ? &copy : NULL;
    map->displace = fault == MAP_BENDS_WITH_NO_FILTER ? displace_nothing : NULL;
    map->max_displacements[1] = -(fault == MAP_NEGATIVE_BEND);
    map->edge = fault == MAP_FILTER_AND_EDGE ? CORELANE_EDGE_MEAN : CORELANE_EDGE_CONSTANT;
    if (fault == MAP_NEGATIVE_BEND || fault == MAP_FILTER_AND_EDGE)
        map->filter = CORELANE_FILTER_VOTE;
    map->sigmas[1] = fault == MAP_BLURS_WITH_NO_STRETCH;
    step->continues = fault == ENDLESS_ROUNDS;
    TRY(corelane_step_map(step, map, err));
    return fault == TWO_RESULTS ? corelane_step_map(step, map, err)
           : fault == NO_REASON ? CORELANE_INVALID
                                : CORELANE_OK;
}

static corelane_status plan_bad_stage(corelane_step *step, corelane_error *err) {
    const corelane_view copy = *step->inputs[0];
    const corelane_stage stage = {sizeof stage,
                                  fault == STAGE_NO_TYPE ? 0 : CORELANE_FLOAT32,
                                  .constants = fault == STAGE_NO_CONSTANTS ? NULL : &(double){1},
                                  .constant_count = 1,
                                  .constants_per_channel = fault == STAGE_FEW_CONSTANTS,
                                  .operand = fault == STAGE_FOREIGN_OPERAND ? &copy : NULL,
                                  .kind = fault == STAGE_KIND ? CORELANE_KIND_POINTS : 0};
    return corelane_step_stage(step, &stage, err);
}

static corelane_status plan_bad_whole(corelane_step *step, corelane_error *err) {
    corelane_view *out;
    if (fault == WHOLE_WITH_GAPS) {
        TRY(corelane_step_output(step, 0, CORELANE_UINT8, SHAPE(3), &out, err));
        out->strides[0] = 2;
    }
    return corelane_step_whole(step, &(corelane_whole){sizeof(corelane_whole), do_nothing}, err);
}

static corelane_status plan_bad_survey(corelane_step *step, corelane_error *err) {
    static corelane_view copy;
    copy = *step->inputs[0];
    const corelane_survey survey = {sizeof survey,
                                    {fault == SURVEY_FOREIGN_INPUT ? &copy : step->inputs[0]},
                                    fault == SURVEY_BOX ? &(corelane_box){.end = {1, 9}} : NULL,
                                    fault == SURVEY_LATER_FLAG ? 1u << 30
                                                               : CORELANE_SURVEY_ONE_BLOCK,
                                    .partial = measure_nothing,
                                    .finish = fault == SURVEY_NO_FUNCTION ? NULL : keep_nothing};
    return corelane_step_survey(step, &survey, err);
}

static corelane_status plan_badly(corelane_step *step, corelane_error *err) {
    const corelane_stencil stencil = {sizeof stencil, CORELANE_FLOAT32, .halo = {0, -1},
                                      .run = fault == STENCIL_HALO ? do_nothing : NULL};
    return fault < STAGE_NO_TYPE        ? plan_bad_map(step, err)
           : fault < STENCIL_HALO       ? plan_bad_stage(step, err)
           : fault < WHOLE_NO_OUTPUT    ? corelane_step_stencil(step, &stencil, err)
           : fault < SURVEY_NO_FUNCTION ? plan_bad_whole(step, err)
           : fault < PATCHES_ENDLESS
               ? plan_bad_survey(step, err)
               : corelane_step_patches(step, fault == PATCHES_TOO_MANY ? MAX_PATCHES + 1 : 2, err);
}

static void a_bad_plan_is_refused_with_the_step_and_the_fault(void **state) {
    (void)state;
    static const corelane_operation bad = {
        sizeof bad,        "test.bad", NULL, CORELANE_OP_SPATIAL, CORELANE_OPERATION_SURVEYS,
        .plan = plan_badly};
    local_job_add_operation(&bad);
    for (fault = 0; fault < FAULT_COUNT; fault++) {
        corelane_error err;
        assert_fails(TRY_RUN("steps: [sigmoid, test.bad]", {{"image", ramp(SHAPE(2, 4))}}),
                     CORELANE_INVALID, COMPLAINTS[fault]);
        assert_non_null(strstr(err.message, "step 2 (test.bad)"));
    }
}

static corelane_status plan_saving(corelane_step *step, corelane_error *err) {
    return corelane_step_save(step, "/never_written.nii", err);
}

static void a_sample_step_cannot_ask_for_a_file(void **state) {
    (void)state;
    static const corelane_operation saving = {sizeof saving, "test.saving", NULL,
                                              CORELANE_OP_SAMPLE, .plan = plan_saving};
    corelane_error err;
    local_job_add_operation(&saving);
    assert_fails(TRY_RUN("steps: [sigmoid, test.saving]", {{"image", ramp(SHAPE(2, 4))}}),
                 CORELANE_INVALID, "a result that a SAMPLE step cannot have");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        JOBS_TEST(a_bad_plan_is_refused_with_the_step_and_the_fault),
        JOBS_TEST(a_sample_step_cannot_ask_for_a_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
