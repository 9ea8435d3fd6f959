/* One step, with its settings sorted into parameters and keys, and checked. */
#pragma once

#include "proto/program.h"
#include "worker/catalogue.h"

struct names {
    const char **items;
    size_t count;
    bool is_given;
};

/* An item in a step's list of steps: one step, or several that run one after another. */
struct member {
    struct step *steps;
    size_t count;
};

struct step {
    const corelane_operation *op;
    /* The operation's, except that one with a lone operand and no `inputs` or `output` acts on
     * keys in place, as an intensity step does. */
    corelane_op_kind kind;
    int param_count, input_count, output_count;
    corelane_arg *args;
    const corelane_arg **arg_list;
    corelane_arg *paired_args[CORELANE_MAX_ARGS]; /* one for each of `keys`, or NULL */
    bool is_given[CORELANE_MAX_ARGS];             /* by the text, and not by a default */
    struct names keys, inputs;
    const char *output_keys[CORELANE_MAX_PORTS]; /* NULL for an output that is not asked for */
    bool allows_missing_keys;
    bool aims_args;    /* its parameters are meant for each value that it acts on, labels too */
    const char *title; /* "step 2 (zoom)", for messages */
    /* Above 0 under `lazy`, and the same for neighbouring steps whose resamplings merge. */
    size_t lazy_run;
    uint64_t attachment_tag; /* tells apart the attachments of steps; 0 if it makes none */
    const struct setting *member_list; /* as written; NULL if it has none */
    struct member *members;
    size_t member_count;
};

/* A parameter's value for the key at this place in the step's `keys`. */
static inline const corelane_arg *step_arg(const struct step *step, int param, int key_place) {
    return step->paired_args[param] ? &step->paired_args[param][key_place] : &step->args[param];
}

/* The place of `name` in the list, or -1. */
int names_find(const char *const *names, size_t count, const char *name);

static inline int step_key_place(const struct step *step, const char *key) {
    return names_find(step->keys.items, step->keys.count, key);
}

struct binder {
    msgpack_zone *zone;
    bool is_single;
    struct position position; /* of what is being read */
};

/* Leaves out the step's members, and what it has from its place in a program. */
corelane_status step_bind(struct binder *binder, const corelane_operation *op,
                          const struct step_text *text, struct step *step, corelane_error *err);

/* Binds the settings, a step_text, of one file that is loaded or saved. */
corelane_status step_bind_file(const corelane_operation *op, struct span settings,
                               msgpack_zone *zone, struct step *step, corelane_error *err);
