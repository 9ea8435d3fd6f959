/* Jobs in the order that they should run: by priority, then deepest in their graph, then oldest. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

struct job;

/* Most jobs arrive already in order. Those go on a list, at a cost that does not grow with the
 * queue, and only the others go on a heap. */
struct queue {
    TAILQ_HEAD(job_list, job) ordered;
    struct job **heap;
    size_t heap_count, heap_capacity;
    size_t count;
};

void queue_init(struct queue *queue);
void queue_free(struct queue *queue);
void queue_add(struct queue *queue, struct job *job);
void queue_remove(struct queue *queue, struct job *job);

/* NULL if there is none. */
struct job *queue_first(const struct queue *queue);

/* The first job that can do with `bytes`. It may look at every job. */
struct job *queue_first_within(const struct queue *queue, uint64_t bytes);
