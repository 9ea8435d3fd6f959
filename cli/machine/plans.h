/* Reading the reports that the library gives as JSON, above all a plan. */
#pragma once

#include <corelane.h>
#include <jansson.h>

/* Gives the plan for the caller to release. Returns an exit status, having printed any failure. */
int plan_fetch(const corelane_pool_options *options, const char *topology, json_t **plan);
void plan_print_warnings(const json_t *plan);

/* Whether a lane is bound to the CPU or, where none is bound, whether the CPU is allowed. */
bool plan_may_use(const json_t *plan, int64_t cpu);

/* "4 workers x 2 threads", or "3 workers x 2-4 threads". The caller frees it. */
char *plan_shape_text(const json_t *plan);

/* A sorted array of integers as "0-3,8", or `none` for an empty one. The caller frees it. */
char *ranges_text(const json_t *numbers, const char *none);

/* A document on one line of stdout, for a reader that does not wait for the command to end. */
void print_json_line(const json_t *value);

/* Members of an object, or 0. */
int64_t member_integer(const json_t *object, const char *name);
double member_number(const json_t *object, const char *name);
bool member_is(const json_t *object, const char *name, const char *text);

/* Runs the statement for each item of the array `name` in `object`, with its place in ITEM_index.
 * clang-format knows a macro of this name to be a loop. */
#define foreach(item, object, name)                                                                \
    for (size_t item##_index = 0, item##_more = 1; item##_more; item##_more = 0)                   \
        for (json_t * item; /* NOLINT(bugprone-macro-parentheses) */                               \
             ((item) = json_array_get(json_object_get(object, name), item##_index));               \
             item##_index++)
