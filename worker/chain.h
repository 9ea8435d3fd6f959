/* One job on its way through its steps, and how the parts that run it call each other.
 *
 * The same code plans and runs. A dry pass does everything but read or write data, and so finds
 * the memory that the job needs. A real pass turns dry at the moment it runs out of memory.
 */
#pragma once

#include "kernels/io/sink.h"
#include "kernels/io/source.h"
#include "proto/message.h"
#include "proto/task.h"
#include "worker/program.h"
#include "worker/scratch.h"
#include "worker/supply.h"

/* Memory that values share. */
struct buffer {
    char *data;
    struct piece piece;
    bool is_scratch;
    int references;
    struct source *unread; /* the file that will fill it, once something needs the data */
};

/* An input or a destination, found in memory or on disk. */
struct endpoint {
    const struct ref *ref;
    corelane_view view;
    struct block block; /* that the view spans, if it is shared */
    const struct origin *origin;
    struct span mapping;
    struct source *source;
    const corelane_arg *const *file_args;
};

/* Where an output goes. */
struct placement {
    struct output output; /* its view has data if the output goes to memory */
    const struct endpoint *file;
    bool is_dropped;
};

/* A tensor of a sample. It is `pending` applied to a strided part of `buffer`. */
struct value {
    const char *key;
    corelane_view view; /* with the type that `pending` gives, but the strides of `stored_dtype` */
    corelane_dtype stored_dtype;
    struct buffer *buffer;
    int64_t offset_bytes;
    struct pass pending;
    struct buffer *operands[PASS_MAX_STAGES];
    const char *path; /* of the file that it came from, or NULL */
    const struct origin *origin;
    struct placement *placement; /* if a step has written it straight to its place */
    size_t next_step;            /* the steps before this one have been applied */
    size_t account;              /* that is charged for `pending` */
    bool is_from_file;           /* that this job reads */
    bool is_hidden;              /* it is no output */
};

struct sample {
    struct value *values;
    size_t count;
    int32_t patch, patch_count; /* -1 and 0 until a step cuts patches */
};

/* A call, with room for all that it points to. */
struct invocation {
    struct call call;
    const struct step *step;
    struct value *operands[CORELANE_MAX_PORTS];
    struct value *keyed[CORELANE_MAX_ARGS];
    corelane_arg args[CORELANE_MAX_ARGS];
    const corelane_arg *arg_list[CORELANE_MAX_ARGS];
    const corelane_view *input_list[CORELANE_MAX_PORTS + 1];
    corelane_view outputs[CORELANE_MAX_PORTS];
    corelane_view *output_list[CORELANE_MAX_PORTS + 1];
    _Alignas(SCRATCH_ALIGNMENT) char state[CORELANE_STATE_BYTES];
};

/* What a worker keeps from job to job. */
struct workshop {
    struct catalogue catalogue;
    struct programs programs;
    struct mappings mappings;
    struct scratch scratch;
    struct supply *supply;
    corelane_threads *threads;
    struct progress *progress;
    struct writer outputs; /* lent to each pass */
    struct invocation invocation, look_ahead;
};

/* Time is charged to loading, to saving, or to a step: ACCOUNT_STEPS plus its place in the range.
 */
enum { ACCOUNT_LOAD, ACCOUNT_SAVE, ACCOUNT_STEPS };

/* What one pass finds out. */
struct tour {
    bool is_dry;
    bool is_bounded; /* a survey was left out, so shapes may be upper bounds */
    bool has_bad_file;
    uint64_t block_bytes, inline_bytes;
    bool is_indivisible; /* not all of the work goes straight from inputs to outputs */
    bool may_ask_to_split;
    int64_t extent;
    double cost_ns;
    struct writer outputs; /* of struct output */
    struct step_time *accounts;
};

struct chain {
    struct workshop *shop;
    msgpack_zone *zone;
    const struct dispatch *dispatch;
    struct task task;
    const struct program *program;
    struct endpoint *inputs, *destinations;
    char *block;
    int part, parts;
    struct tour tour;
    struct warnings warnings;
};

static inline size_t account_of_step(const struct chain *chain, size_t index) {
    return ACCOUNT_STEPS + index - chain->task.first_step;
}

static inline bool key_is_private(const char *key) {
    return key[0] == '.';
}

