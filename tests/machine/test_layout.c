/* How granted cores become lanes, on four real kinds of machine. */
#include <stdio.h>

#include "plans.h"
#include "proto/error.h"

/* Linux numbers the second siblings after all the first ones. */
#define SERVER_56 "package:2 [numa] l3:1 core:28 pu:2(indexes=2*56:1*2)"
#define SERVER_256 "package:2 group:4 [numa] l3:4 core:8 pu:1"

static void jetson_uses_its_four_online_cpus(void **state) {
    (void)state;
    struct machine machine = describe_machine("jetson.xml");
    assert_lanes(&machine, REQUEST(), "0 3 4 5");
    assert_lanes(&machine, REQUEST(.workers = 2), "0,3 4,5");
    assert_lanes(&machine, REQUEST(.expected_jobs = 1), "0,3,4,5");
    require(machine.offline_count == 2 && machine.offline[0] == 1 && machine.offline[1] == 2);
    struct layout layout = plan_checked(&machine, REQUEST());
    assert_int_equal(layout.memory_bytes, UINT64_C(4) << 30);
    assert_int_equal(layout.lanes[0].node_count, 0);
    layout_free(&layout);
    machine_free(&machine);
}

static void assert_lanes_keep_to_nodes(const struct machine *machine, struct layout_request request,
                                       int lanes, int spanning) {
    struct layout layout = plan_checked(machine, request);
    assert_int_equal(layout.lane_count, lanes);
    for (struct lane_place *lane = layout.lanes; lane < layout.lanes + lanes; lane++) {
        require(lane->node_count > 0);
        spanning -= lane->node_count > 1;
        for (int i = 0; lane->node_count == 1 && i < lane->cpu_count; i++)
            assert_int_equal(find_cpu(machine, lane->cpus[i])->node, lane->nodes[0]);
    }
    assert_int_equal(spanning, 0);
    layout_free(&layout);
}

static void two_socket_server_keeps_lanes_and_memory_on_one_node(void **state) {
    (void)state;
    struct machine machine = describe_machine(SERVER_56);
    assert_lanes_keep_to_nodes(&machine, REQUEST(), 112, 0);
    assert_lanes_keep_to_nodes(&machine, REQUEST(.workers = 3), 3, 0);
    assert_lanes_keep_to_nodes(&machine, REQUEST(.threads_per_worker = 16), 8, 0);
    assert_lanes_keep_to_nodes(&machine, REQUEST(.workers = 7, .threads_per_worker = 16), 7, 1);
    assert_lanes_keep_to_nodes(&machine, REQUEST(.expected_jobs = 1), 1, 1);
    assert_lanes(&machine, REQUEST(.cpus = "0-111", .workers = 2, .threads_per_worker = 3),
                 "0,1,2 28,29,30");
    assert_lanes(&machine, REQUEST(.share_index = 14, .share_count = 28, .workers = 2),
                 "28,84 29,85");
    assert_lanes(&machine, REQUEST(.cpus = "0,1,56,57"), "0 1 56 57");
    machine_free(&machine);
}

static void large_server_puts_each_lane_on_one_cache(void **state) {
    (void)state;
    struct machine machine = describe_machine(SERVER_256);
    assert_lanes_keep_to_nodes(&machine, REQUEST(), 256, 0);
    assert_lanes_keep_to_nodes(&machine, REQUEST(.workers = 11), 11, 0);
    const struct layout_request requests[] = {
        {.workers = 32},
        {.threads_per_worker = 4},
        {.expected_jobs = 64},
        {.cpus = "0-255", .workers = 30, .threads_per_worker = 5}};
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        struct layout layout = plan_checked(&machine, requests[i]);
        for (struct lane_place *lane = layout.lanes; lane < layout.lanes + layout.lane_count;
             lane++)
            assert_int_equal(lane->cpus[0] / 8, lane->cpus[lane->threads - 1] / 8);
        layout_free(&layout);
    }
    machine_free(&machine);
}

static void hybrid_laptop_never_mixes_kinds_and_prefers_the_fast_one(void **state) {
    (void)state;
    struct machine machine = describe_machine("laptop_8_2.xml");
    assert_lanes(&machine, REQUEST(), "2 3 4 5 6 7 8 9 0 1");
    assert_lanes(&machine, REQUEST(.workers = 3), "2,3,4,5 6,7,8,9 0,1");
    assert_lanes(&machine, REQUEST(.threads_per_worker = 4), "2,3,4,5 6,7,8,9 0,1");
    assert_lanes(&machine, REQUEST(.expected_jobs = 1), "2,3,4,5,6,7,8,9 0,1");
    assert_lanes(&machine, REQUEST(.workers = 1), "2,3,4,5,6,7,8,9");
    assert_cores(&machine, REQUEST(.workers = 1), 8, "core_kind");
    assert_lanes(&machine, REQUEST(.share_index = 1, .share_count = 2), "6 7 8 9 1");
    machine_free(&machine);
}

/* Two of the fast cores boost a little higher, which must not make them a third kind. */
static void siblings_are_shared_only_when_no_whole_core_is_free(void **state) {
    (void)state;
    struct machine machine = describe_machine("laptop_6x2_8.xml");
    assert_lanes(&machine, REQUEST(.workers = 2),
                 "0,1,2,3,4,5,6,7,8,9,10,11 12,13,14,15,16,17,18,19");
    assert_lanes(&machine, REQUEST(.workers = 5),
                 "0,1,2,3 4,5,6,7 8,9,10,11 12,13,14,15 16,17,18,19");
    assert_lanes(&machine, REQUEST(.cpus = "0-19", .cores = 8), "0 2 4 6 8 10 12 13");
    assert_lanes(&machine, REQUEST(.cpus = "0-19", .workers = 4, .threads_per_worker = 3),
                 "0,2,4 6,8,10 12,13,14 15,16,17");
    assert_lanes(&machine, REQUEST(.cpus = "0-19", .workers = 4, .threads_per_worker = 4),
                 "0,1,2,4 6,7,8,10 12,13,14,15 16,17,18,19");
    machine_free(&machine);
}

