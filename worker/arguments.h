/* Gives a value as the user wrote it the type that its parameter declares. Messages name the
 * parameter. What an argument points to lives in the zone, or as long as the literal. */
#pragma once

#include "corelane_plugin.h"
#include "proto/program.h"

corelane_status argument_from_literal(const corelane_arg_info *param, const struct literal *literal,
                                      msgpack_zone *zone, corelane_arg *arg, corelane_error *err);

/* For a parameter that has a default. */
corelane_status argument_from_default(const corelane_arg_info *param, msgpack_zone *zone,
                                      corelane_arg *arg, corelane_error *err);
