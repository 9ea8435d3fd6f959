/* The parameters of reading a file. */
#pragma once

#include "corelane_plugin.h"
#include "proto/warnings.h"

/* Only `params` and `check` are used. */
extern const corelane_operation op_load;

/* The step that reads bytes in memory. It shares those two with op_load. */
extern const corelane_operation op_decode;
extern const corelane_arg_info load_params[];
corelane_status load_check(corelane_step *step, corelane_error *err);

/* Gives a file's or an array's view the identity if it has no affine and op_load's `args` ask. */
void load_complete_affine(const corelane_arg *const *args, corelane_view *view);

struct read_options; /* see reader.h */

/* The options borrow from `args`, which are op_load's. */
corelane_status load_parse_options(const corelane_arg *const *args, bool is_label,
                                   struct warnings *warnings, struct read_options *options,
                                   corelane_error *err);
