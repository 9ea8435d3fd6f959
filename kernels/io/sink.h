/* A file that is written slab by slab, and is absent or whole whatever happens.
 *
 * Every failure's message names the file. After a failure, a sink can only be closed. Use a sink
 * from one thread at a time. */
#pragma once

#include "corelane_plugin.h"
#include "kernels/io/header.h"

/* Describes the parameters of writing; only `params` is used. */
extern const corelane_operation op_save;

struct sink;

struct sink_info {
    corelane_dtype dtype;         /* that slabs must have; the caller casts */
    int order[CORELANE_MAX_DIMS]; /* the view's axes from slowest to fastest in the file */
    size_t scratch_bytes;
    int64_t good_slab_bytes; /* smaller slabs leave threads idle */
};

/* Checks that the format which `path` names can hold `view`, and plans. It is cheap, and touches no
 * disk. The view has no data, and its strides mean nothing. `args` are op_save's. `path` and
 * `header`, which may be NULL, outlive the sink. Later calls bring at most `thread_count` threads.
 */
corelane_status sink_open(const char *path, const corelane_view *view, const struct header *header,
                          const corelane_arg *const *args, int thread_count, struct sink **sink,
                          corelane_error *err);
const struct sink_info *sink_info(const struct sink *sink);

/* The file beside a detached header that takes the elements, or NULL. */
const char *sink_data_path(const struct sink *sink);

/* Makes missing folders and starts the file. `scratch` is aligned to 64 bytes, and is kept until
 * the sink is finished or closed. */
corelane_status sink_begin(struct sink *sink, void *scratch, corelane_error *err);

/* Takes the next `count` elements in the file's order: any number, even part of a row. `data` is
 * not kept. The file's bytes depend neither on how it is cut into slabs nor on the thread count. */
corelane_status sink_write_slab(struct sink *sink, const void *data, int64_t count,
                                corelane_threads *threads, corelane_error *err);

/* Every element has been written. The file then needs its scratch no more, but has no name until it
 * is published. */
corelane_status sink_finish(struct sink *sink, corelane_threads *threads, corelane_error *err);
corelane_status sink_publish(struct sink *sink, corelane_error *err);

/* Discards what was not published. Takes NULL. */
void sink_close(struct sink *sink);

/* The path's length without its format's suffix, for numbering patches. */
size_t sink_stem_length(const char *path);
