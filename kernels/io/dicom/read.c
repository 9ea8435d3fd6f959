/* The DICOM module. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/io/dicom/listing.h"
#include "kernels/io/dicom/monai.h"
#include "kernels/io/dicom/segments.h"
#include "kernels/io/dicom/timing.h"
#include "kernels/io/dicom/values.h"
#include "kernels/io/module.h"
#include "kernels/io/nifti_facts.h"
#include "kernels/io/tasks.h"
#include "kernels/threads.h"

struct dicom {
    struct series series;
    struct dicom_volume volume;
    struct segments segments; /* with no places unless the series is a segmentation */
    struct value_rule rule;
    int frame_channels;
    struct pixel_needs needs;
    bool has_tiles; /* a repeat's slices are decoded together */
};

/* ---- Opening ---- */

/* A lone frame is a picture, and several are a stack in stored order. The affine has only spacings.
 */
static void describe_unplaced(struct reader *reader, const struct dicom_volume *volume) {
    const struct frame_info *info = &volume->frames[0]->info;
    bool is_upright = volume->count == 1 && !reader->options.transposes_pictures;
    if (volume->count == 1)
        reader->axes = (struct axis_choice){3,
                                            {DICOM_CHANNEL, is_upright ? DICOM_ROW : DICOM_COLUMN,
                                             is_upright ? DICOM_COLUMN : DICOM_ROW}};
    /* Such frames are slices, as in SPECT, and not moments. */
    bool has_step = volume->count > 1 && fabs(info->between) > 0;
    bool has_part = has_step || !isnan(info->orientation[0]) || !isnan(info->position[0]);
    if (has_part && strcmp(volume->frames[0]->file->modality, "US") != 0)
        warnings_add(reader->options.warnings, reader->path,
                     "the header lacks a position, orientation or spacing for each frame, so the "
                     "image has no "
                     "place in the patient");
    if (isnan(info->spacing[0]))
        return;
    double lengths[4] = {info->spacing[!is_upright], info->spacing[is_upright],
                         has_step ? fabs(info->between) : 1, 1};
    reader->stored.has_affine = true;
    for (int i = 0; i < 16; i++)
        reader->stored.affine[i / 4][i % 4] = i / 4 == i % 4 ? lengths[i / 4] : 0;
}

static corelane_status describe_images(struct reader *reader, struct dicom *dicom,
                                       corelane_error *err) {
    const struct read_options *options = &reader->options;
    struct dicom_volume *volume = &dicom->volume;
    TRY(dicom_volume_stack(volume, err));
    dicom_volume_warn_of_mixtures(volume, reader);
    const struct dicom_file *file = volume->frames[0]->file;
    dicom->rule = (struct value_rule){
        .inverts = options->inverts_monochrome1 && !options->is_label,
        .applies_palette = !options->is_label && !options->keeps_palette,
    };
    if (reader->monai_reader) {
        bool is_itk = reader->monai_reader == MONAI_ITK;
        dicom->rule = (struct value_rule){.inverts = is_itk, .applies_palette = is_itk};
    }
    values_choose_type(&dicom->rule, volume->frames, volume->count);
    dicom->frame_channels = values_channels(&dicom->rule, file);
    int64_t shape[] = {volume->repeats * dicom->frame_channels, volume->slices, file->height,
                       file->width};
    TRY(reader_set_stored(reader, dicom->rule.dtype, DICOM_AXES, shape, err));
    reader->axes =
        (struct axis_choice){DICOM_AXES, {DICOM_CHANNEL, DICOM_COLUMN, DICOM_ROW, DICOM_SLICE}};
    reader->has_channels = shape[DICOM_CHANNEL] > 1;
    dicom->has_tiles = file->codec && file->frame_count > file->stored_frame_count;
    if (reader->monai_reader)
        return monai_describe(reader, volume, err);
    if (volume->is_placed)
        dicom_volume_set_affine(volume, &reader->stored);
    else
        describe_unplaced(reader, volume);
    double step_s = dicom->frame_channels == 1 ? timing_step_s(volume) : 0;
    return step_s > 0 ? nifti_add_time_step(reader, step_s, err) : CORELANE_OK;
}

static corelane_status place_on_grid(struct reader *reader, const corelane_view *grid,
                                     corelane_error *err) {
    struct dicom *dicom = reader->state;
    return segments_place(&dicom->segments, grid, reader, err);
}

