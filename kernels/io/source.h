/* A tensor that is read, box by box, from files or from a span of memory.
 *
 * Every failure's message names the file. Use a source from one thread at a time. */
#pragma once

#include "kernels/box.h"
#include "kernels/io/header.h"
#include "kernels/io/load.h"
#include "proto/warnings.h"

/* One or more open files whose headers have been read. Several stack on the channel axis. */
struct source;

struct source_info {
    /* It has no data. Its strides say how the file lies: gapless, in the stored order, and negative
     * where EXIF turns an axis round. */
    corelane_view view;
    struct header header; /* lives as long as the source */
    /* As with gzip, reading is cheap only onwards, in the order of the view's memory. The source
     * keeps its place between reads, and starts again when it is asked for earlier data. */
    bool is_sequential;
    bool wants_grid; /* it holds only parts of an image's grid, as a DICOM SEG does */
};

/* Reads the headers only. `paths` and `args` (op_load's) outlive the source. `warnings` may be
 * NULL. Later calls bring at most `thread_count` threads. */
corelane_status source_open(const char *const *paths, size_t path_count,
                            const corelane_arg *const *args, bool is_label, int thread_count,
                            struct warnings *warnings, struct source **source, corelane_error *err);

/* The same for one file's bytes, which outlive the source. It never opens a file. Messages call the
 * bytes `name`. */
corelane_status source_open_bytes(const char *name, const void *data, size_t bytes,
                                  const corelane_arg *const *args, bool is_label, int thread_count,
                                  struct warnings *warnings, struct source **source,
                                  corelane_error *err);

const struct source_info *source_info(const struct source *source);

/* Gives a source that `wants_grid` the grid of a (C, X, Y, Z) view with an affine. If it does not
 * fit there, this says why without naming the file, and changes nothing. */
corelane_status source_place_on_grid(struct source *source, const corelane_view *grid,
                                     corelane_error *err);

/* The same picture, decoded `factor` times smaller along both axes, with the lengths rounded up. It
 * belongs to `source`. `*smaller` is NULL if the format cannot do that. */
corelane_status source_shrink(struct source *source, int64_t factor, struct source **smaller,
                              corelane_error *err);

struct read_plan {
    /* The box that was asked for, grown to what must be decoded together: a JPEG's channels and
     * block margins, all of a PNG, or whole rows where that saves a copy. Planning a planned box
     * gives the same box. In a sequential source, a run of adjacent elements is not grown. */
    corelane_box box;
    size_t scratch_bytes;
    int64_t file_bytes; /* that are read from disk, or an estimate */
    /* On one core, system calls included. For a sequential source, this covers only the stretch
     * from the box's first element to its last. */
    double cost_ns;
};

/* `box` lies inside the view, and may be empty. This does no I/O, and its time grows only with the
 * number of files. */
struct read_plan source_plan_read(const struct source *source, const corelane_box *box);

/* Fills `memory` with exactly the box, which is a planned one in the view's axes. The elements lie
 * gapless, as view_of_box describes them. `memory` is the lowest address, and need be aligned only
 * to the element's size. `scratch` is aligned to 64 bytes, and is not kept. */
corelane_status source_read_box(struct source *source, const corelane_box *box, void *memory,
                                void *scratch, corelane_threads *threads, corelane_error *err);

/* Reads on to the checksum, unless that has passed already or nothing was read. Until this has
 * succeeded, what was read from a sequential source may be damaged. */
corelane_status source_verify(struct source *source, corelane_error *err);

typedef void source_file_fn(void *context, const char *path);

/* Calls `visit` for each file that the tensor is made of, such as both halves of a NIfTI pair. */
void source_list_files(const struct source *source, source_file_fn *visit, void *context);

/* Takes NULL. */
void source_close(struct source *source);