static void count_alone_leaves_placement_to_the_system(void **state) {
    (void)state;
    struct machine machine = describe_machine("core:8 pu:1");
    assert_lanes(&machine, REQUEST(.cores = 3), "1t 1t 1t");
    assert_lanes(&machine, REQUEST(.cores = 5, .workers = 2), "3t 2t");
    assert_lanes(&machine, REQUEST(.cores = 5, .threads_per_worker = 2), "2t 2t 1t");
    assert_lanes(&machine, REQUEST(.workers = 2, .threads_per_worker = 2), "2t 2t");
    assert_lanes(&machine, REQUEST(.workers = 2, .threads_per_worker = 4), "0,1,2,3 4,5,6,7");
    assert_lanes(&machine, REQUEST(.cores = 8, .workers = 1), "0,1,2,3,4,5,6,7");
    machine_free(&machine);
}

static void few_jobs_get_wide_workers(void **state) {
    (void)state;
    struct machine machine = describe_machine("core:4 pu:1");
    assert_lanes(&machine, REQUEST(.expected_jobs = 1), "0,1,2,3");
    assert_lanes(&machine, REQUEST(.expected_jobs = 2), "0,1 2,3");
    assert_lanes(&machine, REQUEST(.expected_jobs = INT64_MAX), "0 1 2 3");
    assert_lanes(&machine, REQUEST(.expected_jobs = 1, .threads_per_worker = 1), "0 1 2 3");
    machine_free(&machine);
}

static void spare_cores_are_left_only_from_four_or_more(void **state) {
    (void)state;
    struct machine machine = describe_machine("core:4 pu:1");
    assert_lanes(&machine, REQUEST(.spare_cores = 1), "1 2 3");
    assert_lanes(&machine, REQUEST(.spare_cores = 9), "3");
    assert_lanes(&machine, REQUEST(.spare_cores = 1, .cpus = "0-2"), "0 1 2");
    assert_lanes(&machine, REQUEST(.spare_cores = 1, .workers = 4), "0 1 2 3");
    assert_warns(&machine, REQUEST(.spare_cores = 1, .workers = 4), NULL);
    machine_free(&machine);
}

static void too_many_threads_are_cut_back_with_a_warning(void **state) {
    (void)state;
    struct machine machine = describe_machine("core:4 pu:1");
    struct layout_request request = {.workers = 2, .threads_per_worker = 8};
    assert_lanes(&machine, request, "0,1 2,3");
    assert_warns(&machine, request, "16 threads were asked for, but the machine has 4 CPUs");
    assert_lanes(&machine, REQUEST(.threads_per_worker = 8), "0,1,2,3");
    assert_warns(&machine, REQUEST(.cores = 5), "5 cores were asked for");
    assert_warns(&machine, REQUEST(.share_index = 5, .share_count = 6), "6 programs share 4 cores");
    request.oversubscribe = true;
    assert_lanes(&machine, request, "8t 8t");
    assert_warns(&machine, request, NULL);
    request.cpus = "1,2";
    assert_lanes(&machine, request, "8t@1,2 8t@1,2");
    assert_lanes(&machine, REQUEST(.cores = 5, .oversubscribe = true), "1t 1t 1t 1t 1t");
    machine_free(&machine);
}

static void wrong_requests_name_the_value(void **state) {
    (void)state;
    const char *broken = temp_path("broken.xml");
    FILE *file = fopen(broken, "we");
    require(file);
    fputs("<topology version=\"2.0\"><object", file);
    fclose(file);
    const struct {
        struct layout_request request;
        const char *text;
    } cases[] = {
        {{.workers = -1}, "workers is -1"},
        {{.threads_per_worker = 1025}, "at most 1024"},
        {{.share_index = 2, .share_count = 2}, "no share 2/2"},
        {{.cpus = ""}, "not a list"},
        {{.cpus = "0-"}, "not a list"},
        {{.cpus = "1-0"}, "not a list"},
        {{.cpus = "0,"}, "not a list"},
        {{.cpus = "0-99999999999999999999"}, "CPU 4 does not exist"},
        {{.topology = "no such thing"}, "neither a file nor"},
        {{.topology = "package:1000 core:1000 pu:1000"}, "more than 16384 CPUs"},
        {{.topology = broken}, "not an hwloc XML file"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct layout_request request = cases[i].request;
        request.topology = request.topology ? request.topology : "core:4 pu:1";
        struct layout layout;
        corelane_error err;
        assert_fails(layout_plan(&request, &layout, &err), CORELANE_INVALID, cases[i].text);
        layout_free(&layout);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(jetson_uses_its_four_online_cpus),
        cmocka_unit_test(two_socket_server_keeps_lanes_and_memory_on_one_node),
        cmocka_unit_test(large_server_puts_each_lane_on_one_cache),
        cmocka_unit_test(hybrid_laptop_never_mixes_kinds_and_prefers_the_fast_one),
        cmocka_unit_test(siblings_are_shared_only_when_no_whole_core_is_free),
        cmocka_unit_test(count_alone_leaves_placement_to_the_system),
        cmocka_unit_test(few_jobs_get_wide_workers),
        cmocka_unit_test(spare_cores_are_left_only_from_four_or_more),
        cmocka_unit_test(too_many_threads_are_cut_back_with_a_warning),
        cmocka_unit_test(wrong_requests_name_the_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
