#include "plans.h"

#include <inttypes.h>
#include <string.h>

#include "command.h"
#include "member.h"
#include "output.h"
#include "pool.h"
#include "text.h"

int plan_fetch(const corelane_pool_options *options, const char *topology, json_t **plan) {
    corelane_error err;
    char *text;
    *plan = NULL;
    corelane_pool_options interruptible = pool_interruptible(*options);
    if (corelane_plan(&interruptible, topology, &text, &err) != CORELANE_OK)
        return pool_failure(&err);
    json_error_t problem;
    *plan = json_loads(text, 0, &problem);
    corelane_free(text);
    if (*plan)
        return EXIT_DONE;
    print_error("cannot read the plan: %s", problem.text);
    return EXIT_FAILED;
}

void plan_print_warnings(const json_t *plan) {
    foreach (warning, plan, "warnings")
        print_warning("%s", json_string_value(warning));
}

bool plan_may_use(const json_t *plan, int64_t cpu) {
    bool is_bound = false;
    foreach (worker, plan, "workers")
        foreach (id, worker, "cpus") {
            is_bound = true;
            if (json_integer_value(id) == cpu)
                return true;
        }
    foreach (entry, json_object_get(plan, "topology"), "cpus")
        if (member_integer(entry, "cpu") == cpu)
            return !is_bound && json_is_true(json_object_get(entry, "allowed"));
    return false;
}

char *plan_shape_text(const json_t *plan) {
    int64_t fewest = INT64_MAX, most = 0;
    size_t count = 0;
    foreach (worker, plan, "workers") {
        int64_t threads = member_integer(worker, "threads");
        fewest = threads < fewest ? threads : fewest;
        most = threads > most ? threads : most;
        count++;
    }
    char *text = text_format("%zu worker%s x ", count, plural(count));
    if (fewest < most)
        text_append(&text, "%" PRId64 "-", fewest);
    text_append(&text, "%" PRId64 " thread%s", most, plural(most));
    return text;
}

char *ranges_text(const json_t *numbers, const char *none) {
    char *text = NULL;
    for (size_t i = 0; i < json_array_size(numbers); i++) {
        int64_t first = json_integer_value(json_array_get(numbers, i)), last = first;
        for (; json_integer_value(json_array_get(numbers, i + 1)) == last + 1; i++)
            last++;
        text_append(&text, "%s%" PRId64, text ? "," : "", first);
        if (last > first)
            text_append(&text, "-%" PRId64, last);
    }
    return text ? text : text_copy(none);
}
