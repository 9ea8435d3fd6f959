#include "kernels/layout/census.h"

#include <string.h>

#include "kernels/layout/axes.h"

#define MAX_COUNTS 8000 /* which an attachment has room for */
#define MAX_CELLS 128
#define LEAST_CELL_LENGTH 64 /* a shorter row is too short for the widest vectors */
#define LEAST_CELL_POSITIONS 32768

static const int c_order[CORELANE_MAX_DIMS] = {0, 1, 2, 3, 4, 5, 6, 7};

static int64_t counts_per_cell(const struct census *census) {
    return census->classes + 1;
}

static size_t total_bytes(const struct census *census) {
    return (size_t)(census->cells * counts_per_cell(census)) * sizeof(int64_t);
}

corelane_status census_init(struct census *census, bool ranks_in_c_order, corelane_error *err) {
    const corelane_view *label = census->label;
    TRY(axes_require(label, 1, err));
    if (census->image)
        TRY(axes_require_same(label, "the label", census->image, "the image", err));
    if (census->classes > CENSUS_MAX_CLASSES || corelane_view_count(label) == 0)
        return fail(err, CORELANE_INVALID,
                    "the label has shape %s, but needs from 1 to %d classes and a position",
                    shape_text(label->ndim, label->shape).text, CENSUS_MAX_CLASSES);
    int64_t *lengths = census->cell_lengths;
    int64_t most = min_i64(MAX_COUNTS / counts_per_cell(census), MAX_CELLS);
    int64_t positions = corelane_view_count(label) / label->shape[0];
    memcpy(lengths, label->shape, sizeof label->shape);
    for (int64_t cells = 2; cells <= most && positions / cells >= LEAST_CELL_POSITIONS;
         cells *= 2) {
        int longest = 1;
        for (int axis = 2; axis < label->ndim && !ranks_in_c_order; axis++)
            longest = lengths[axis] > lengths[longest] ? axis : longest;
        if (lengths[longest] / 2 >= LEAST_CELL_LENGTH || ranks_in_c_order)
            lengths[longest] = (lengths[longest] + 1) / 2;
    }
    corelane_box whole = box_whole(label);
    census->cells = box_grid_count(&whole, label->ndim, lengths);
    return CORELANE_OK;
}

static void start_cells(const struct census *census, struct box_grid *grid) {
    corelane_box whole = box_whole(census->label);
    box_grid_start(grid, &whole, census->label->ndim, c_order, census->cell_lengths);
}

/* The foreground is one class. `channel` is room for the view of it. */
static struct classes one_class(const corelane_work *block, int64_t class_id,
                                corelane_view *channel) {
    const struct census *census = block->context;
    struct classes classes = classes_of_block(block, census->image_threshold);
    *channel = *classes.label.view;
    classes.limits_foreground = true;
    classes.label = (struct mask){channel, classes.label.box, {false, (double)class_id, true}};
    if (channel->shape[0] > 1) {
        view_advance(channel, class_id * channel->strides[0]);
        channel->shape[0] = 1;
        classes.label.test = (struct mark_test){.is_nonzero = true};
    }
    return classes;
}

/* ---- Counting ---- */

static corelane_status count_block(const corelane_work *block, void *total, corelane_error *err) {
    (void)err;
    const struct census *census = block->context;
    int64_t *counts = total;
    struct box_grid grid;
    for (start_cells(census, &grid); box_grid_next(&grid); counts += counts_per_cell(census)) {
        corelane_box part = grid.cell;
        box_intersect(&part, block->input_boxes[0], census->label->ndim);
        if (box_count(&part, census->label->ndim) == 0)
            continue;
        for (int64_t class_id = 0; class_id < census->label->shape[0]; class_id++) {
            corelane_view channel;
            struct classes classes = one_class(block, class_id, &channel);
            if (census->label->shape[0] > 1)
                counts[class_id] += classes_count_foreground(&classes, &part);
            else
                classes_count_values(&classes, &part, census->classes, counts);
        }
    }
    return CORELANE_OK;
}

static void add_counts(const void *census, void *total, const void *partial) {
    for (size_t i = 0; i < total_bytes(census) / sizeof(int64_t); i++)
        ((int64_t *)total)[i] += ((const int64_t *)partial)[i];
}

static corelane_status fail_damaged(corelane_error *err) {
    return fail(err, CORELANE_FORMAT, "the cached index of the label is damaged");
}

static corelane_status keep_counts(corelane_step *step, const void *total, corelane_error *err) {
    struct census *census = step->state;
    int64_t *counts = corelane_step_memory(step, total_bytes(census));
    if (!counts)
        return fail_memory(err);
    memcpy(counts, total, total_bytes(census));
    for (size_t i = 0; i < total_bytes(census) / sizeof *counts; i++)
        if (counts[i] < 0 || counts[i] > corelane_view_count(census->label))
            return fail_damaged(err);
    census->counts = counts;
    return CORELANE_OK;
}

corelane_status census_survey(corelane_step *step, corelane_error *err) {
    const struct census *census = step->state;
    corelane_survey survey = {sizeof survey,
                              {census->label, census->image},
                              .flags = CORELANE_SURVEY_ALL_CHANNELS | CORELANE_SURVEY_ANY_ORDER |
                                       CORELANE_SURVEY_ATTACHED,
                              .total_bytes = total_bytes(census),
                              .context = census,
                              .partial = count_block,
                              .merge = add_counts,
                              .finish = keep_counts};
    return corelane_step_survey(step, &survey, err);
}

int64_t census_total(const struct census *census, int64_t class_id) {
    int64_t total = 0;
    for (int64_t cell = 0; cell < census->cells; cell++)
        total += census->counts[cell * counts_per_cell(census) + class_id];
    return total;
}

/* ---- Finding a member ---- */

/* The total is the member's place, or -1 for none, and then room for counts. */
static corelane_status find_in_cell(const corelane_work *block, void *total, corelane_error *err) {
    (void)err;
    const struct census *census = block->context;
    corelane_view channel;
    int64_t *place = total;
    *place = classes_find(one_class(block, census->class_id, &channel), census->label->shape,
                          CLASS_FOREGROUND, census->rank, place + 1);
    return CORELANE_OK;
}

static corelane_status keep_place(corelane_step *step, const void *total, corelane_error *err) {
    struct census *census = step->state;
    census->place = *(const int64_t *)total;
    census->has_place = true;
    return census->place < 0 ? fail_damaged(err) : CORELANE_OK;
}

corelane_status census_find(corelane_step *step, int64_t class_id, int64_t rank,
                            corelane_error *err) {
    struct census *census = step->state;
    const int64_t *count = census->counts + class_id;
    struct box_grid grid;
    for (start_cells(census, &grid); box_grid_next(&grid) && rank >= *count;
         count += counts_per_cell(census))
        rank -= *count;
    census->class_id = class_id;
    census->rank = rank;
    census->has_place = false;
    int64_t longest = 0;
    for (int axis = 1; axis < census->label->ndim; axis++)
        longest = max_i64(longest, census->label->shape[axis]);
    corelane_survey survey = {sizeof survey,
                              {census->label, census->image},
                              &grid.cell,
                              CORELANE_SURVEY_ALL_CHANNELS | CORELANE_SURVEY_ONE_BLOCK,
                              (size_t)(1 + CLASS_COUNT * longest) * sizeof(int64_t),
                              census,
                              .partial = find_in_cell,
                              .finish = keep_place};
    return corelane_step_survey(step, &survey, err);
}
