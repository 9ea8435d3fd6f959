/* A pipeline whose names have been looked up and whose values have been checked. */
#pragma once

#include "proto/program.h"
#include "worker/catalogue.h"

#define PROGRAM_CACHE_SIZE 16

struct names {
    const char **items;
    size_t count;
    bool is_given;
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
    struct names keys, inputs;
    const char *output_keys[CORELANE_MAX_PORTS]; /* NULL for an output that is not asked for */
    bool allows_missing_keys;
    bool aims_args;    /* its parameters are meant for each value that it acts on, labels too */
    const char *title; /* "step 2 (zoom)", for messages */
    /* Above 0 under `lazy`, and the same for neighbouring steps whose resamplings merge. */
    size_t lazy_run;
    uint64_t attachment_tag; /* tells apart the attachments of steps; 0 if it makes none */
};

struct program {
    struct program_text text;
    struct step load, save;
    struct step default_load; /* for the keys that load's `keys` leaves out */
    struct step *steps;
    size_t cacheable_steps; /* the first ones, which give the same result whenever they run */
    bool keeps_one_grid;    /* no step can move an image without its label */
};

/* Jobs mostly repeat a few programs. Starts as zero. */
struct programs {
    struct cached_program {
        msgpack_zone *zone;
        struct span bytes; /* empty if the entry is free */
        struct program program;
    } entries[PROGRAM_CACHE_SIZE];
    size_t next;
};

/* `bytes` are a program_text. The program lives until the next call. A message gives the file,
 * line and column where there are any. */
corelane_status programs_get(struct programs *programs, const struct catalogue *catalogue,
                             struct span bytes, const struct program **program,
                             corelane_error *err);

/* Binds the settings, a step_text, of one file that is loaded or saved. */
corelane_status step_bind_file(const corelane_operation *op, struct span settings,
                               msgpack_zone *zone, struct step *step, corelane_error *err);

/* The parameters of `load` for the input under `key`. */
corelane_status program_load_args(const struct program *program, const char *key,
                                  msgpack_zone *zone, const corelane_arg *const **args,
                                  corelane_error *err);
