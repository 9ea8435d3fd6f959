/* Where this process stands among those that a launcher started. A loader takes its items, and a
 * pool its cores and memory, from this one answer. docs/machine.md lists what is read. */
#pragma once

#include "corelane_types.h"

#define MAX_SHARES 65536 /* ranks on one machine, and parts that its cores are cut into */

/* Number `index`, from 0, of `count`. A count of 0 means that it is not known. */
struct ordinal {
    int32_t index, count;
};

struct rank {
    struct ordinal world; /* among all ranks */
    struct ordinal local; /* among those on this machine */
};

/* Which CPUs the local ranks have together. A narrower mask was cut for this rank. */
enum common_cpus {
    COMMON_CPUS_OF_ALLOCATION, /* Slurm's, or else the cpuset */
    COMMON_CPUS_OF_PARENT,     /* the launcher is the parent process */
    COMMON_CPUS_OF_SELF        /* the launcher is one of the ranks, and cuts no mask */
};

struct launcher_report {
    struct rank rank;         /* its world is always known: 0 of 1 without a launcher */
    const char *local_source; /* what gave the local rank, for a message */
    enum common_cpus common_cpus;
    const char *doubt; /* why the world's rank may not be what the user means, or NULL */
};

/* Adds what the launcher's variables say to what the program knows by itself. */
struct launcher_report rank_find(struct rank known);

/* Refuses an index that is outside its count, calling it `what`. Unknown is fine. */
corelane_status ordinal_check(struct ordinal ordinal, const char *what, corelane_error *err);

/* -1 unless the variable holds a whole number. */
int32_t environment_number(const char *name);
