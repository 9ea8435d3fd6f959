#include "proto/shared.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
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

struct window {
    struct window *next;
    struct block block;
    char *address;
};

static char *map_pages(int descriptor, uint64_t offset, uint64_t bytes) {
    char *base = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, (off_t)offset);
    if (base == MAP_FAILED)
        return NULL;
    /* A core dump would otherwise touch, and so allocate, every page of the segment. */
    madvise(base, bytes, MADV_DONTDUMP);
    return base;
}

bool mappings_has(const struct mappings *mappings, uint32_t segment) {
    return segment < mappings->count && mappings->segments[segment].bytes > 0;
}

static corelane_status map_segment(struct mappings *mappings, uint32_t segment, uint64_t bytes,
                                   int descriptor, corelane_error *err) {
    if (segment >= MAX_SEGMENTS || mappings_has(mappings, segment))
        return fail(err, CORELANE_INVALID, "segment %" PRIu32 " was not expected", segment);
    if (segment >= mappings->count) {
        struct mapping *grown = realloc(mappings->segments, (segment + 1) * sizeof *grown);
        if (!grown)
            return fail_memory(err);
        memset(grown + mappings->count, 0, (segment + 1 - mappings->count) * sizeof *grown);
        mappings->segments = grown;
        mappings->count = segment + 1;
    }
    char *base = map_pages(descriptor, 0, bytes);
    int kept = base || !bytes ? -1 : fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (base || kept >= 0)
        mappings->segments[segment] = (struct mapping){base, bytes, kept};
    return CORELANE_OK;
}

corelane_status mappings_add(struct mappings *mappings, uint32_t segment, uint64_t bytes,
                             int descriptor, corelane_error *err) {
    if (descriptor < 0)
        return CORELANE_OK;
    corelane_status status = map_segment(mappings, segment, bytes, descriptor, err);
    close(descriptor);
    return status;
}

void mappings_drop(struct mappings *mappings, uint32_t segment) {
    if (!mappings_has(mappings, segment))
        return;
    struct mapping *mapping = &mappings->segments[segment];
    if (mapping->base)
        munmap(mapping->base, mapping->bytes);
    else
        close(mapping->descriptor);
    *mapping = (struct mapping){0};
}

void mappings_free(struct mappings *mappings) {
    mappings_close_windows(mappings, NULL);
    for (uint32_t segment = 0; segment < mappings->count; segment++)
        mappings_drop(mappings, segment);
    free(mappings->segments);
    *mappings = (struct mappings){0};
}

static bool lies_inside(struct block block, uint64_t offset, uint64_t bytes) {
    return block.offset >= offset && block.offset - offset <= bytes &&
           block.bytes <= bytes - (block.offset - offset);
}

char *mappings_find(const struct mappings *mappings, struct block block) {
    if (!mappings_has(mappings, block.segment))
        return NULL;
    const struct mapping *mapping = &mappings->segments[block.segment];
    if (mapping->base)
        return lies_inside(block, 0, mapping->bytes) ? mapping->base + block.offset : NULL;
    for (const struct window *window = mappings->windows; window; window = window->next)
        if (window->block.segment == block.segment &&
            lies_inside(block, window->block.offset, window->block.bytes))
            return window->address + (block.offset - window->block.offset);
    return NULL;
}

/* A mapping starts at a whole page, which is this far before the block. */
static uint64_t lead_bytes(struct block block) {
    return block.offset % (uint64_t)sysconf(_SC_PAGESIZE);
}

static corelane_status fail_to_map(uint64_t bytes, corelane_error *err) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
        return fail_errno(err, CORELANE_NO_MEMORY, "cannot map %s of shared memory",
                          bytes_text(bytes).text);
    return fail(err, CORELANE_NO_MEMORY,
                "cannot map %s of shared memory, which is more than `ulimit -v` (%s) leaves",
                bytes_text(bytes).text, bytes_text(limit.rlim_cur).text);
}

corelane_status mappings_reach(struct mappings *mappings, struct block block, char **address,
                               corelane_error *err) {
    *address = mappings_find(mappings, block);
    if (*address || block.bytes == 0)
        return CORELANE_OK;
    if (!mappings_has(mappings, block.segment))
        return fail(err, CORELANE_NO_MEMORY,
                    "no descriptor was free to receive shared memory; close some files, or raise "
                    "`ulimit -n`");
    const struct mapping *mapping = &mappings->segments[block.segment];
    if (!lies_inside(block, 0, mapping->bytes))
        return CORELANE_OK;
    uint64_t lead = lead_bytes(block);
    struct window *window = malloc(sizeof *window);
    char *base =
        window ? map_pages(mapping->descriptor, block.offset - lead, lead + block.bytes) : NULL;
    if (!base) {
        free(window);
        return fail_to_map(block.bytes, err);
    }
    *window = (struct window){mappings->windows, block, base + lead};
    mappings->windows = window;
    *address = window->address;
    return CORELANE_OK;
}

void mappings_close_windows(struct mappings *mappings, const char *address) {
    for (struct window **link = &mappings->windows, *window; (window = *link);) {
        if (address && window->address != address) {
            link = &window->next;
            continue;
        }
        uint64_t lead = lead_bytes(window->block);
        munmap(window->address - lead, lead + window->block.bytes);
        *link = window->next;
        free(window);
    }
}
