/* The edit that turns, shears, scales and shifts a picture: a map, and then its border. */
#pragma once

#include "kernels/picture/edit.h"

corelane_status tilt_plan(struct editing *editing, corelane_error *err);
