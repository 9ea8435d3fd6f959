#pragma once

#include "dataset/dataset.h"

/* The shard of each sample, for the caller to free. Shards are balanced by the inputs' sizes, and
 * every process that sees the same files gets the same answer. `skip` is the outputs' folder. */
uint32_t *shard_assign(const struct dataset *dataset, uint32_t shard_count, const char *skip);
