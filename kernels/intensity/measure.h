/* Surveys of input 0's values, read as float32. An operation that uses them has `struct measures`
 * at the start of its state. Each declares a survey of a box, whose result is there for the next
 * plan.
 */
#pragma once

#include "kernels/intensity/scan.h"
#include "kernels/pointwise/pass.h"

/* Starts as zero. */
struct measures {
    int count;       /* of the surveys that have finished */
    bool is_waiting; /* one has been declared, and has not finished */
    struct moments moments, earlier_moments;
    struct bounds bounds;
    /* Interpolated as NumPy does. They are NaN if any value is, or there is none. */
    double percentiles[2];
    bool has_percentiles;

    /* What the surveys themselves need. */
    bool skips_zeros;
    corelane_stage through;
    struct selection {
        double percents[2];
        int64_t count, ranks[SCAN_PREFIXES], places[SCAN_PREFIXES];
        int prefix_count; /* 0 for the first histogram */
        uint32_t prefixes[SCAN_PREFIXES];
        corelane_dtype dtype;
    } selection;
};

struct moments moments_merge(struct moments a, struct moments b);

/* Measures what `through` makes of the values, if that is not NULL. It gives float32, and its
 * constants last until the survey has finished. */
corelane_status measure_moments(corelane_step *step, const corelane_box *box,
                                const corelane_stage *through, bool skips_zeros,
                                corelane_error *err);

corelane_status measure_bounds(corelane_step *step, const corelane_box *box, corelane_error *err);

/* Both of those, in one pass. */
corelane_status measure_moments_and_bounds(corelane_step *step, const corelane_box *box,
                                           corelane_error *err);

/* For writing a survey of this kind: declares it. `survey` lacks its input, box and context. */
corelane_status measures_declare(corelane_step *step, const corelane_box *box,
                                 corelane_survey survey, corelane_error *err);

/* For its `finish`: counts the survey as finished. */
struct measures *measures_finish(corelane_step *step);