/* If the segmentation's folder also has the series that it was drawn on, it takes that grid. */
static void place_on_neighbour(struct reader *reader, const char *uid) {
    struct reader quiet = {reader->path, .input = {INPUT_FOLDER, reader->input.path}};
    struct series series = {0};
    struct dicom_volume volume = {0};
    corelane_error ignored;
    if (series_read_folder(&series, reader->input.path, uid, NULL, &ignored) == CORELANE_OK &&
        dicom_volume_gather(&volume, &series, &quiet, &ignored) == CORELANE_OK &&
        volume.is_placed && dicom_volume_stack(&volume, &ignored) == CORELANE_OK) {
        const struct dicom_file *file = volume.frames[0]->file;
        corelane_view grid = {.shape = {1, file->width, file->height, volume.slices}};
        dicom_volume_set_affine(&volume, &grid);
        place_on_grid(reader, &grid, &ignored);
    }
    dicom_volume_clear(&volume);
    series_clear(&series);
}

static corelane_status describe_segments(struct reader *reader, struct dicom *dicom,
                                         corelane_error *err) {
    const char *uid = dicom->volume.frames[0]->file->referenced_uid;
    TRY(segments_open(&dicom->segments, &dicom->volume, reader, err));
    if (reader->input.kind == INPUT_FOLDER && *uid)
        place_on_neighbour(reader, uid);
    reader->wants_grid = reader->options.monai_channel_dim == CHANNEL_DIM_UNSET;
    return CORELANE_OK;
}

static corelane_status open_dicom(struct reader *reader, const struct file_head *head,
                                  corelane_error *err) {
    (void)head;
    struct dicom *dicom = reader->state = calloc(1, sizeof *dicom);
    if (!dicom)
        return fail_memory(err);
    const struct read_options *options = &reader->options;
    TRY(reader->input.kind == INPUT_FOLDER
            ? series_read_folder(&dicom->series, reader->input.path, options->series,
                                 options->warnings, err)
            : series_read_file(&dicom->series, &reader->input, options->series, err));
    TRY(dicom_volume_gather(&dicom->volume, &dicom->series, reader, err));
    if (reader->monai_reader)
        TRY(monai_check_frames(reader, &dicom->series, &dicom->volume, err));
    for (int64_t i = 0; i < dicom->volume.count; i++)
        pixel_needs_add(&dicom->needs, dicom->volume.frames[i]);
    TRY(dicom->volume.frames[0]->file->segmentation ? describe_segments(reader, dicom, err)
                                                    : describe_images(reader, dicom, err));
    reader->millimetres = reader->stored.has_affine;
    return CORELANE_OK;
}

static void close_dicom(struct reader *reader) {
    struct dicom *dicom = reader->state;
    if (!dicom)
        return;
    segments_clear(&dicom->segments);
    dicom_volume_clear(&dicom->volume);
    series_clear(&dicom->series);
    free(dicom);
}

static void list_files(const struct reader *reader, source_file_fn *visit, void *context) {
    const struct series *series = &((const struct dicom *)reader->state)->series;
    for (size_t i = 0; i < series->count; i++) {
        const char *name = series->files[i]->name;
        char path[PATH_MAX + NAME_MAX];
        snprintf(path, sizeof path, "%s%s%s", reader->input.path, name ? "/" : "", name ?: "");
        visit(context, path);
    }
}

/* ---- Reading ---- */

/* A task is one slice of a segmentation, one mosaic, or else one frame. */
static int64_t count_tasks(const struct dicom *dicom, const corelane_box *box) {
    if (dicom->segments.places)
        return box_length(box, DICOM_SLICE);
    return box_length(box, DICOM_CHANNEL) / dicom->frame_channels *
           (dicom->has_tiles ? 1 : box_length(box, DICOM_SLICE));
}

static void grow_axis(const struct reader *reader, corelane_box *box, int axis) {
    box->begin[axis] = 0;
    box->end[axis] = reader->stored.shape[axis];
}

static struct read_plan plan_read(const struct reader *reader, const corelane_box *box,
                                  int thread_count) {
    const struct dicom *dicom = reader->state;
    const struct pixel_needs *needs = &dicom->needs;
    struct read_plan plan = {*box};
    if (!dicom->segments.places) {
        int channels = dicom->frame_channels;
        plan.box.begin[DICOM_CHANNEL] -= box->begin[DICOM_CHANNEL] % channels;
        plan.box.end[DICOM_CHANNEL] =
            (int64_t)round_up((uint64_t)box->end[DICOM_CHANNEL], (uint64_t)channels);
        for (int axis = dicom->has_tiles ? DICOM_SLICE : DICOM_ROW;
             needs->is_whole && axis < DICOM_AXES; axis++)
            grow_axis(reader, &plan.box, axis);
    }
    int64_t rows = box_length(&plan.box, DICOM_ROW);
    double frames = (double)dicom->volume.count * (double)box_length(&plan.box, DICOM_SLICE) /
                    (double)reader->stored.shape[DICOM_SLICE];
    if (!dicom->segments.places)
        frames *= (double)box_length(&plan.box, DICOM_CHANNEL) /
                  (double)reader->stored.shape[DICOM_CHANNEL];
    double share =
        needs->is_whole ? 1 : fmin((double)rows / dicom->volume.frames[0]->file->height, 1);
    plan.scratch_bytes =
        (size_t)min_i64(count_tasks(dicom, &plan.box), thread_count) * decoder_bytes(needs, rows);
    plan.file_bytes = (int64_t)(frames * share * needs->frame_file_bytes);
    plan.cost_ns = frames * (PIXELS_OPEN_NS + share * needs->frame_ns);
    return plan;
}

