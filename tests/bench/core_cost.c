/* The scheduler's core by itself, with workers that answer at once. */
#include <stdlib.h>

#include "scheduler/core/alloc.h"
#include "scheduler/core/core.h"
#include "tests/bench/bench.h"

#define OUTPUT_BYTES 4096
#define RUN_NS 10000
#define MAX_IN_HAND (1 << 18) /* dispatches, over all lanes */

struct in_hand {
    uint64_t token;
    uint32_t lane;
    bool fits;
};

struct driver {
    struct core *core;
    struct actions actions;
    uint64_t now_ns, finished, last_result;
    uint64_t dealt, answered;
    struct in_hand *in_hand;
};

static void step(struct driver *driver, const struct event *event) {
    bool wants_segment = false;
    core_step(driver->core, event, driver->now_ns, &driver->actions);
    for (size_t i = 0; i < driver->actions.count; i++) {
        const struct action *action = &driver->actions.items[i];
        const struct message *message = &action->message;
        wants_segment |= action->kind == ACTION_MAKE_SEGMENT;
        if (message->type == MESSAGE_DISPATCH) {
            CHECK(driver->dealt - driver->answered < MAX_IN_HAND);
            driver->in_hand[driver->dealt++ % MAX_IN_HAND] = (struct in_hand){
                message->dispatch.token, action->lane, message->dispatch.block.bytes > 0};
        } else if (message->type == MESSAGE_DONE) {
            CHECK(message->done.outcome.status == CORELANE_OK);
            driver->finished++;
            driver->last_result = message->done.id % 4 == 0 ? message->done.id : 0;
        }
    }
    if (wants_segment)
        step(driver, &(struct event){EVENT_SEGMENT_MADE});
}

static void release(struct driver *driver, uint64_t id) {
    step(driver, &(struct event){EVENT_RELEASE, .id = id});
}

/* Jobs `top` to `top + 3`. The client keeps only the last. */
static void submit_diamond(struct driver *driver, uint64_t top) {
    static const char task[128];
    uint64_t inputs[4][2] = {{0}, {top}, {top}, {top + 1, top + 2}};
    for (uint64_t i = 0; i < 4; i++) {
        struct submit submit = {.id = top + i,
                                .max_attempts = 3,
                                .signature = i,
                                .dependencies = inputs[i],
                                .dependency_count = (i + 1) / 2,
                                .task = {task, sizeof task}};
        step(driver, &(struct event){EVENT_SUBMIT, .submit = &submit});
    }
    for (uint64_t i = 0; i < 3; i++)
        release(driver, top + i);
}

static void answer_oldest(struct driver *driver) {
    static const char manifest[64];
    struct in_hand oldest = driver->in_hand[driver->answered++ % MAX_IN_HAND];
    struct result result = {.token = oldest.token,
                            .outcome.status = oldest.fits ? CORELANE_OK : CORELANE_AGAIN,
                            .needs = {OUTPUT_BYTES, 0, 1},
                            .used_block_bytes = OUTPUT_BYTES,
                            .start_ns = driver->now_ns,
                            .end_ns = driver->now_ns + RUN_NS,
                            .manifest = {manifest, sizeof manifest}};
    driver->now_ns += RUN_NS;
    driver->last_result = 0;
    step(driver, &(struct event){EVENT_RESULT, .lane = oldest.lane, .result = &result});
    if (driver->last_result)
        release(driver, driver->last_result);
}

double core_cost_seconds(int64_t jobs, int64_t lanes) {
    const uint64_t budget_bytes = UINT64_C(1) << 34;
    struct core_config config = {(uint32_t)lanes, budget_bytes, 1 << 30, 2 * budget_bytes};
    struct driver driver = {core_create(&config)};
    driver.in_hand = must_alloc(MAX_IN_HAND, sizeof *driver.in_hand);
    memset(driver.in_hand, 1, MAX_IN_HAND * sizeof *driver.in_hand);
    step(&driver, &(struct event){EVENT_CLIENT_JOINED});
    for (uint32_t lane = 0; lane < config.lane_count; lane++)
        step(&driver, &(struct event){EVENT_LANE_READY, .lane = lane});

    double start = now_seconds();
    for (int64_t top = 1; top <= jobs; top += 4)
        submit_diamond(&driver, (uint64_t)top);
    while (driver.answered < driver.dealt)
        answer_oldest(&driver);
    double seconds = now_seconds() - start;

    CHECK(driver.finished == (uint64_t)jobs && core_memory_status(driver.core).block_bytes == 0);
    core_destroy(driver.core);
    free(driver.actions.items);
    free(driver.in_hand);
    return seconds;
}
