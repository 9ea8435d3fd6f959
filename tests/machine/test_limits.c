/* Which cores and how much memory a pool is granted: cgroups, masks, shares and launchers. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "plans.h"
#include "proto/error.h"

#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)
#define V2_MOUNT "30 25 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"

static void write_file(const char *root, const char *name, const char *text) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path + strlen(root); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "we");
    require(file);
    fputs(text, file);
    fclose(file);
}

static const char *make_root(const char *name, const char *cgroup, const char *mounts) {
    const char *root = temp_path(name);
    write_file(root, "proc/self/cgroup", cgroup);
    write_file(root, "proc/self/mountinfo", mounts);
    return root;
}

static struct machine machine_in(const char *root) {
    struct machine machine = describe_machine("package:2 core:24 pu:2");
    machine.memory_bytes = 64 * GIB;
    limits_read_cgroups(&machine.limits, root);
    return machine;
}

static void assert_memory(const struct machine *machine, struct layout_request request,
                          uint64_t bytes, const char *limited_by) {
    struct layout layout = plan_checked(machine, request);
    assert_int_equal(layout.memory_bytes, bytes);
    json_t *memory = json_object_get(layout.report, "memory");
    assert_string_equal(json_string_value(json_object_get(memory, "limited_by")), limited_by);
    layout_free(&layout);
}

static void allow_only(struct machine *machine, uint64_t mask) {
    for (struct cpu *cpu = machine->cpus; cpu < machine->cpus + machine->cpu_count; cpu++)
        cpu->is_allowed = mask >> cpu->id & 1;
}

static void quota_is_rounded_down_to_whole_cores_in_both_versions(void **state) {
    (void)state;
    static const struct {
        const char *v1, *v2;
        int cores;
    } quotas[] = {{"200000\n", "200000 100000\n", 2},
                  {"765000\n", "765000 100000\n", 7},
                  {"50000\n", "50000 100000\n", 1},
                  {"20000000\n", "20000000 100000\n", 96},
                  {"-1\n", "max 100000\n", 96}};
    const char *roots[] = {
        make_root("v1", "5:cpuset:/other\n4:cpu,cpuacct:/job\n0::/\n",
                  "29 25 0:25 / /cg/cpuset rw - cgroup cgroup rw,cpuset\n" V2_MOUNT
                  "31 25 0:27 / /cg/cpu rw shared:5 - cgroup cgroup rw,cpu,cpuacct\n"),
        make_root("v2", "0::/job\n", V2_MOUNT)};
    write_file(roots[0], "cg/cpu/job/cpu.cfs_period_us", "100000\n");
    for (size_t i = 0; i < COUNT_OF(quotas); i++) {
        write_file(roots[0], "cg/cpu/job/cpu.cfs_quota_us", quotas[i].v1);
        write_file(roots[1], "cg/job/cpu.max", quotas[i].v2);
        for (size_t j = 0; j < COUNT_OF(roots); j++) {
            struct machine machine = machine_in(roots[j]);
            assert_cores(&machine, REQUEST(), quotas[i].cores,
                         quotas[i].cores == 96 ? "machine" : "quota");
            machine_free(&machine);
        }
    }
}

static void tighter_ancestor_wins_and_a_quota_pins_nothing(void **state) {
    (void)state;
    const char *root = make_root("nested", "0::/pods/pod/app\n", V2_MOUNT);
    write_file(root, "cg/pods/pod/app/cpu.max", "800000 100000\n");
    write_file(root, "cg/pods/pod/cpu.max", "max 100000\n");
    write_file(root, "cg/pods/cpu.max", "150000 50000\n");
    write_file(root, "cpu.max", "100000 100000\n"); /* above the mount, so not a cgroup */
    write_file(root, "cg/pods/pod/app/memory.max", "max\n");
    write_file(root, "cg/pods/pod/memory.max", "4294967296\n");
    write_file(root, "cg/pods/memory.max", "8589934592\n");
    struct machine machine = machine_in(root);
    assert_lanes(&machine, REQUEST(), "1t 1t 1t");
    assert_lanes(&machine, REQUEST(.expected_jobs = 1), "3t");
    assert_lanes(&machine, REQUEST(.cpus = "0-5"), "1t@0,1 1t@2,3 1t@4,5");
    assert_cores(&machine, REQUEST(.share_count = 3), 1, "quota");
    assert_memory(&machine, REQUEST(), 2 * GIB, "cgroup");
    assert_memory(&machine, REQUEST(.share_count = 2), GIB, "cgroup");
    assert_memory(&machine, REQUEST(.memory_bytes = 5 * GIB), 5 * GIB, "memory");
    assert_warns(&machine, REQUEST(.memory_bytes = 5 * GIB), "more than the cgroup's 4");
    machine_free(&machine);
}

