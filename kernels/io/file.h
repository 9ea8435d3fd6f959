/* Tensors from and to files. Every failure's message names the file. */
#pragma once

#include "kernels/call.h"
#include "proto/warnings.h"

/* These describe the parameters of reading and writing; only `params` and `check` are used. */
extern const corelane_op op_load, op_save;

/* Gives a file's or an array's view the identity if it has no affine and op_load's `args` ask. */
void load_complete_affine(const corelane_arg *const *args, corelane_view *view);

/* One or more open files whose headers have been read. Several stack on the channel axis. */
struct source;

struct source_layout {
    corelane_view view;   /* with no data; the axes lie as they do in the file */
    int64_t offset_bytes; /* of the view's first element within the memory */
    size_t bytes;         /* of memory that source_read fills */
    size_t scratch_bytes;
};

/* Reads the headers only. `paths` and `args` (op_load's) outlive the source. `warnings` may be
 * NULL. */
corelane_status source_open(const char *const *paths, size_t path_count,
                            const corelane_arg *const *args, bool is_label, int thread_count,
                            struct warnings *warnings, struct source **source, corelane_error *err);
const struct source_layout *source_layout(const struct source *source);

/* Decodes into `memory`. With a window, in the axes of the layout's view, only the elements inside
 * it need be written. Memory and scratch are aligned to 64 bytes. May be called again. */
corelane_status source_read(struct source *source, const struct box *window, void *memory,
                            void *scratch, corelane_threads *threads, corelane_error *err);
void source_close(struct source *source);

/* Checks that the format which `path` names can hold `view` (any strides; its data is not read),
 * and gives the scratch that writing takes. `args` are op_save's. */
corelane_status sink_plan(const char *path, const corelane_view *view,
                          const corelane_arg *const *args, int thread_count, size_t *scratch_bytes,
                          corelane_error *err);

/* Makes missing folders and writes the file, which is absent or whole whatever happens. */
corelane_status sink_write(const char *path, const corelane_view *view,
                           const corelane_arg *const *args, void *scratch,
                           corelane_threads *threads, corelane_error *err);
