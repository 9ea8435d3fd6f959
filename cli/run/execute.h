#pragma once

#include "batch.h"

/* Runs, or plans, the pending samples on a pool here. Samples fail one by one; the exit status is
 * for the run as a whole. */
int batch_execute(struct batch *batch);
