#include "shard.h"

#include <stdlib.h>

#include "dataset/parts.h"
#include "text.h"

enum { FILE_COST_BYTES = 4096 }; /* so that tiny and missing files are spread too */

/* A sample with its size, or a shard with the size of its samples. */
struct shard_load {
    uint64_t bytes;
    uint32_t index;
};

static bool is_lighter(struct shard_load one, struct shard_load other) {
    return one.bytes != other.bytes ? one.bytes < other.bytes : one.index < other.index;
}

static int compare_loads(const void *one, const void *other) {
    return is_lighter(*(const struct shard_load *)one, *(const struct shard_load *)other) ? 1 : -1;
}

static void add_bytes(void *bytes, const char *name, const struct stat *status) {
    (void)name;
    *(uint64_t *)bytes += (uint64_t)status->st_size;
}

static uint64_t sample_bytes(const struct dataset *dataset, struct dataset_sample sample,
                             const char *skip) {
    uint64_t bytes = (uint64_t)FILE_COST_BYTES * sample.count;
    for (size_t i = sample.first; i < sample.first + sample.count; i++)
        parts_visit(&dataset->inputs[i], skip, add_bytes, &bytes);
    return bytes;
}

static void sink_top(struct shard_load *heap, size_t count) {
    struct shard_load top = heap[0];
    size_t place = 0;
    for (size_t child; (child = 2 * place + 1) < count; place = child) {
        child += child + 1 < count && is_lighter(heap[child + 1], heap[child]);
        if (is_lighter(top, heap[child]))
            break;
        heap[place] = heap[child];
    }
    heap[place] = top;
}

/* The largest sample goes to the lightest shard, and so on. */
uint32_t *shard_assign(const struct dataset *dataset, uint32_t shard_count, const char *skip) {
    struct shard_load *samples = allocate(dataset->sample_count, sizeof *samples);
    struct shard_load *heap = allocate(shard_count, sizeof *heap);
    uint32_t *shards = allocate(dataset->sample_count, sizeof *shards);
    for (uint32_t i = 0; i < dataset->sample_count; i++)
        samples[i] = (struct shard_load){sample_bytes(dataset, dataset->samples[i], skip), i};
    for (uint32_t i = 0; i < shard_count; i++)
        heap[i].index = i;
    qsort(samples, dataset->sample_count, sizeof *samples, compare_loads);
    for (size_t i = 0; i < dataset->sample_count; i++) {
        shards[samples[i].index] = heap[0].index;
        heap[0].bytes += samples[i].bytes;
        sink_top(heap, shard_count);
    }
    free(heap);
    free(samples);
    return shards;
}
