/* From the survey that a plan stopped for to the demand that pulls it. */
#pragma once

#include "worker/plan/call.h"
#include "worker/pull/demand.h"

static inline struct demand survey_demand(const struct call *call, struct survey_run *run) {
    *run = (struct survey_run){call->step.survey, call->arguments.list};
    for (; run->node_count < CORELANE_MAX_PORTS && run->survey.inputs[run->node_count];
         run->node_count++)
        run->nodes[run->node_count] = value_of_view(run->survey.inputs[run->node_count])->node;
    struct demand demand = {GOAL_SURVEY, run->nodes[0], .maker = call->maker, .survey = run};
    if (run->node_count > 0)
        demand.box = run->survey.box ? *run->survey.box : box_whole(&run->nodes[0]->view);
    return demand;
}
