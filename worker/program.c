#include "worker/program.h"

#include <stdio.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "kernels/io/sink.h"
#include "kernels/io/source.h"
#include "worker/members.h"

corelane_status program_load_args(const struct program *program, const char *key,
                                  msgpack_zone *zone, const corelane_arg *const **args,
                                  corelane_error *err) {
    const struct step *load = &program->load;
    int place = step_key_place(load, key);
    if (place < 0) {
        *args = load->keys.is_given ? program->default_load.arg_list : load->arg_list;
        return CORELANE_OK;
    }
    const corelane_arg **list = zone_alloc(zone, (size_t)load->param_count, sizeof(corelane_arg *));
    if (!list)
        return fail_memory(err);
    for (int i = 0; i < load->param_count; i++)
        list[i] = step_arg(load, i, place);
    *args = list;
    return CORELANE_OK;
}

static uint64_t hash_arg(const corelane_arg *arg, uint64_t seed) {
    double numbers[] = {arg->is_set, arg->flag, (double)arg->integer, arg->number};
    seed = XXH64(numbers, sizeof numbers, seed);
    seed = XXH64(arg->text, arg->text ? strlen(arg->text) : 0, seed);
    for (size_t i = 0; arg->items && i < arg->count; i++)
        seed = hash_arg(arg->items[i], seed);
    return XXH64(arg->numbers, arg->numbers ? arg->count * sizeof *arg->numbers : 0, seed);
}

static uint64_t tag_attachment(const struct step *step) {
    uint64_t tag = XXH64(step->op->name, strlen(step->op->name), 0);
    for (int i = 0; i < step->param_count; i++)
        if (step->op->params[i].flags & CORELANE_ARG_ATTACHED)
            tag = hash_arg(&step->args[i], tag);
    return tag | 1;
}

/* Sets what a step has from its place in the program. */
static corelane_status place_step(struct member_binder *inner, struct program *program,
                                  size_t index, corelane_error *err) {
    const struct binder *binder = inner->binder;
    struct step *step = &program->steps[index];
    char title[256];
    snprintf(title, sizeof title, "step %zu (%s)", index + 1, step->op->name);
    step->title =
        binder->is_single ? step->op->name : zone_text(binder->zone, title, strlen(title));
    step->aims_args = binder->is_single || step->kind == CORELANE_OP_OPERANDS;
    step->attachment_tag = step->op->attach ? tag_attachment(step) : 0;
    char number[24];
    snprintf(number, sizeof number, "%zu", index + 1);
    TRY(members_bind(inner, step, number, err));
    if (program->text.is_lazy)
        members_place_in_run(inner, program->steps, index);
    return step->title ? CORELANE_OK : fail_memory(err);
}

static bool is_random(const struct step *step) {
    return step->op->flags & CORELANE_OPERATION_RANDOM;
}

static bool is_decode(const struct step *step) {
    return step->op == &op_decode;
}

/* Bytes are opened as a job starts, and a Python step is where one job ends and the next starts. */
static corelane_status check_decode(const struct program *program, size_t index,
                                    corelane_error *err) {
    const struct step *step = &program->steps[index];
    bool may_decode = is_decode(step) && (index == 0 || is_decode(step - 1) ||
                                          step_is_python(&program->text.steps[index - 1]));
    if (!may_decode && members_any(step, is_decode))
        return fail(err, CORELANE_INVALID,
                    "decode must be the first step, or come right after a Python step");
    return CORELANE_OK;
}

static bool may_part_grids(const struct step *step) {
    return step->kind == CORELANE_OP_OPERANDS ||
           (step->kind == CORELANE_OP_SPATIAL && step->keys.is_given);
}

/* A cache in the middle of a lazy run would keep its resamplings from merging. */
static size_t count_cacheable(const struct program *program) {
    for (size_t i = 0; i < program->text.step_count; i++) {
        const struct step *step = &program->steps[i];
        if (members_any(step, is_random) ||
            (step_is_python(&program->text.steps[i]) && !step->args[PYTHON_CACHEABLE].flag))
            return step->lazy_run ? step->lazy_run - 1 : i;
    }
    return program->text.step_count;
}

static corelane_status bind_program(struct binder *binder, const struct catalogue *catalogue,
                                    struct program *program, size_t *reached, corelane_error *err) {
    const struct program_text *text = &program->text;
    TRY(step_bind(binder, &op_load, &text->load, &program->load, err));
    TRY(step_bind(binder, &op_load, &(struct step_text){0}, &program->default_load, err));
    TRY(step_bind(binder, &op_save, &text->save, &program->save, err));
    if (!(program->steps = zone_alloc(binder->zone, text->step_count, sizeof *program->steps)))
        return fail_memory(err);
    struct member_binder inner = {binder, catalogue};
    program->keeps_one_grid = !text->is_single;
    for (size_t i = 0; i < text->step_count; i++) {
        struct step *step = &program->steps[i];
        const corelane_operation *op;
        *reached = i + 1;
        binder->position = text->steps[i].position;
        TRY(catalogue_find(catalogue, text->steps[i].operation, &op, err));
        TRY(step_bind(binder, op, &text->steps[i], step, err));
        TRY(place_step(&inner, program, i, err));
        TRY(check_decode(program, i, err));
        if (members_any(step, may_part_grids) || step_is_python(&text->steps[i]))
            program->keeps_one_grid = false;
    }
    program->cacheable_steps = count_cacheable(program);
    return CORELANE_OK;
}

static corelane_status fill_entry(struct cached_program *entry, const struct catalogue *catalogue,
                                  struct span bytes, corelane_error *err) {
    if (!entry->zone && !(entry->zone = msgpack_zone_new(ZONE_CHUNK_BYTES)))
        return fail_memory(err);
    msgpack_zone_clear(entry->zone);
    *entry = (struct cached_program){entry->zone};
    struct span copy = {zone_text(entry->zone, bytes.data, bytes.size), bytes.size};
    if (!copy.data)
        return fail_memory(err);
    struct program_text *text = &entry->program.text;
    TRY(codec_read(copy, entry->zone, program_text_fields, text, err));
    struct binder binder = {entry->zone, text->is_single};
    size_t reached = 0;
    corelane_status status = bind_program(&binder, catalogue, &entry->program, &reached, err);
    if (status == CORELANE_OK)
        entry->bytes = copy;
    else if (binder.position.line > 0)
        error_prefix(err, "%s:%" PRIu32 ":%" PRIu32, text->name ? text->name : "pipeline",
                     binder.position.line, binder.position.column);
    else if (reached > 0 && !text->is_single)
        error_prefix(err, "step %zu", reached);
    return status;
}

corelane_status programs_get(struct programs *programs, const struct catalogue *catalogue,
                             struct span bytes, const struct program **program,
                             corelane_error *err) {
    for (size_t i = 0; i < PROGRAM_CACHE_SIZE && bytes.size > 0; i++) {
        const struct cached_program *entry = &programs->entries[i];
        *program = &entry->program;
        if (entry->bytes.size == bytes.size &&
            memcmp(entry->bytes.data, bytes.data, bytes.size) == 0)
            return CORELANE_OK;
    }
    struct cached_program *entry = &programs->entries[programs->next++ % PROGRAM_CACHE_SIZE];
    *program = &entry->program;
    return fill_entry(entry, catalogue, bytes, err);
}
