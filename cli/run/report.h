/* How a run went: a summary for people, or JSON with an item for each sample. */
#pragma once

#include "batch.h"

#define REPORT_VERSION 1

void report_print(const struct batch *batch);

/* Settles pending samples by the JSON that another process printed for the same inputs, and adds
 * its steps' times to ours. */
void report_merge(struct batch *batch, const json_t *report);
