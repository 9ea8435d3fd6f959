/* Says whose work is in hand: for a job's times, for its errors, and for the coordinator if the
 * worker dies. */
#pragma once

#include "proto/task.h"

/* Time is charged to loading, to saving, or to a step: ACCOUNT_STEPS plus its place in the task. */
enum { ACCOUNT_LOAD, ACCOUNT_SAVE, ACCOUNT_STEPS };

/* The step that some work belongs to. */
struct maker {
    size_t account;
    const char *operation;
    const char *title;          /* "step 2 (zoom)"; NULL where errors name their file already */
    const char *key, *path;     /* that it works on; either may be NULL */
    const struct maker *merged; /* an earlier step whose work this one's includes, or NULL */
};

static inline struct maker maker_of_load(const char *key, const char *path) {
    return (struct maker){ACCOUNT_LOAD, "load", NULL, key, path};
}

/* Copying a value to its place counts as saving it. */
static inline struct maker maker_of_save(const char *key, const char *path) {
    return (struct maker){ACCOUNT_SAVE, "save", NULL, key, path};
}

struct meter {
    struct progress *progress;
    struct step_time *accounts;
};

/* "step 2 (zoom) on image". Use as maker_text(maker).text within one expression. */
struct maker_text {
    char text[400];
};
struct maker_text maker_text(const struct maker *maker);

/* Puts the maker's file and step in front of the message. Returns the error's status. */
corelane_status maker_blame(const struct maker *maker, corelane_error *err);

/* `input` may be NULL. */
void meter_announce(const struct meter *meter, const struct maker *maker,
                    const corelane_view *input);

/* Announces, and gives the time to pass to meter_stop. `bytes` are what the work wrote. */
uint64_t meter_start(const struct meter *meter, const struct maker *maker,
                     const corelane_view *input);
void meter_stop(const struct meter *meter, const struct maker *maker, uint64_t start_ns,
                int64_t bytes);
