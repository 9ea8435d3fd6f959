#include "worker/plan/whole_sample.h"

#include "worker/members.h"

/* Branches come from the step's own stream, far beyond any draw of its plan. */
#define FIRST_BRANCH_DRAW ((uint64_t)1 << 63)

static bool is_shown(const struct value *value) {
    return !value->is_hidden && strcmp(value->key, OBJECTS_KEY) != 0;
}

corelane_status whole_sample_show(struct call *call, const struct sample *sample,
                                  msgpack_zone *zone, corelane_error *err) {
    const char **keys = zone_alloc(zone, sample->count + 1, sizeof *keys);
    if (!(call->step.base.keys = keys))
        return fail_memory(err);
    for (size_t i = 0; i < sample->count; i++)
        if (is_shown(sample->values[i]))
            *keys++ = sample->values[i]->key;
    return CORELANE_OK;
}

static corelane_status check_places(const struct step_call *call, size_t count,
                                    corelane_error *err) {
    for (int32_t i = 0; i < call->chosen.count; i++)
        if ((size_t)call->chosen.places[i] >= count)
            return fail(err, CORELANE_INVALID, "its plan chose number %" PRId32 " among %zu",
                        call->chosen.places[i], count);
    return CORELANE_OK;
}

static corelane_status keep_keys(const struct step_call *call, struct sample *sample,
                                 msgpack_zone *zone, corelane_error *err) {
    const char *const *keys = call->base.keys;
    size_t count = 0;
    while (keys[count])
        count++;
    TRY(check_places(call, count, err));
    if (call->chosen.count == 0 && count > 0)
        return fail(err, CORELANE_INVALID, "it would leave the sample no array");
    const struct sample before = *sample;
    sample->count = sample->capacity = 0;
    for (int32_t i = 0; i < call->chosen.count; i++)
        TRY(sample_put(sample, zone, sample_find(&before, keys[call->chosen.places[i]]), err));
    for (size_t i = 0; i < before.count; i++)
        if (!is_shown(before.values[i]))
            TRY(sample_append(sample, zone, before.values[i], err));
    for (size_t i = 0; i < sample->count; i++) {
        const struct value *value = sample->values[i];
        if (value->image_key && !sample_find(sample, value->image_key))
            return fail(err, CORELANE_INVALID, "'%s' follows '%s', so it cannot stay without it",
                        excerpt(value->key).text, excerpt(value->image_key).text);
    }
    return CORELANE_OK;
}

static corelane_status add_to_agenda(const struct call *call, struct agenda *agenda,
                                     msgpack_zone *zone, corelane_error *err) {
    const struct step_call *said = &call->step;
    TRY(check_places(said, call->written->member_count, err));
    uint64_t draw = FIRST_BRANCH_DRAW;
    for (int32_t i = said->chosen.count; i-- > 0;) {
        const struct member *member = &call->written->members[said->chosen.places[i]];
        if ((agenda->count += member->count) > MAX_INNER_STEPS)
            return fail(err, CORELANE_INVALID, "a sample goes through at most %d chosen steps",
                        MAX_INNER_STEPS);
        struct chosen_step *added = zone_alloc(zone, member->count, sizeof *added);
        if (!added)
            return fail_memory(err);
        for (size_t k = member->count; k-- > 0;) {
            added[k] = (struct chosen_step){&member->steps[k], draw_bits(&said->source, draw++),
                                            agenda->first};
            agenda->first = &added[k];
        }
    }
    return CORELANE_OK;
}

/* A draw that moves nothing has a way back too, as a flip that is left out has. */
static corelane_status mark_recorded(struct sample *sample, msgpack_zone *zone,
                                     corelane_error *err) {
    for (size_t i = 0; i < sample->count; i++) {
        if (!value_is_image_or_label(sample->values[i]) ||
            sample->values[i]->shown.facts.has_record)
            continue;
        struct value *value = value_copy(zone, sample->values[i]);
        if (!value)
            return fail_memory(err);
        value->shown.facts.has_record = value->has_provenance = true;
        sample->values[i] = value;
    }
    return CORELANE_OK;
}

corelane_status whole_sample_take(const struct call *call, struct sample *sample,
                                  struct agenda *agenda, msgpack_zone *zone, corelane_error *err) {
    if (call->step.kind == RESULT_KEEP)
        return keep_keys(&call->step, sample, zone, err);
    if (call->step.kind != RESULT_RUN)
        return CORELANE_OK;
    TRY(mark_recorded(sample, zone, err));
    return add_to_agenda(call, agenda, zone, err);
}
