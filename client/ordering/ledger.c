#include "client/ordering/ledger.h"

#include <limits.h>
#include <stdlib.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "proto/view.h"

struct file_resource {
    struct table_entry entry;
    struct resource resource;
    size_t users; /* accesses that are entered, or about to be */
};

/* What the failed writers with one first cause share. */
struct failure {
    struct table_entry entry;
    uint64_t seen_id; /* the caller knows of it for the jobs up to this one */
    size_t writer_count;
    corelane_status status;
    char message[];
};

/* ---- Files ---- */

/* Without `.`, `..` and doubled slashes. It asks the file system nothing. */
static uint64_t hash_path(const char *path) {
    char normal[2 * PATH_MAX + 1];
    size_t length = 0;
    for (size_t part; *(path += strspn(path, "/")); path += part) {
        part = strcspn(path, "/");
        if (part == 2 && path[0] == '.' && path[1] == '.') {
            while (length > 0 && normal[--length] != '/')
                continue;
        } else if (part > 1 || path[0] != '.') {
            CHECK(length + 1 + part <= sizeof normal);
            normal[length++] = '/';
            memcpy(normal + length, path, part);
            length += part;
        }
    }
    return XXH3_64bits(normal, length);
}

static void leave_file(struct ledger *ledger, struct access *access) {
    struct file_resource *file = access->file;
    access->file = NULL;
    access->resource = NULL;
    if (--file->users > 0)
        return;
    table_remove(&ledger->files, &file->entry);
    free(file);
}

/* ---- A job's accesses ---- */

struct job_accesses *accesses_create(size_t most) {
    struct job_accesses *job = malloc(sizeof *job + most * sizeof *job->list);
    if (job)
        *job = (struct job_accesses){.is_owned = true};
    return job;
}

struct footprint *accesses_add(struct job_accesses *job, struct resource *block, bool writes) {
    struct access *access = &job->list[job->count++];
    access->member.set = NULL;
    access->job = job;
    access->resource = block;
    access->file = NULL;
    access->writes = writes;
    access->covers_another = false;
    job->is_writer |= writes;
    return &access->member.footprint;
}

corelane_status accesses_add_file(struct job_accesses *job, struct ledger *ledger, const char *path,
                                  bool writes, corelane_error *err) {
    uint64_t hash = hash_path(path);
    struct file_resource *file = (struct file_resource *)table_find(&ledger->files, hash);
    if (!file) {
        if (!(file = calloc(1, sizeof *file)))
            return fail_memory(err);
        file->entry.id = hash;
        table_add(&ledger->files, &file->entry);
    }
    file->users++;
    footprint_of_all(accesses_add(job, &file->resource, writes));
    job->list[job->count - 1].file = file;
    return CORELANE_OK;
}

/* The coordinator keeps a failed writer for as long as a submit may name it. */
static void tell_forgotten(struct ledger *ledger, uint64_t id) {
    if (ledger->channel)
        message_queue(ledger->channel, &(struct message){MESSAGE_FORGET, .id = id}, -1, NULL);
}

static void withdraw(struct ledger *ledger, struct access *access) {
    if (access->member.set) {
        footprint_set_remove(&access->member);
        access->job->entered_count--;
    }
    if (access->file)
        leave_file(ledger, access);
}

/* Call it after withdrawing. It may free the job's accesses. */
static void review(struct ledger *ledger, struct job_accesses *job) {
    struct failure *failure = job->failure;
    if (job->entered_count > 0)
        return;
    if (failure) {
        tell_forgotten(ledger, job->id);
        job->failure = NULL;
    }
    if (failure && --failure->writer_count == 0) {
        table_remove(&ledger->failures, &failure->entry);
        free(failure);
    }
    if (!job->is_owned)
        free(job);
}

static void withdraw_all(struct ledger *ledger, struct job_accesses *job) {
    for (uint32_t i = 0; i < job->count; i++)
        withdraw(ledger, &job->list[i]);
    review(ledger, job);
}

