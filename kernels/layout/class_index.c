#include "kernels/layout/class_index.h"

#include <string.h>

#include "kernels/layout/axes.h"

corelane_status class_index_init(struct class_index *index, const corelane_view *label,
                                 const corelane_arg *image, const corelane_arg *image_threshold,
                                 corelane_error *err) {
    TRY(axes_require(label, 1, err));
    if (image->is_set)
        TRY(axes_require_same(label, "the label", image->tensor, "the image", err));
    *index = (struct class_index){label, image->is_set ? image->tensor : NULL,
                                  image_threshold->number, label->shape[1], 1};
    for (int axis = 2; axis < label->ndim; axis++)
        index->slice_positions *= label->shape[axis];
    return CORELANE_OK;
}

static corelane_status count_block(const corelane_work *block, void *counts, corelane_error *err) {
    (void)err;
    const struct class_index *index = block->context;
    struct classes classes = classes_of_block(block, index->image_threshold);
    classes_count(&classes, 1, index->slices, counts);
    return CORELANE_OK;
}

static void add_counts(const void *index, void *total, const void *partial) {
    for (int64_t i = 0; i < class_index_length(index); i++)
        ((int64_t *)total)[i] += ((const int64_t *)partial)[i];
}

corelane_survey class_index_survey(const struct class_index *index) {
    return (corelane_survey){sizeof(corelane_survey),
                             {index->label, index->image},
                             .flags = CORELANE_SURVEY_ALL_CHANNELS | CORELANE_SURVEY_ANY_ORDER,
                             .total_bytes = (size_t)class_index_length(index) * sizeof(int64_t),
                             .context = index,
                             .partial = count_block,
                             .merge = add_counts};
}

void class_index_finish(const struct class_index *index, const void *total, int64_t *counts) {
    memcpy(counts, total, (size_t)class_index_length(index) * sizeof *counts);
    if (!index->image)
        classes_fill_background(counts, index->slices, index->slice_positions);
}
