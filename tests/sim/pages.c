/* Shared memory, page by page. It shares nothing with the core's arena. A page counts as touched
 * from the moment that it is granted until it is discarded or its segment is dropped. */
#include <stdlib.h>

#include "scheduler/core/alloc.h"
#include "tests/sim/world.h"

struct page {
    const struct sim_job *owner; /* that it was last granted to, or NULL if it is untouched */
    uint32_t pins;               /* dispatches that name it, and whose workers may still run */
    bool is_written, is_unmapped;
    bool is_held; /* a result or tensor that someone still needs */
};

/* The block's first page, or NULL if it has none. */
static struct page *find_pages(struct block block, const struct sim_client *client) {
    if (block.bytes == 0)
        return NULL;
    require(block.segment < MAX_WORLD_SEGMENTS);
    const struct segment *segment = &world.segments[block.segment];
    expect(block.offset % PAGE_BYTES == 0 && block.bytes % PAGE_BYTES == 0 && segment->pages &&
               block.offset + block.bytes <= segment->page_count * PAGE_BYTES,
           "a block is not whole pages of a segment");
    expect(!client || client == segment->client, "a block lies in another client's segment");
    for (uint64_t at = block.offset; at < block.offset + block.bytes; at += PAGE_BYTES)
        expect(!segment->pages[at / PAGE_BYTES].is_unmapped, "a block has a page that is unmapped");
    return segment->pages + block.offset / PAGE_BYTES;
}

#define EACH_PAGE(page, block, client)                                                             \
    for (struct page *first = find_pages(block, client), *(page) = first;                          \
         first && (page) < first + (block).bytes / PAGE_BYTES; (page)++)

static void expect_unused(const struct page *page, const char *what) {
    expect(!page->is_held, "a page of job %" PRIu64 " was %s while it is referenced",
           page->owner->id, what);
    expect(page->pins == 0, "a page of job %" PRIu64 " was %s while a worker may touch it",
           page->owner->id, what);
}

static void finish_segment(void *subject, uint64_t tag) {
    struct sim_client *client = subject;
    if (client->has_left)
        return;
    world.segment_client = NULL;
    struct event event = {EVENT_SEGMENT_MADE, .client = client->number};
    struct segment *segment = &world.segments[tag % MAX_WORLD_SEGMENTS];
    expect(!segment->pages, "a segment's number was given out twice");
    uint64_t count = tag / MAX_WORLD_SEGMENTS;
    if (world_chance(world.faults.segment)) {
        event.text = "cannot make shared memory";
    } else {
        *segment = (struct segment){client, must_alloc(count, sizeof(struct page)), count,
                                    count * PAGE_BYTES};
        world.mapped_bytes += segment->mapped_bytes;
        expect(world.mapped_bytes <= MAPPED_BYTES_PER_BUDGET_BYTE * world.config.budget_bytes,
               "segments take %" PRIu64 " bytes of address space", world.mapped_bytes);
    }
    world_step(&event);
}

void pages_make_segment(struct sim_client *client, struct block wanted) {
    require(wanted.segment < MAX_WORLD_SEGMENTS && wanted.bytes % PAGE_BYTES == 0);
    expect(!world.segment_client, "two segments are being made at once");
    world.segment_client = client;
    world_after(world_delay_ns(NS_PER_MS), finish_segment, client,
                wanted.bytes / PAGE_BYTES * MAX_WORLD_SEGMENTS + wanted.segment);
}

void pages_drop_segment(uint32_t number) {
    require(number < MAX_WORLD_SEGMENTS);
    struct segment *segment = &world.segments[number];
    expect(segment->pages, "a segment was dropped twice");
    tally.segments_returned += !segment->client->has_left;
    world.mapped_bytes -= segment->mapped_bytes;
    for (uint64_t i = 0; i < segment->page_count; i++) {
        expect(segment->client->has_left || !segment->pages[i].owner,
               "a segment in use was dropped");
        expect(segment->pages[i].pins == 0, "a segment was dropped while a worker may touch it");
        world.touched_bytes -= segment->pages[i].owner ? PAGE_BYTES : 0;
    }
    free(segment->pages);
    *segment = (struct segment){0};
}

void pages_grant(struct block block, const struct sim_job *job) {
    EACH_PAGE(page, block, job->client) {
        expect_unused(page, "granted again");
        world.touched_bytes += page->owner ? 0 : PAGE_BYTES;
        *page = (struct page){job, .is_written = job->is_bare};
    }
}

void pages_pin(struct block block, const struct sim_job *job, int change) {
    EACH_PAGE(page, block, job->client) {
        expect(page->owner == job, "a dispatch names a page that job %" PRIu64 " lost", job->id);
        page->pins += (uint32_t)change;
    }
}

void pages_write(struct block block, const struct sim_job *job, uint32_t part, uint32_t parts) {
    struct page *pages = find_pages(block, job->client);
    for (uint64_t i = part; pages && i < block.bytes / PAGE_BYTES; i += parts)
        pages[i].is_written = true;
}

void pages_hold(const struct sim_job *job, bool is_held) {
    EACH_PAGE(page, job->block, job->client) {
        expect(page->owner == job && page->is_written,
               "job %" PRIu64 "'s result has a page that it did not write", job->id);
        page->is_held = is_held;
    }
    job->client->held_bytes += is_held ? job->block.bytes : -job->block.bytes;
}

void pages_discard(struct block block) {
    tally.discards++;
    EACH_PAGE(page, block, NULL) {
        expect_unused(page, "discarded");
        expect(page->owner, "an untouched page was discarded");
        world.touched_bytes -= PAGE_BYTES;
        *page = (struct page){0};
    }
}

void pages_unmap(struct block block) {
    tally.unmaps++;
    EACH_PAGE(page, block, NULL) {
        expect(!page->owner, "a page of job %" PRIu64 " was unmapped", page->owner->id);
        page->is_unmapped = true;
    }
    world.mapped_bytes -= block.bytes;
    world.segments[block.segment].mapped_bytes -= block.bytes;
    expect(world.segments[block.segment].mapped_bytes > 0, "an empty segment was not dropped");
}
