/* The sections of a pipeline that say what its keys hold: labels, plain, points and boxes. */
#pragma once

#include "proto/program.h"

/* Takes out of the labels each key that another section names. */
corelane_status roles_narrow_labels(struct program_text *program, msgpack_zone *zone,
                                    corelane_error *err);

/* Refuses a key that is in two sections, and points or boxes that do not follow an image. */
corelane_status roles_check(const struct program_text *program, corelane_error *err);