static void withdraw_member(struct set_member *member, void *ledger) {
    struct access *access = (struct access *)member;
    withdraw(ledger, access);
    review(ledger, access->job);
}

void ledger_drop(struct ledger *ledger, struct job_accesses *job) {
    if (!job)
        return;
    job->is_owned = false;
    if (!job->failure)
        withdraw_all(ledger, job);
}

/* ---- Searching ---- */

struct ledger_search {
    struct ledger *ledger;
    struct access *access;
    /* The newest write that covers the access. Reads before that one are behind it already. */
    uint64_t covering_id;
    void (*found)(struct ledger_search *search, struct access *earlier);
};

static void visit_access(struct set_member *member, void *context) {
    struct ledger_search *search = context;
    struct access *earlier = (struct access *)member;
    const struct job_accesses *job = earlier->job;
    if (job->failure && job->id <= job->failure->seen_id) {
        withdraw_member(member, search->ledger);
        return;
    }
    if (search->access->writes && earlier->writes && job->id > search->covering_id &&
        footprint_covers(&member->footprint, &search->access->member.footprint))
        search->covering_id = job->id;
    search->found(search, earlier);
}

static void find_conflicts(struct ledger *ledger, struct access *access,
                           void (*found)(struct ledger_search *search, struct access *earlier)) {
    struct ledger_search search = {ledger, access, 0, found};
    struct resource *resource = access->resource;
    const struct footprint *footprint = &access->member.footprint;
    if (!footprint_set_is_empty(&resource->writes))
        footprint_set_find(&resource->writes, footprint, 0, visit_access, &search);
    if (access->writes)
        footprint_set_find(&resource->reads, footprint, search.covering_id, visit_access, &search);
}

static bool is_covered(const struct ledger_search *search, const struct access *earlier) {
    return footprint_covers(&search->access->member.footprint, &earlier->member.footprint);
}

static void list_job(struct ledger_search *search, struct access *earlier) {
    struct ledger *ledger = search->ledger;
    struct access *access = search->access;
    if (access->writes && !access->covers_another)
        access->covers_another = is_covered(search, earlier);
    if (earlier->job->search == ledger->last_search)
        return;
    earlier->job->search = ledger->last_search;
    writer_add(&ledger->found, &earlier->job->id, sizeof earlier->job->id);
}

static void begin_search(struct ledger *ledger) {
    ledger->last_search++;
    writer_clear(&ledger->found);
}

/* Returns how many ids have been found so far. */
static size_t list_conflicts(struct ledger *ledger, struct job_accesses *job, bool of_writes) {
    for (uint32_t i = 0; i < job->count; i++)
        if (job->list[i].writes == of_writes)
            find_conflicts(ledger, &job->list[i], list_job);
    return ledger->found.size / sizeof(uint64_t);
}

corelane_status ledger_find_predecessors(struct ledger *ledger, struct job_accesses *job,
                                         struct submit *submit, corelane_error *err) {
    begin_search(ledger);
    submit->source_count = (uint32_t)list_conflicts(ledger, job, false);
    submit->predecessor_count = list_conflicts(ledger, job, true);
    submit->predecessors = (uint64_t *)ledger->found.data;
    submit->is_writer = job->is_writer;
    if (submit->predecessor_count > MAX_PREDECESSORS)
        return fail(err, CORELANE_INVALID,
                    "the job would wait for %zu others that use its data, and the limit is %d",
                    submit->predecessor_count, MAX_PREDECESSORS);
    return ledger->found.failed ? fail_memory(err) : CORELANE_OK;
}

static void withdraw_if_covered(struct ledger_search *search, struct access *earlier) {
    if (is_covered(search, earlier))
        withdraw_member(&earlier->member, search->ledger);
}

