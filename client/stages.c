#include "client/stages.h"

void python_steps_find(struct python_steps *steps, const struct program_text *program) {
    for (size_t i = 0; i < COUNT_OF(steps->is_python); i++)
        steps->is_python[i] = i < program->step_count && step_is_python(&program->steps[i]);
}

static uint32_t end_of_run(const struct python_steps *steps, uint32_t first, uint32_t end,
                           bool is_python) {
    while (first < end && steps->is_python[first] == is_python)
        first++;
    return first;
}

bool python_steps_are_in(const struct python_steps *steps, uint32_t first, uint32_t end) {
    return end_of_run(steps, first, end, false) < end;
}

/* Only a lane's own worker reads files, and only it knows what the pipeline makes of a new input.
 */
static bool can_start_in_python(const struct job_draft *whole, const struct python_steps *steps) {
    const struct task *task = &whole->task;
    return steps->is_python[task->first_step] && task->input_count == 1 &&
           task->inputs[0].kind == REF_SAMPLE;
}

/* Only it writes to destinations, or makes the notes and attachments that a cache keeps. */
static bool can_end_in_python(const struct job_draft *whole) {
    return whole->task.destination_count == 0 && !whole->is_cache_entry;
}

static corelane_status take_inputs(struct job_draft *stage, const struct job_draft *whole,
                                   const struct python_steps *steps, corelane_error *err) {
    bool has_functions = stage->group && steps->functions;
    size_t count = stage->earlier ? 1 : whole->task.input_count;
    TRY(draft_make_inputs(stage, count + has_functions, err));
    struct ref *refs = stage->task.inputs;
    if (stage->earlier)
        refs[0] =
            (struct ref){.kind = REF_SAMPLE, .dependency = draft_depend(stage, stage->earlier)};
    for (size_t i = 0; !stage->earlier && i < count; i++) {
        refs[i] = whole->task.inputs[i];
        if (refs[i].kind == REF_SHARED || refs[i].kind == REF_OUTPUT || refs[i].kind == REF_SAMPLE)
            refs[i].dependency = draft_depend(stage, whole->dependencies[refs[i].dependency]);
    }
    if (has_functions)
        refs[count] = *steps->functions;
    if (has_functions && steps->functions_holder)
        refs[count].dependency = draft_depend(stage, steps->functions_holder);
    return CORELANE_OK;
}

static void make_inner(struct job_draft *stage) {
    stage->is_stage = true;
    stage->is_listed = stage->is_cache_entry = stage->is_urgent = false;
    stage->task.only_destinations = false;
    stage->task.destination_count = 0;
    stage->dependency_count = stage->destination_holder_count = 0;
}

corelane_status stages_submit(const struct job_draft *whole, const struct python_steps *steps,
                              corelane_pool *pool, corelane_job **job, corelane_error *err) {
    uint32_t first = whole->task.first_step, end = whole->task.end_step;
    if (!steps->group || !python_steps_are_in(steps, first, end))
        return draft_submit(whole, pool, job, err);
    *job = NULL;
    for (bool is_python = can_start_in_python(whole, steps);; is_python = !is_python) {
        struct job_draft stage = *whole;
        stage.earlier = *job;
        stage.title = draft_title(whole);
        stage.dependency_count = stage.destination_holder_count;
        stage.task.first_step = first;
        stage.task.end_step = first = end_of_run(steps, first, end, is_python);
        bool is_last = first == end && (!is_python || can_end_in_python(whole));
        if (!is_last)
            make_inner(&stage);
        if (is_python) {
            stage.group = steps->group;
            stage.task.program = steps->program;
        }
        corelane_status status = take_inputs(&stage, whole, steps, err);
        status = status == CORELANE_OK ? draft_submit(&stage, pool, job, err) : status;
        if (status != CORELANE_OK) {
            job_abandon(stage.earlier);
            *job = NULL;
        }
        if (status != CORELANE_OK || is_last)
            return status;
    }
}
