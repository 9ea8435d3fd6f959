/* The rank that each launcher's variables give. */
#include <stdio.h>
#include <string.h>

#include "proto/error.h"
#include "proto/rank.h"
#include "tests/support/check.h"

#define STEP                                                                                       \
    "SLURM_PROCID=0 SLURM_LOCALID=0 SLURM_NODEID=0 SLURM_STEP_NUM_TASKS=2 "                        \
    "SLURM_STEP_TASKS_PER_NODE=2 "

/* `expected` is the world's rank and then the local one, with a "?" for a doubt. */
static void assert_rank(struct ordinal known, const char *variables, const char *expected) {
    extern char **environ;
    char text[1024], *list[32] = {0}, *rest = text, **inherited = environ;
    snprintf(text, sizeof text, "%s", variables);
    for (size_t i = 0; rest && i < COUNT_OF(list) - 1; i++)
        list[i] = strsep(&rest, " ");
    environ = list;
    struct launcher_report found = rank_find((struct rank){.world = known});
    environ = inherited;
    snprintf(text, sizeof text, "%d/%d %d/%d%s", found.rank.world.index, found.rank.world.count,
             found.rank.local.index, found.rank.local.count, found.doubt ? "?" : "");
    if (strcmp(text, expected) != 0)
        fail_test("%s gives %s, not %s", variables, text, expected);
}

static void assert_found(const char *variables, const char *expected) {
    assert_rank((struct ordinal){0}, variables, expected);
}

static void each_launcher_gives_both_ranks(void **state) {
    (void)state;
    assert_found("HOME=/", "0/1 0/0");
    assert_found("RANK=5 WORLD_SIZE=8 LOCAL_RANK=1 LOCAL_WORLD_SIZE=4", "5/8 1/4");
    assert_found("LOCAL_RANK=1 NODE_RANK=0 WORLD_SIZE=2", "1/2 1/2");
    assert_found("OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=8 OMPI_COMM_WORLD_LOCAL_RANK=1 "
                 "OMPI_COMM_WORLD_LOCAL_SIZE=4",
                 "5/8 1/4");
    assert_found("PMI_RANK=5 PMI_SIZE=8 MPI_LOCALRANKID=1 MPI_LOCALNRANKS=4", "5/8 1/4");
    assert_found("SLURM_PROCID=5 SLURM_STEP_NUM_TASKS=8 SLURM_LOCALID=1 SLURM_NODEID=1 "
                 "SLURM_STEP_TASKS_PER_NODE=4(x2)",
                 "5/8 1/4?");
}

static void a_rank_with_a_machine_of_its_own_shares_nothing(void **state) {
    (void)state;
    assert_found("RANK=2 WORLD_SIZE=4 MASTER_ADDR=first", "2/4 0/0");
    assert_found("RANK=0 WORLD_SIZE=4 LOCAL_RANK=0 MASTER_ADDR=first", "0/4 0/0");
    assert_found("RANK=0 WORLD_SIZE=2 LOCAL_RANK=0 NODE_RANK=0 SLURM_PROCID=0 SLURM_LOCALID=0 "
                 "SLURM_NODEID=0 SLURM_STEP_NUM_TASKS=2 SLURM_STEP_TASKS_PER_NODE=1(x2)",
                 "0/2 0/1");
}

static void lightnings_ranks_on_a_node_follow_from_the_group(void **state) {
    (void)state;
    const char *second_node = "LOCAL_RANK=1 NODE_RANK=1 WORLD_SIZE=8 MASTER_ADDR=first";
    assert_rank((struct ordinal){3, 8}, second_node, "3/8 1/2");
    assert_found(second_node, "5/8 1/4?");
    assert_found("LOCAL_RANK=1 NODE_RANK=1 WORLD_SIZE=8 LOCAL_WORLD_SIZE=2", "3/8 1/2");
    /* The first node's ranks must ask the others. */
    assert_rank((struct ordinal){1, 8}, "LOCAL_RANK=1 NODE_RANK=0 WORLD_SIZE=8 MASTER_ADDR=first",
                "1/8 0/0");
    /* After `fit`, WORLD_SIZE is gone again. A spawn strategy never sets it. */
    assert_rank((struct ordinal){1, 2}, "LOCAL_RANK=1 MASTER_ADDR=127.0.0.1", "1/2 1/2");
    assert_found("LOCAL_RANK=1 NODE_RANK=0 MASTER_ADDR=127.0.0.1", "0/1 0/0");
}

static void the_innermost_launcher_with_several_ranks_here_wins(void **state) {
    (void)state;
    assert_found(STEP "RANK=3 WORLD_SIZE=4 LOCAL_RANK=3 LOCAL_WORLD_SIZE=4", "3/4 3/4");
    assert_found(STEP "RANK=0 WORLD_SIZE=1 LOCAL_RANK=0 LOCAL_WORLD_SIZE=1", "0/1 0/2");
    assert_rank((struct ordinal){0, 2}, STEP, "0/2 0/2");
}

static void an_interactive_or_inherited_step_makes_no_ranks(void **state) {
    (void)state;
    assert_found(STEP "SLURM_GTIDS=0,1 PMI_RANK=0 PMI_SIZE=2", "0/2 0/2?");
    assert_found(STEP "SLURM_PTY_PORT=4000", "0/1 0/0");
    assert_found(STEP "SLURM_PTY_PORT=4000 PMI_RANK=0 PMI_SIZE=2", "0/1 0/0");
    assert_found(STEP "SLURM_PTY_PORT=4000 LOCAL_RANK=1 NODE_RANK=0 WORLD_SIZE=2", "1/2 1/2");
    assert_found(STEP "SLURM_GTIDS=0", "0/1 0/0");
    assert_found(STEP "SLURM_JOB_NUM_NODES=1 SLURM_STEP_NUM_NODES=2", "0/1 0/0");
    assert_found("SLURM_PROCID=0 SLURM_LOCALID=0 SLURM_NTASKS=2", "0/1 0/0");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_launcher_gives_both_ranks),
        cmocka_unit_test(a_rank_with_a_machine_of_its_own_shares_nothing),
        cmocka_unit_test(lightnings_ranks_on_a_node_follow_from_the_group),
        cmocka_unit_test(the_innermost_launcher_with_several_ranks_here_wins),
        cmocka_unit_test(an_interactive_or_inherited_step_makes_no_ranks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
