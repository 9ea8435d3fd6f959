#include "kernels/io/dicom/timing.h"

#include <time.h>

typedef double clock_fn(const struct frame_info *info);

/* The keys are the numbers YYYYMMDD and HHMMSS.FFFFFF. */
static double acquisition_s(const struct frame_info *info) {
    double date = info->keys[KEY_ACQUISITION_DATE], time = info->keys[KEY_ACQUISITION_TIME];
    int digits = date > 0 && date < 1e8 ? (int)date : 0;
    struct tm day = {.tm_year = digits / 10000 - 1900,
                     .tm_mon = digits / 100 % 100 - 1,
                     .tm_mday = digits % 100};
    return (double)timegm(&day) + floor(time / 10000) * 3600 + floor(fmod(time, 10000) / 100) * 60 +
           fmod(time, 100);
}

static double trigger_s(const struct frame_info *info) {
    return info->keys[KEY_TRIGGER_TIME] / 1000;
}

/* Of the first slice. */
static const struct frame_info *find_repeat(const struct dicom_volume *volume, int64_t repeat) {
    return &volume->frames[repeat * volume->slices]->info;
}

/* 0 if the clock stands still or is absent, and NaN if its steps are uneven. */
static double measure_step(const struct dicom_volume *volume, clock_fn *read_clock) {
    int64_t last = volume->repeats - 1;
    double start = read_clock(find_repeat(volume, 0));
    double step = (read_clock(find_repeat(volume, last)) - start) / (double)last;
    if (!isnormal(step))
        return 0;
    for (int64_t i = 0; i <= last; i++)
        if (!(fabs(read_clock(find_repeat(volume, i)) - start - (double)i * step) <=
              STEP_TOLERANCE * step))
            return NAN;
    return step;
}

double timing_step_s(const struct dicom_volume *volume) {
    if (volume->repeats < 2)
        return 0;
    const struct frame_info *first = find_repeat(volume, 0);
    for (int64_t i = 1; i < volume->repeats; i++)
        for (enum repeat_key key = KEY_ECHO_NUMBER; key <= KEY_COMPONENT; key++)
            if (islessgreater(find_repeat(volume, i)->keys[key], first->keys[key]))
                return 0;
    double step = measure_step(volume, trigger_s);
    if (step == 0)
        step = measure_step(volume, acquisition_s);
    /* A scanner's clock wavers by some milliseconds, and its Repetition Time is exact. */
    double repetition_s = first->repetition_ms / 1000;
    if (fabs(step - repetition_s) <= 0.01 * step)
        return repetition_s;
    return isnan(step) ? 0 : step;
}
