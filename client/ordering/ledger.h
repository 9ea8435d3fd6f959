/* Who reads and writes what, and so which earlier jobs a new one must wait for.
 *
 * The ledger knows jobs only by their ids. It holds the accesses of unfinished jobs, and the writes
 * of failed ones until the caller has seen that failure. A write takes the place of the accesses
 * that it covers, since whatever comes after it comes after those too. */
#pragma once

#include "client/ordering/footprint_set.h"
#include "proto/message.h"
#include "proto/table.h"

/* A job's block, or a file. Starts as zero. */
struct resource {
    struct footprint_set reads, writes;
};

struct access {
    struct set_member member;
    struct job_accesses *job;
    struct resource *resource;
    struct file_resource *file; /* NULL for a block */
    bool writes, covers_another;
};

/* All those of one job. */
struct job_accesses {
    uint64_t id;
    uint64_t search; /* the last that listed the job */
    uint32_t count;
    uint32_t entered_count; /* that are in a resource's set */
    bool is_writer;
    bool is_owned;           /* by its job. Without one, it goes with its last write */
    struct failure *failure; /* of a writer that failed, until it is forgotten */
    struct access list[];
};

/* Starts as zero, but for the channel. */
struct ledger {
    struct channel *channel; /* to the coordinator; NULL once that has gone */
    struct table files;      /* by the hash of the normalised path */
    struct table failures;   /* by the id of the job that was their first cause */
    uint64_t last_search;
    struct writer found; /* the ids of the last search */
};

/* ---- Submitting: create, add, find, and then enter or drop. ---- */

/* With room for `most` accesses. NULL if memory ran out. */
struct job_accesses *accesses_create(size_t most);

/* The caller fills in the footprint that this returns. */
struct footprint *accesses_add(struct job_accesses *job, struct resource *block, bool writes);

/* `path` is absolute. */
corelane_status accesses_add_file(struct job_accesses *job, struct ledger *ledger, const char *path,
                                  bool writes, corelane_error *err);

/* Fills in the submit's predecessors, which last until the next search. */
corelane_status ledger_find_predecessors(struct ledger *ledger, struct job_accesses *job,
                                         struct submit *submit, corelane_error *err);
void ledger_enter(struct ledger *ledger, struct job_accesses *job, uint64_t id);

/* For a job that is freed, or was never submitted. Takes NULL. */
void ledger_drop(struct ledger *ledger, struct job_accesses *job);

/* ---- Later news ---- */

/* `job` may be NULL. */
corelane_status ledger_take_done(struct ledger *ledger, struct job_accesses *job,
                                 const struct done *done, corelane_error *err);

/* The caller has been told that job `id` failed. Later readers then no longer fail with it, nor
 * with any earlier job that failed for the same cause. */
void ledger_see_failure(struct ledger *ledger, struct job_accesses *job, uint64_t id,
                        uint64_t cause_id);

/* For a caller that reads the memory itself. The first adds the ids of the writers to `ids`. The
 * second returns the failure of the oldest that failed, and all their failures then count as seen.
 */
void ledger_find_writers(struct ledger *ledger, struct resource *block,
                         const struct footprint *footprint, struct writer *ids);
corelane_status ledger_tell_failure(struct ledger *ledger, struct resource *block,
                                    const struct footprint *footprint, corelane_error *err);

/* For a block that no job will name again. */
void ledger_forget_block(struct ledger *ledger, struct resource *block);

/* Once all jobs have been dropped. */
void ledger_free(struct ledger *ledger);
