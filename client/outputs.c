/* What a caller can take from a job: its outputs as tensors, its warnings and its plan. */
#include "client/options.h"
#include "client/tensor.h"

static bool has_ended_well(const corelane_job *job) {
    return job && job_outcome((corelane_job *)job, NULL) == CORELANE_OK;
}

size_t corelane_job_output_count(const corelane_job *job) {
    return has_ended_well(job) ? job->results.output_count : 0;
}

const char *corelane_job_warning(const corelane_job *job, size_t index) {
    return has_ended_well(job) && index < job->results.warning_count ? job->results.warnings[index]
                                                                     : NULL;
}

const char *corelane_job_plan(const corelane_job *job) {
    return has_ended_well(job) ? job->results.plan_json : NULL;
}

static corelane_status output_tensor(corelane_job *job, const struct output *output,
                                     corelane_tensor **tensor, corelane_error *err) {
    TRY(tensor_over(job, &output->view, tensor, err));
    (*tensor)->output = output;
    return CORELANE_OK;
}

corelane_status corelane_job_output_at(corelane_job *job, size_t index, const char **key,
                                       int *patch, corelane_tensor **tensor, corelane_error *err) {
    if (tensor)
        *tensor = NULL;
    REQUIRE(job);
    TRY(job_outcome(job, err));
    if (index >= job->results.output_count)
        return fail(err, CORELANE_INVALID, "the job has %zu outputs, so there is no number %zu",
                    job->results.output_count, index);
    const struct output *output = &job->results.outputs[index];
    if (key)
        *key = output->key;
    if (patch)
        *patch = output->patch;
    return tensor ? output_tensor(job, output, tensor, err) : CORELANE_OK;
}

corelane_status corelane_job_output(corelane_job *job, const char *key, corelane_tensor **tensor,
                                    corelane_error *err) {
    REQUIRE(tensor);
    *tensor = NULL;
    REQUIRE(job);
    if (!has_ended_well(job))
        return tensor_promise(job, key, tensor, err);
    const struct output *output;
    TRY(manifest_find(&job->results, key, &output, err));
    return output_tensor(job, output, tensor, err);
}
