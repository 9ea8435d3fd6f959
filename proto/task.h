/* What a client asks of a worker (a task) and what the worker answers (a manifest). */
#pragma once

#include "proto/program.h"
#include "proto/shared.h"
#include "proto/view_change.h"
#include "proto/warnings.h"

/* An input this small travels in the frame, and so do outputs that are this small together. */
#define INLINE_MAX_BYTES 4096
#define MAX_PATHS 4096 /* stacked into one tensor */
#define MAX_PATCHES 1024
#define MAX_OUTPUTS 16384 /* keys times patches */

/* The key of the bytes in which Python keeps all of a sample that is not an array. */
#define OBJECTS_KEY "<objects>"

/* What Python steps may have done to a tensor since a worker wrote its notes. */
enum python_change { PYTHON_UNSEEN, PYTHON_VALUES, PYTHON_GRID };

/* What a worker knew of a tensor that it made, beyond its view. A client keeps it with the tensor,
 * and sends it back unchanged for as long as the view is the one that the worker gave. */
struct provenance {
    bool is_known;
    corelane_view original; /* with no data: what the tensor was before its first step */
    struct span notes;      /* which only workers read */
    enum python_change change;
    char changed_by[64]; /* the step, for PYTHON_GRID */
};

/* The first fields of the notes, and all that a Python worker reads of them. */
struct notes_start {
    uint32_t kind; /* a corelane_kind */
    bool is_undeclared;
    const char *path;
};

/* What corelane_tensor_way_back packs. Users may store it, so fields are only ever appended. */
struct way_back {
    corelane_view view; /* with no data */
    struct provenance provenance;
};

enum ref_kind {
    REF_INLINE, /* `view` over `bytes` */
    REF_SHARED, /* `view` at `offset` in the block of a dependency */
    REF_OUTPUT, /* a dependency's `output` (NULL for its first), after `changes` */
    REF_FILE,   /* `paths` with `settings` */
    REF_MAPPED, /* `view` over the elements of the npy file at `paths[0]` */
    REF_SAMPLE  /* all outputs of a dependency, with their keys and patches */
};

/* LABEL_BY_KEY leaves it to the tensor and the pipeline's `labels`. */
enum label_mark { LABEL_BY_KEY, LABEL_YES, LABEL_NO };

/* An input or a destination. */
struct ref {
    const char *key; /* NULL by position, or for the first output */
    enum ref_kind kind;
    enum label_mark label;
    bool is_optional; /* a destination that is passed over if the output does not fit it */
    corelane_view view;
    struct provenance provenance;
    struct span bytes;
    uint32_t dependency;
    uint64_t offset;
    const char *output;
    struct view_change *changes;
    size_t change_count;
    const char **paths;
    size_t path_count;
    struct span settings; /* a step_text, or empty */
};

enum task_mode { TASK_RUN, TASK_PLAN, TASK_CHECK };

struct task {
    enum task_mode mode;
    bool only_destinations;
    uint64_t seed, epoch, sample;
    uint32_t first_step, end_step; /* the range of the program's steps to run */
    struct span program; /* a program_text; for a Python worker, bytes that Python reads */
    struct ref *inputs, *destinations;
    size_t input_count, destination_count;
};

enum place { PLACE_NONE, PLACE_INLINE, PLACE_SHARED };

struct output {
    const char *key;
    int32_t patch; /* -1 unless a step cut patches */
    corelane_view view;
    struct provenance provenance;
    enum place place;
    struct span bytes;
    struct block block; /* exactly the view's span, in the job's block or a destination */
};

struct step_time {
    const char *name;
    uint64_t ns, bytes;
    bool is_python;
};

struct manifest {
    struct output *outputs;
    size_t output_count;
    struct step_time *steps;
    size_t step_count;
    uint64_t block_bytes, scratch_bytes; /* what the plan called for */
    const char **warnings;
    size_t warning_count;
    const char *plan_json; /* of TASK_PLAN: the passes, in order; else NULL */

    /* Of TASK_CHECK. A cache may keep what a job gives for this many steps. That job also measures
     * what the next step wants kept beside it, and the tag changes whenever that does. */
    uint32_t cacheable_steps;
    uint64_t attachment_tag;
};

/* Views that were read have passed view_check, and inline bytes are as many as the view needs. */
codec_fn task_fields, manifest_fields, notes_start_fields, way_back_fields;

/* The output with this key, or the first if it is NULL. Fails with a list of the keys there are. */
corelane_status manifest_find(const struct manifest *manifest, const char *key,
                              const struct output **output, corelane_error *err);