static void container_that_sees_only_its_own_subtree_finds_its_limits(void **state) {
    (void)state;
    const char *root =
        make_root("docker", "4:memory:/docker/abc\n1:cpu:/docker/abc/inner\n",
                  "31 25 0:27 /docker/abc /cg/cpu ro - cgroup cgroup rw,cpu\n"
                  "32 25 0:28 /docker/abc /cg/memory ro - cgroup cgroup rw,memory\n");
    write_file(root, "cg/cpu/inner/cpu.cfs_quota_us", "400000\n");
    write_file(root, "cg/cpu/inner/cpu.cfs_period_us", "100000\n");
    write_file(root, "cg/memory/memory.limit_in_bytes", "9223372036854771712\n");
    struct machine machine = machine_in(root);
    assert_cores(&machine, REQUEST(), 4, "quota");
    assert_memory(&machine, REQUEST(), 32 * GIB, "machine");
    write_file(root, "cg/memory/memory.limit_in_bytes", "2147483648\n");
    limits_read_cgroups(&machine.limits, root);
    assert_memory(&machine, REQUEST(), GIB, "cgroup");
    machine_free(&machine);
}

static void v1_limit_of_a_hidden_ancestor_counts(void **state) {
    (void)state;
    const char *root = make_root("hidden", "4:memory:/job/step\n",
                                 "32 25 0:28 /job/step /cg ro - cgroup cgroup rw,memory\n");
    write_file(root, "cg/memory.limit_in_bytes", "9223372036854771712\n");
    write_file(root, "cg/memory.stat",
               "cache 4096\nhierarchical_memory_limit 4294967296\n"
               "hierarchical_memsw_limit 8589934592\ntotal_cache 4096\n");
    struct machine machine = machine_in(root);
    assert_memory(&machine, REQUEST(), 2 * GIB, "cgroup");
    machine_free(&machine);
}

static void ulimits_cap_each_ranks_budget_and_are_not_divided(void **state) {
    (void)state;
    struct machine machine = describe_machine("core:8 pu:1");
    machine.memory_bytes = 64 * GIB;
    /* A worker has 192 MiB of its own, and maps the budget three times over. */
    machine.limits.address_bytes = 3 * GIB + 192 * MIB;
    assert_memory(&machine, REQUEST(), GIB, "ulimit");
    assert_memory(&machine, REQUEST(.share_count = 4), GIB, "ulimit");
    assert_warns(&machine, REQUEST(.memory_bytes = 4 * GIB), "more than the `ulimit -v`");
    /* The program maps it twice over. */
    machine.limits.program_mapped_bytes = 2 * GIB + 192 * MIB;
    assert_memory(&machine, REQUEST(), GIB / 2, "ulimit");
    machine.limits = (struct limits){.data_bytes = GIB + 132 * MIB};
    assert_memory(&machine, REQUEST(), GIB, "ulimit");
    assert_memory(&machine, REQUEST(.share_count = 64), GIB / 2, "machine");
    machine_free(&machine);
}

static void nothing_is_bound_outside_the_mask(void **state) {
    (void)state;
    struct machine machine = describe_machine("package:2 core:20 pu:1");
    allow_only(&machine, 3 << 4 | 3 << 20);
    assert_cores(&machine, REQUEST(), 4, "affinity");
    assert_lanes(&machine, REQUEST(), "4 5 20 21");
    assert_lanes(&machine, REQUEST(.workers = 40), "4 5 20 21");
    assert_lanes(&machine, REQUEST(.share_index = 1, .share_count = 2), "20 21");
    assert_warns(&machine, REQUEST(), NULL);
    struct layout layout;
    corelane_error err;
    assert_fails(layout_plan_for(&machine, &REQUEST(.cpus = "4-6"), &layout, &err),
                 CORELANE_INVALID, "CPU 6 is outside the affinity mask");
    machine_free(&machine);
}

static void mask_of_one_cpu_is_kept_with_a_warning(void **state) {
    (void)state;
    struct machine machine = describe_machine("core:8 pu:1");
    allow_only(&machine, 1 << 3);
    assert_lanes(&machine, REQUEST(), "3");
    assert_warns(&machine, REQUEST(), "only CPU 3 of the 8");
    for (int i = 0; i < machine.cpu_count; i++)
        machine.cpus[i].in_cpuset = machine.cpus[i].is_allowed;
    assert_warns(&machine, REQUEST(), NULL);
    assert_cores(&machine, REQUEST(), 1, "cpuset");
    machine_free(&machine);
}

/* Reads the launcher from exactly these NAME=VALUE strings. */
static void read_launcher(struct machine *machine, const char *const *variables) {
    extern char **environ;
    char **inherited = environ;
    environ = (char **)variables;
    machine_read_launcher(machine);
    environ = inherited;
}

static struct machine launched(const char *const *variables) {
    struct machine machine = describe_machine("core:8 pu:1");
    machine.memory_bytes = 64 * GIB;
    read_launcher(&machine, variables);
    return machine;
}
#define LAUNCHED(...) launched((const char *const[]){__VA_ARGS__, NULL})

