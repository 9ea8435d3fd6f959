/* The files that an input is made of. A folder is made of all the files below it, and the metadata
 * of any store around it. A header may name others, which only a worker knows. */
#pragma once

#include "dataset.h"
#include "proto/os.h"

/* Gives each input its `others`. `current` is the working folder. Returns an exit status. */
int parts_learn(struct dataset *dataset, const char *current, corelane_pool *pool);

/* Visits the input's own file and then its others, with "" as their name. For a folder it visits
 * the files below it, in no fixed order and without those in `skip`, which may be NULL. */
void parts_visit(const struct sample_input *input, const char *skip, os_file_fn *visit,
                 void *context);
