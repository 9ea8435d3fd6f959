#include "proto/shared.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "proto/os.h"
#include "proto/view.h"

corelane_status segment_create(uint64_t bytes, int *descriptor, corelane_error *err) {
    *descriptor = os_shared_create(bytes);
    if (*descriptor < 0)
        return fail_errno(err, CORELANE_NO_MEMORY, "cannot make %s of shared memory",
                          bytes_text(bytes).text);
    return CORELANE_OK;
}

void segment_discard(int descriptor, struct block block) {
    os_shared_discard(descriptor, block.offset, block.bytes);
}

static bool lies_inside(struct block block, uint64_t offset, uint64_t bytes) {
    return block.offset >= offset && block.offset - offset <= bytes &&
           block.bytes <= bytes - (block.offset - offset);
}

/* The system's pages may be larger than those that blocks are made of. */
static struct block whole_pages_of(struct block block) {
    uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE), end = block.offset + block.bytes;
    uint64_t begin = round_up(block.offset, page);
    end -= end % page;
    return (struct block){block.segment, begin, end > begin ? end - begin : 0};
}

/* The range that holds all of the block, or NULL. */
static struct range *ranges_find(const struct ranges *ranges, struct block block) {
    size_t low = 0;
    for (size_t high = ranges->count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        *(ranges->items[middle].offset <= block.offset ? &low : &high) = middle;
    }
    struct range *range = ranges->count > 0 ? &ranges->items[low] : NULL;
    return range && lies_inside(block, range->offset, range->bytes) ? range : NULL;
}

void ranges_cut(struct ranges *ranges, struct block gap) {
    gap = whole_pages_of(gap);
    struct range *items = reallocarray(ranges->items, ranges->count + 1, sizeof *items);
    if (!items)
        return;
    ranges->items = items;
    struct range *range = gap.bytes > 0 ? ranges_find(ranges, gap) : NULL;
    if (!range)
        return;
    uint64_t head_bytes = gap.offset - range->offset, tail_start = head_bytes + gap.bytes;
    if (range->base && munmap(range->base + head_bytes, gap.bytes) != 0)
        return;
    struct range left[2];
    size_t count = 0;
    if (head_bytes > 0)
        left[count++] = (struct range){range->offset, head_bytes, range->base};
    if (tail_start < range->bytes)
        left[count++] = (struct range){range->offset + tail_start, range->bytes - tail_start,
                                       range->base ? range->base + tail_start : NULL};
    memmove(range + count, range + 1, (size_t)(items + ranges->count - range - 1) * sizeof *range);
    memcpy(range, left, count * sizeof *range);
    ranges->count += count - 1;
}

struct window {
    struct window *next;
    struct block block;
    char *address;
};

bool mappings_has(const struct mappings *mappings, uint32_t segment) {
    return segment < mappings->count && mappings->segments[segment].bytes > 0;
}

static corelane_status map_segment(struct mappings *mappings, uint32_t segment, uint64_t bytes,
                                   struct ranges ranges, int descriptor, corelane_error *err) {
    if (segment >= MAX_SEGMENTS || mappings_has(mappings, segment) || !bytes || !ranges.count)
        return fail(err, CORELANE_INVALID, "segment %" PRIu32 " was not expected", segment);
    if (segment >= mappings->count) {
        struct mapping *grown = realloc(mappings->segments, (segment + 1) * sizeof *grown);
        if (!grown)
            return fail_memory(err);
        memset(grown + mappings->count, 0, (segment + 1 - mappings->count) * sizeof *grown);
        mappings->segments = grown;
        mappings->count = segment + 1;
    }
    struct mapping mapping = {
        {calloc(ranges.count, sizeof *ranges.items), ranges.count}, bytes, -1};
    if (!mapping.ranges.items)
        return fail_memory(err);
    bool is_mapped = true;
    for (size_t i = 0; i < ranges.count; i++) {
        struct range *range = &mapping.ranges.items[i];
        *range = ranges.items[i];
        range->base = os_shared_map(descriptor, range->offset, range->bytes);
        is_mapped &= range->base != NULL;
    }
    if (!is_mapped || mappings->keeps_descriptors)
        mapping.descriptor = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    mappings->segments[segment] = mapping;
    if (!is_mapped && mapping.descriptor < 0)
        mappings_drop(mappings, segment);
    return CORELANE_OK;
}

corelane_status mappings_add(struct mappings *mappings, uint32_t segment, uint64_t bytes,
                             struct ranges ranges, int descriptor, corelane_error *err) {
    if (descriptor < 0)
        return CORELANE_OK;
    corelane_status status = map_segment(mappings, segment, bytes, ranges, descriptor, err);
    close(descriptor);
    return status;
}

void mappings_cut(struct mappings *mappings, struct block gap) {
    if (mappings_has(mappings, gap.segment))
        ranges_cut(&mappings->segments[gap.segment].ranges, gap);
}

void mappings_drop(struct mappings *mappings, uint32_t segment) {
    if (!mappings_has(mappings, segment))
        return;
    struct mapping *mapping = &mappings->segments[segment];
    for (size_t i = 0; i < mapping->ranges.count; i++)
        if (mapping->ranges.items[i].base)
            munmap(mapping->ranges.items[i].base, mapping->ranges.items[i].bytes);
    if (mapping->descriptor >= 0)
        close(mapping->descriptor);
    free(mapping->ranges.items);
    *mapping = (struct mapping){0};
}

void mappings_free(struct mappings *mappings) {
    mappings_close_windows(mappings, NULL);
    for (uint32_t segment = 0; segment < mappings->count; segment++)
        mappings_drop(mappings, segment);
    free(mappings->segments);
    *mappings = (struct mappings){0};
}

void mappings_discard(const struct mappings *mappings, struct block block) {
    block = whole_pages_of(block);
    if (block.bytes == 0 || !mappings_has(mappings, block.segment))
        return;
    const struct mapping *mapping = &mappings->segments[block.segment];
    const struct range *range = ranges_find(&mapping->ranges, block);
    if (range && range->base)
        os_shared_discard_mapped(range->base + (block.offset - range->offset), block.bytes);
    else if (range)
        segment_discard(mapping->descriptor, block);
}

char *mappings_find(const struct mappings *mappings, struct block block) {
    if (!mappings_has(mappings, block.segment))
        return NULL;
    const struct range *range = ranges_find(&mappings->segments[block.segment].ranges, block);
    if (range && range->base)
        return range->base + (block.offset - range->offset);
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
    if (!ranges_find(&mapping->ranges, block))
        return CORELANE_OK;
    uint64_t lead = lead_bytes(block);
    struct window *window = malloc(sizeof *window);
    char *base =
        window ? os_shared_map(mapping->descriptor, block.offset - lead, lead + block.bytes) : NULL;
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