static void local_ranks_get_disjoint_halves_unless_already_split(void **state) {
    (void)state;
    struct machine first = LAUNCHED("LOCAL_RANK=0", "LOCAL_WORLD_SIZE=2");
    struct machine second =
        LAUNCHED("OMPI_COMM_WORLD_LOCAL_RANK=1", "OMPI_COMM_WORLD_LOCAL_SIZE=2");
    assert_lanes(&first, REQUEST(), "0 1 2 3");
    assert_lanes(&second, REQUEST(), "4 5 6 7");
    assert_memory(&second, REQUEST(), 16 * GIB, "machine");
    assert_cores(&second, REQUEST(.share_count = 1), 8, "machine");
    assert_lanes(&second, REQUEST(.cpus = "1,2"), "1 2");
    allow_only(&second, 0xf0);
    assert_lanes(&second, REQUEST(), "4 5 6 7");
    /* The launcher itself has only these four, so both ranks inherited them. */
    second.ranks.launcher_cpus = 4;
    assert_lanes(&second, REQUEST(), "6 7");
    machine_free(&first);
    machine_free(&second);
}

static void lightnings_ranks_divide_the_mask_that_they_inherit(void **state) {
    (void)state;
    struct machine machine = LAUNCHED("LOCAL_RANK=1", "NODE_RANK=0", "WORLD_SIZE=2");
    assert_lanes(&machine, REQUEST(), "4 5 6 7");
    assert_memory(&machine, REQUEST(), 16 * GIB, "machine");
    allow_only(&machine, 0x0f);
    read_launcher(&machine,
                  (const char *const[]){"LOCAL_RANK=1", "NODE_RANK=0", "WORLD_SIZE=2", NULL});
    assert_lanes(&machine, REQUEST(), "2 3");
    machine_free(&machine);
}

static void ranks_bound_to_one_socket_together_take_a_count(void **state) {
    (void)state;
    struct machine machine = LAUNCHED("MPI_LOCALRANKID=2", "MPI_LOCALNRANKS=4");
    allow_only(&machine, 0x0f);
    assert_lanes(&machine, REQUEST(), "1t 1t");
    machine_free(&machine);
}

static void slurm_allocation_limits_cores_and_memory(void **state) {
    (void)state;
    struct machine batch = LAUNCHED("SLURM_CPUS_ON_NODE=3", "SLURM_MEM_PER_CPU=2048");
    assert_cores(&batch, REQUEST(), 3, "slurm");
    assert_lanes(&batch, REQUEST(), "1t 1t 1t");
    assert_memory(&batch, REQUEST(), 3 * GIB, "slurm");
    struct machine task =
        LAUNCHED("SLURM_CPUS_ON_NODE=4", "SLURM_MEM_PER_NODE=8192", "SLURM_LOCALID=1",
                 "SLURM_NODEID=2", "SLURM_STEP_TASKS_PER_NODE=4(x2),2,1");
    allow_only(&task, 0x3c);
    assert_lanes(&task, REQUEST(), "4 5");
    assert_memory(&task, REQUEST(), 2 * GIB, "slurm");
    allow_only(&task, 0x30);
    assert_lanes(&task, REQUEST(), "4 5");
    machine_free(&batch);
    machine_free(&task);
}

static void senseless_launcher_variables_are_ignored(void **state) {
    (void)state;
    struct machine machine =
        LAUNCHED("LOCAL_RANK=2", "LOCAL_WORLD_SIZE=2", "SLURM_CPUS_ON_NODE=many", "SLURM_LOCALID=0",
                 "SLURM_NODEID=5", "SLURM_STEP_TASKS_PER_NODE=2(x");
    assert_cores(&machine, REQUEST(), 8, "machine");
    machine_free(&machine);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quota_is_rounded_down_to_whole_cores_in_both_versions),
        cmocka_unit_test(tighter_ancestor_wins_and_a_quota_pins_nothing),
        cmocka_unit_test(container_that_sees_only_its_own_subtree_finds_its_limits),
        cmocka_unit_test(v1_limit_of_a_hidden_ancestor_counts),
        cmocka_unit_test(ulimits_cap_each_ranks_budget_and_are_not_divided),
        cmocka_unit_test(nothing_is_bound_outside_the_mask),
        cmocka_unit_test(mask_of_one_cpu_is_kept_with_a_warning),
        cmocka_unit_test(local_ranks_get_disjoint_halves_unless_already_split),
        cmocka_unit_test(lightnings_ranks_divide_the_mask_that_they_inherit),
        cmocka_unit_test(ranks_bound_to_one_socket_together_take_a_count),
        cmocka_unit_test(slurm_allocation_limits_cores_and_memory),
        cmocka_unit_test(senseless_launcher_variables_are_ignored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
