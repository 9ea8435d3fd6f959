/* For tests of one policy at a time, in a world with no delays and only the faults that a test
 * causes. Times follow from the jobs' lengths. */
#pragma once

#include "tests/sim/world.h"

#define MIB (UINT64_C(1) << 20)
#define MS NS_PER_MS
#define JOB(client, ...) client_submit(client, (struct sim_job){__VA_ARGS__})
#define AFTER(job) .inputs = {job}, .input_count = 1

/* Gives the pool's owner. Closing is a test's teardown. */
struct sim_client *open_pool(uint32_t lanes, uint64_t budget_bytes);
int close_pool(void **state);
#define POOL_TEST(name) cmocka_unit_test_teardown(name, close_pool)

/* Gives the core a history for this kind of job. */
void teach(struct sim_client *client, struct sim_job kind);

/* Since the pool opened, or was last taught. */
uint64_t ended_ms(const struct sim_job *job);
void assert_ended(const struct sim_job *job, corelane_status status, const char *text);
