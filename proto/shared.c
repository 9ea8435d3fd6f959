#include "proto/shared.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

corelane_status segment_create(uint64_t bytes, int *descriptor, corelane_error *err) {
    *descriptor = memfd_create("corelane", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (*descriptor >= 0 && ftruncate(*descriptor, (off_t)bytes) == 0 &&
        fcntl(*descriptor, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
        return CORELANE_OK;
    error_set_errno(err, CORELANE_NO_MEMORY, "cannot make %s of shared memory",
                    bytes_text(bytes).text);
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
    return CORELANE_NO_MEMORY;
}

void segment_discard(int descriptor, struct block block) {
    fallocate(descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)block.offset,
              (off_t)block.bytes);
}

static corelane_status map_segment(struct mappings *mappings, uint32_t segment, uint64_t bytes,
                                   int descriptor, corelane_error *err) {
    if (segment >= MAX_SEGMENTS || (segment < mappings->count && mappings->segments[segment].base))
        return fail(err, CORELANE_INVALID, "segment %" PRIu32 " was not expected", segment);
    if (segment >= mappings->count) {
        struct mapping *grown = realloc(mappings->segments, (segment + 1) * sizeof *grown);
        if (!grown)
            return fail_memory(err);
        memset(grown + mappings->count, 0, (segment + 1 - mappings->count) * sizeof *grown);
        mappings->segments = grown;
        mappings->count = segment + 1;
    }
    char *base = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (base == MAP_FAILED)
        return fail_errno(err, CORELANE_NO_MEMORY, "cannot map %s of shared memory",
                          bytes_text(bytes).text);
    /* A core dump would otherwise touch, and so allocate, every page of the segment. */
    madvise(base, bytes, MADV_DONTDUMP);
    mappings->segments[segment] = (struct mapping){base, bytes};
    return CORELANE_OK;
}

corelane_status mappings_add(struct mappings *mappings, uint32_t segment, uint64_t bytes,
                             int descriptor, corelane_error *err) {
    if (descriptor < 0)
        return fail(err, CORELANE_SYSTEM, "no descriptor was free to receive shared memory");
    corelane_status status = map_segment(mappings, segment, bytes, descriptor, err);
    close(descriptor);
    return status;
}

void mappings_drop(struct mappings *mappings, uint32_t segment) {
    if (segment >= mappings->count || !mappings->segments[segment].base)
        return;
    munmap(mappings->segments[segment].base, mappings->segments[segment].bytes);
    mappings->segments[segment] = (struct mapping){0};
}

void mappings_free(struct mappings *mappings) {
    for (uint32_t segment = 0; segment < mappings->count; segment++)
        mappings_drop(mappings, segment);
    free(mappings->segments);
    *mappings = (struct mappings){0};
}

char *mappings_find(const struct mappings *mappings, struct block block) {
    if (block.segment >= mappings->count)
        return NULL;
    const struct mapping *mapping = &mappings->segments[block.segment];
    if (!mapping->base || block.offset > mapping->bytes ||
        block.bytes > mapping->bytes - block.offset)
        return NULL;
    return mapping->base + block.offset;
}