/* job.c: passes, and what they mean for the coordinator. The result points into `manifest`. */
void job_run(struct workshop *shop, const struct dispatch *dispatch, msgpack_zone *zone,
             struct writer *manifest, struct result *result, corelane_error *err);
/* Announces work of `extent` units; returns whether to do it now. */
bool job_admits_work(struct chain *chain, int64_t extent, double cost_ns);
void job_note_progress(struct chain *chain, size_t account, const struct value *value);
void job_charge(struct chain *chain, size_t account, uint64_t since_ns, int64_t bytes);

/* endpoints.c: the task's references. */
corelane_status endpoints_open(struct chain *chain, corelane_error *err);
void endpoints_close(struct chain *chain);
corelane_status endpoints_to_sample(struct chain *chain, struct sample *sample,
                                    corelane_error *err);
const struct endpoint *destination_find(const struct chain *chain, const char *key, bool is_first);

/* mapped.c: gives the view of a REF_MAPPED its data. Closing is needed even after a failure. */
corelane_status mapped_open(struct endpoint *endpoint, corelane_error *err);
void mapped_close(struct endpoint *endpoint);

/* value.c: memory, and the passes that turn pending stages into data. */
void *chain_take_scratch(struct chain *chain, struct piece *piece, size_t bytes);
corelane_status buffer_create(struct chain *chain, char *data, struct buffer **buffer,
                              corelane_error *err);
corelane_status buffer_create_scratch(struct chain *chain, size_t bytes, struct buffer **buffer,
                                      corelane_error *err);
void value_retain(struct value *value);
void value_release(struct chain *chain, struct value *value);
void value_replace(struct chain *chain, struct value *value, const corelane_view *view,
                   struct buffer *buffer);
void *value_data(const struct chain *chain, const struct value *value);
bool value_is_tied_to_positions(const struct value *value);
/* Reads its file, or of that only what `window` (which may be NULL) covers. */
corelane_status value_read(struct chain *chain, struct value *value, const struct box *window,
                           corelane_error *err);
corelane_status value_write(struct chain *chain, struct value *value, const corelane_view *to,
                            corelane_error *err);
/* Applies the pending stages, if there are any or the layout is wrong. */
corelane_status value_settle(struct chain *chain, struct value *value, bool wants_contiguous,
                             corelane_error *err);
corelane_status value_add_stage(struct chain *chain, struct value *value, const struct stage *stage,
                                struct buffer *operand, corelane_error *err);

/* window.c: the box of `whole` that `part` reaches. Both offsets count from one address. Returns
 * false if the part is no plain box. */
bool window_find(const corelane_view *whole, int64_t whole_offset, const corelane_view *part,
                 int64_t part_offset, struct box *window);

/* keys.c: which values a step acts on. */
struct value *sample_find(const struct sample *sample, const char *key);
corelane_status sample_require(const struct sample *sample, const char *key, struct value **value,
                               corelane_error *err);
/* The value's place in `keys`, 0 if the step takes it by default, or -1. */
int keys_choose(const struct chain *chain, const struct step *step, const struct sample *sample,
                const struct value *value);
corelane_status keys_check(const struct chain *chain, const struct step *step,
                           struct sample *sample, corelane_error *err);
corelane_status keys_check_labels_fit(const struct sample *sample, corelane_error *err);

/* invoke.c: one call of an operation. */
struct turn {
    size_t index;
    struct sample *sample;
    void *survey;        /* the state that a spatial step's one survey left */
    bool has_surveyed;   /* or would have, in a dry pass */
    int32_t patch;       /* among those that this step cuts */
    int32_t patch_count; /* that this step cuts */
};
corelane_status invoke_plan(struct chain *chain, struct turn *turn, struct value *target,
                            corelane_error *err);
/* Gives a value for each output that was asked for. The operands are as they were. */
corelane_status invoke_run(struct chain *chain, struct turn *turn, struct value *results,
                           corelane_error *err);

/* steps.c: the order of calls, and patches. */
corelane_status steps_run(struct chain *chain, struct sample *sample, size_t first,
                          corelane_error *err);

/* outputs.c: the sample's way out. */
bool outputs_want_float32(const struct chain *chain, const char *key, const corelane_view *view);
corelane_status outputs_place(struct chain *chain, const struct sample *sample, struct value *value,
                              bool is_first, corelane_error *err);
corelane_status outputs_finish(struct chain *chain, struct sample *sample, corelane_error *err);
