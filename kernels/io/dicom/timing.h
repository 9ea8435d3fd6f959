/* The time from one repeat of a 4-D series to the next. */
#pragma once

#include "kernels/io/dicom/volume.h"

/* In seconds. It is 0 unless the repeats differ only in time, and are evenly spaced in it. */
double timing_step_s(const struct dicom_volume *volume);
