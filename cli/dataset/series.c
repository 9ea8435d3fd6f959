#include "series.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "member.h"
#include "output.h"
#include "path.h"
#include "pool.h"
#include "proto/os.h"
#include "text.h"

json_t *series_ask(corelane_pool *pool, const char *folder, corelane_error *err) {
    char *current = path_current(), *path = path_join(current, folder);
    corelane_param param = corelane_text("folder", path);
    corelane_job *job = NULL;
    corelane_tensor *answer = NULL;
    json_t *entries = NULL;
    if (corelane_submit(pool, "list_series", NULL, 0, &param, 1, NULL, &job, err) == CORELANE_OK &&
        pool_wait_silently(pool, job, err) == CORELANE_OK &&
        corelane_job_output(job, NULL, &answer, err) == CORELANE_OK) {
        json_error_t problem;
        entries = json_loadb(corelane_tensor_data(answer),
                             (size_t)corelane_tensor_view(answer)->shape[0], 0, &problem);
        if (!entries)
            error_format(err, "cannot read the list of series: %s", problem.text);
    }
    corelane_tensor_release(answer);
    corelane_job_release(job);
    free(path);
    free(current);
    return entries;
}

bool series_is_chosen(const json_t *entry, const char *choice) {
    if (!choice || strcmp(choice, member_text(entry, "uid")) == 0)
        return true;
    const json_t *number = json_object_get(entry, "number");
    char *end;
    return json_is_integer(number) && strtoll(choice, &end, 10) == json_integer_value(number) &&
           end != choice && !*end;
}

char *series_choice(const json_t *sections, const char *key) {
    const json_t *load = json_object_get(sections, "load");
    const json_t *choice = json_object_get(load, "series"), *keys = json_object_get(load, "keys");
    size_t place = 0;
    while (place < json_array_size(keys) &&
           strcmp(json_string_value(json_array_get(keys, place)) ?: "", key) != 0)
        place++;
    if (json_is_string(keys) ? strcmp(json_string_value(keys), key) != 0
                             : json_is_array(keys) && place == json_array_size(keys))
        return NULL;
    choice = json_is_array(choice) ? json_array_get(choice, place) : choice;
    return json_is_string(choice)   ? text_copy(json_string_value(choice))
           : json_is_number(choice) ? text_format("%.15g", json_number_value(choice))
                                    : NULL;
}

bool series_is_path(const char *path) {
    char folder[PATH_MAX];
    return os_path_choice(path, folder) != NULL;
}
