/* Deals with the samples of a batch that failed: runs them again, replaces them or leaves them out.
 */
#pragma once

#include "client/loader/batch.h"

/* The batch has been claimed. Returns CORELANE_AGAIN with a job to wait for, CORELANE_OK when it is
 * ready, or its first failure. `is_item_at_fault` then says that the batch counts as delivered. */
corelane_status settle_batch(corelane_loader *loader, corelane_batch *batch, corelane_job **awaited,
                             bool *is_item_at_fault, corelane_error *err);