void ledger_enter(struct ledger *ledger, struct job_accesses *job, uint64_t id) {
    job->id = id;
    for (uint32_t i = 0; i < job->count; i++)
        if (job->list[i].covers_another)
            find_conflicts(ledger, &job->list[i], withdraw_if_covered);
    for (struct access *access = job->list; access < job->list + job->count; access++) {
        struct resource *resource = access->resource;
        if (access->member.footprint.run_bytes == 0)
            continue;
        access->member.number = id;
        footprint_set_add(access->writes ? &resource->writes : &resource->reads, &access->member);
        job->entered_count++;
    }
}

/* ---- Ends and failures ---- */

corelane_status ledger_take_done(struct ledger *ledger, struct job_accesses *job,
                                 const struct done *done, corelane_error *err) {
    if (!job)
        return CORELANE_OK;
    if (done->outcome.status == CORELANE_OK || !job->is_writer) {
        withdraw_all(ledger, job);
        return CORELANE_OK;
    }
    struct failure *failure = (struct failure *)table_find(&ledger->failures, done->cause_id);
    if (!failure) {
        size_t bytes = strlen(done->outcome.message) + 1;
        if (!(failure = malloc(sizeof *failure + bytes)))
            return fail_memory(err);
        *failure = (struct failure){{done->cause_id}, .status = done->outcome.status};
        memcpy(failure->message, done->outcome.message, bytes);
        table_add(&ledger->failures, &failure->entry);
    }
    failure->writer_count++;
    job->failure = failure;
    for (uint32_t i = 0; i < job->count; i++)
        if (!job->list[i].writes)
            withdraw(ledger, &job->list[i]);
    review(ledger, job);
    return CORELANE_OK;
}

/* The other writers are withdrawn when a search meets them. */
void ledger_see_failure(struct ledger *ledger, struct job_accesses *job, uint64_t id,
                        uint64_t cause_id) {
    struct failure *failure = (struct failure *)table_find(&ledger->failures, cause_id);
    if (failure)
        failure->seen_id = max_u64(failure->seen_id, id);
    if (job)
        withdraw_all(ledger, job);
}

void ledger_find_writers(struct ledger *ledger, struct resource *block,
                         const struct footprint *footprint, struct writer *ids) {
    begin_search(ledger);
    find_conflicts(ledger, &(struct access){.member.footprint = *footprint, .resource = block},
                   list_job);
    writer_add(ids, ledger->found.data, ledger->found.size);
    ids->failed |= ledger->found.failed;
}

struct failure_search {
    struct ledger_search search;
    uint64_t first_id;
    corelane_error first;
};

static void note_failure(struct ledger_search *search, struct access *earlier) {
    struct failure_search *found = (struct failure_search *)search;
    struct failure *failure = earlier->job->failure;
    if (!failure)
        return;
    if (earlier->job->id < found->first_id) {
        found->first_id = earlier->job->id;
        error_set(&found->first, failure->status, "%s", failure->message);
    }
    failure->seen_id = max_u64(failure->seen_id, earlier->job->id);
}

corelane_status ledger_tell_failure(struct ledger *ledger, struct resource *block,
                                    const struct footprint *footprint, corelane_error *err) {
    struct access reading = {.resource = block};
    struct failure_search found = {{ledger, &reading, 0, note_failure}, UINT64_MAX};
    footprint_set_find(&block->writes, footprint, 0, visit_access, &found.search);
    if (found.first.status != CORELANE_OK && err)
        *err = found.first;
    return found.first.status;
}

void ledger_forget_block(struct ledger *ledger, struct resource *block) {
    if (!footprint_set_is_empty(&block->reads))
        footprint_set_each(&block->reads, withdraw_member, ledger);
    if (!footprint_set_is_empty(&block->writes))
        footprint_set_each(&block->writes, withdraw_member, ledger);
}

static void forget_file(struct table_entry *entry, void *ledger) {
    struct file_resource *file = (struct file_resource *)entry;
    file->users++;
    ledger_forget_block(ledger, &file->resource);
    leave_file(ledger, &(struct access){.file = file});
}

void ledger_free(struct ledger *ledger) {
    table_each(&ledger->files, forget_file, ledger);
    table_free(&ledger->files);
    table_free(&ledger->failures);
    writer_free(&ledger->found);
}
