/* A loader's pipeline as one program, of which each job runs a range of steps. A step keeps its
 * number in every range, so its random draws do not depend on the cache. */
#pragma once

#include "client/loader/items.h"
#include "client/stages.h"

#define DELIVERY_STEP "float_volumes"

/* Starts as zero. */
struct loader_program {
    struct writer text; /* an encoded program_text, whose last step may be DELIVERY_STEP */
    uint32_t cacheable_count, step_count;
    XXH128_hash_t cache_digest; /* changes with whatever changes a cache entry */
    struct python_steps python;
    struct writer python_program;

    /* As the text alone has them. The callables of its Python steps may change both. */
    uint32_t own_cacheable_count;
    XXH128_hash_t own_digest;
};

enum step_range { STEPS_ALL, STEPS_CACHEABLE, STEPS_AFTER_CACHE, STEPS_NONE };

/* Has one of the pool's workers check the pipeline, which may be NULL. */
corelane_status loader_program_init(struct loader_program *program,
                                    const corelane_pipeline *pipeline, bool keeps_types,
                                    corelane_pool *pool, corelane_error *err);
void loader_program_free(struct loader_program *program);

/* Has that group run the Python steps. A cache keeps at most `cacheable_count` steps, and `digest`
 * stands for the callables among those. */
corelane_status loader_program_use(struct loader_program *program, uint64_t group,
                                   struct span python_program, uint32_t cacheable_count,
                                   struct span digest, corelane_error *err);

void draft_set_steps(struct job_draft *job, const struct loader_program *program,
                     enum step_range range);
