#include "tests/sim/policy.h"

static uint64_t start_ns;

struct sim_client *open_pool(uint32_t lanes, uint64_t budget_bytes) {
    struct core_config config = {lanes, budget_bytes, 2 * budget_bytes, 2 * budget_bytes};
    world_open(&config, &(struct faults){0}, 1);
    world_run();
    start_ns = world.now_ns;
    return client_join(false);
}

int close_pool(void **state) {
    (void)state;
    world_close();
    return 0;
}

uint64_t ended_ms(const struct sim_job *job) {
    require(job->has_ended);
    return (job->ended_ns - start_ns) / MS;
}

void assert_ended(const struct sim_job *job, corelane_status status, const char *text) {
    require(job->has_ended);
    expect(job->status == status && strstr(job->message ?: "", text),
           "expected status %d with \"%s\", got %d with \"%s\"", status, text, job->status,
           job->message ?: "");
}

void teach(struct sim_client *client, struct sim_job kind) {
    client_release(client_submit(client, kind));
    world_run();
    start_ns = world.now_ns;
}
