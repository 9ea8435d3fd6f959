/* Plan: takes a sample through its steps without touching data, and so builds the graph.
 *
 * It stops where a step needs data, or cuts patches. Whoever drives it then pulls the survey, or
 * goes on with a planner for each patch. */
#pragma once

#include "worker/bind/bind.h"
#include "worker/plan/whole_sample.h"

enum plan_stop { PLAN_DONE, PLAN_SURVEY, PLAN_PATCHES };

/* The step in hand. */
struct step_state {
    bool has_begun;
    msgpack_zone *zone; /* for what the operation keeps */
    int *places;        /* for each value: its place in `keys`, or -1 if it is left alone */
    const struct value **results; /* for each value; the sample takes them after the last key */
    struct sample made;           /* and these too, under new keys */
    size_t at;                    /* the value in hand */
    const struct value *earlier;  /* that value, a round ago */
    int32_t patch, round;
    int32_t surveys; /* that the value in hand has asked for */
    void *state;
    bool is_estimate;
    bool is_attaching; /* the step is the one after the task's, and is only asked for its attachment
                        */
};

struct planner {
    struct job_scope *scope;
    const struct step *steps;
    struct sample sample;
    size_t index;
    const struct chosen_step *chosen; /* the step in hand, if it lies inside steps[index] */
    struct agenda agenda;             /* the steps that come between that and the next index */
    bool is_bounded;                  /* a survey was left out, so shapes may be upper bounds */
    struct step_state current;
    struct call call; /* at a stop, it holds the survey or the number of patches */
};

void planner_init(struct planner *planner, struct job_scope *scope, const struct binding *binding);

/* At PLAN_DONE, the sample holds the results. */
corelane_status planner_advance(struct planner *planner, enum plan_stop *stop, corelane_error *err);

/* Each answers PLAN_SURVEY: with the total, or by going on with an estimate. */
corelane_status planner_take_survey(struct planner *planner, const void *total,
                                    corelane_error *err);
void planner_skip_survey(struct planner *planner);

/* Answers PLAN_PATCHES. `part` goes on with one of them, in the graph's zone. */
corelane_status planner_cut_patch(const struct planner *whole, int32_t patch, struct planner *part,
                                  corelane_error *err);

/* Marks the nodes that the rest of the plan may build on as `is_wanted_later`. */
void planner_mark_wanted(const struct planner *planner);