struct box_reading {
    const struct dicom *dicom;
    const corelane_box *box;
    uint8_t *memory, *scratch;
    size_t decoder_bytes;
    bool has_decoder_per_task; /* rather than one for each thread */
};

static corelane_status read_frame(const struct box_reading *reading, struct frame_decoder *decoder,
                                  int64_t repeat, int64_t slice, corelane_error *err) {
    const struct dicom *dicom = reading->dicom;
    const corelane_box *box = reading->box;
    const struct dicom_frame *frame =
        dicom->volume.frames[(box->begin[DICOM_CHANNEL] / dicom->frame_channels + repeat) *
                                 dicom->volume.slices +
                             box->begin[DICOM_SLICE] + slice];
    const struct dicom_file *file = frame->file;
    const uint8_t *words;
    TRY(decoder_read(decoder, frame, frame->top + box->begin[DICOM_ROW],
                     frame->top + box->end[DICOM_ROW], &words, err));
    int64_t rows = box_length(box, DICOM_ROW), columns = box_length(box, DICOM_COLUMN);
    int64_t pixel_bytes = file->samples * (int64_t)corelane_dtype_size(file->dtype);
    int64_t row_bytes = columns * (int64_t)corelane_dtype_size(dicom->rule.dtype);
    int64_t channel_bytes = box_length(box, DICOM_SLICE) * rows * row_bytes;
    uint8_t *to =
        reading->memory + repeat * dicom->frame_channels * channel_bytes + slice * rows * row_bytes;
    words += (frame->left + box->begin[DICOM_COLUMN]) * pixel_bytes;
    int64_t joined_rows = columns == file->columns ? rows : 1;
    for (int64_t row = 0; row < rows; row += joined_rows)
        values_convert(&dicom->rule, frame, words + row * file->columns * pixel_bytes,
                       joined_rows * columns, to + row * row_bytes, channel_bytes);
    return CORELANE_OK;
}

static struct frame_decoder *find_decoder(const struct box_reading *reading, int64_t index) {
    return (struct frame_decoder *)(reading->scratch + (size_t)index * reading->decoder_bytes);
}

static corelane_status run_task(void *context, int64_t index, int thread, corelane_error *err) {
    const struct box_reading *reading = context;
    const struct dicom *dicom = reading->dicom;
    const corelane_box *box = reading->box;
    struct frame_decoder *decoder =
        find_decoder(reading, reading->has_decoder_per_task ? index : thread);
    if (dicom->segments.places)
        return segments_read_slice(&dicom->segments, decoder, box, box->begin[DICOM_SLICE] + index,
                                   reading->memory, err);
    int64_t slices = box_length(box, DICOM_SLICE), count = dicom->has_tiles ? slices : 1;
    for (int64_t i = index * count; i < (index + 1) * count; i++)
        TRY(read_frame(reading, decoder, i / slices, i % slices, err));
    return CORELANE_OK;
}

static corelane_status read_box(struct reader *reader, const corelane_box *box, void *memory,
                                void *scratch, corelane_threads *threads, corelane_error *err) {
    struct dicom *dicom = reader->state;
    threads = threads_for_cost(threads, plan_read(reader, box, 1).cost_ns);
    int64_t tasks = count_tasks(dicom, box);
    int64_t decoders = min_i64(tasks, corelane_threads_count(threads));
    struct box_reading reading = {dicom,
                                  box,
                                  memory,
                                  scratch,
                                  decoder_bytes(&dicom->needs, box_length(box, DICOM_ROW)),
                                  decoders == tasks};
    for (int64_t i = 0; i < decoders; i++)
        decoder_start(find_decoder(&reading, i), reader, &dicom->needs);
    corelane_status status = CORELANE_OK;
    for (size_t i = 0; dicom->needs.is_whole && i < dicom->series.count && status == CORELANE_OK;
         i++)
        status = pixels_unpack(find_decoder(&reading, 0), dicom->series.files[i], err);
    if (status == CORELANE_OK)
        status = tasks_run(threads, tasks, run_task, &reading, err);
    for (int64_t i = 0; i < decoders; i++)
        decoder_close(find_decoder(&reading, i));
    return status;
}

FORMAT_MODULE(.open = open_dicom, .plan_read = plan_read, .read_box = read_box,
              .close = close_dicom, .list_files = list_files, .list_series = listing_make,
              .place_on_grid = place_on_grid);
