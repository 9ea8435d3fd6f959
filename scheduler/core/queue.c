#include "scheduler/core/queue.h"

#include <stdlib.h>

#include "scheduler/core/state.h"

#define NOT_IN_HEAP SIZE_MAX

static struct job *earlier(struct job *a, struct job *b) {
    return !a || (b && job_precedes(b, a)) ? b : a;
}

static void heap_put(struct queue *queue, size_t at, struct job *job) {
    queue->heap[at] = job;
    job->heap_index = at;
}

/* Puts `job` in the hole at `at`, or as far up or down as it belongs. */
static void heap_settle(struct queue *queue, size_t at, struct job *job) {
    for (; at > 0 && job_precedes(job, queue->heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap_put(queue, at, queue->heap[(at - 1) / 2]);
    for (size_t child; (child = 2 * at + 1) < queue->heap_count; at = child) {
        if (child + 1 < queue->heap_count &&
            job_precedes(queue->heap[child + 1], queue->heap[child]))
            child++;
        if (!job_precedes(queue->heap[child], job))
            break;
        heap_put(queue, at, queue->heap[child]);
    }
    heap_put(queue, at, job);
}

void queue_init(struct queue *queue) {
    *queue = (struct queue){0};
    TAILQ_INIT(&queue->ordered);
}

void queue_free(struct queue *queue) {
    free(queue->heap);
}

void queue_add(struct queue *queue, struct job *job) {
    queue->count++;
    struct job *last = TAILQ_LAST(&queue->ordered, job_list);
    if (!last || job_precedes(last, job)) {
        job->heap_index = NOT_IN_HEAP;
        TAILQ_INSERT_TAIL(&queue->ordered, job, link);
        return;
    }
    queue->heap =
        must_grow(queue->heap, queue->heap_count, &queue->heap_capacity, sizeof *queue->heap);
    heap_settle(queue, queue->heap_count++, job);
}

void queue_remove(struct queue *queue, struct job *job) {
    queue->count--;
    if (job->heap_index == NOT_IN_HEAP) {
        TAILQ_REMOVE(&queue->ordered, job, link);
        return;
    }
    struct job *last = queue->heap[--queue->heap_count];
    if (last != job)
        heap_settle(queue, job->heap_index, last);
}

struct job *queue_first(const struct queue *queue) {
    return earlier(TAILQ_FIRST(&queue->ordered), queue->heap_count ? queue->heap[0] : NULL);
}

struct job *queue_first_within(const struct queue *queue, uint64_t bytes) {
    struct job *first;
    TAILQ_FOREACH(first, &queue->ordered, link) {
        if (needs_least_bytes(&first->needs) <= bytes)
            break;
    }
    for (size_t i = 0; i < queue->heap_count; i++)
        if (needs_least_bytes(&queue->heap[i]->needs) <= bytes)
            first = earlier(first, queue->heap[i]);
    return first;
}
