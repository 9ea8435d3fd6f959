/* No pattern of sizes uses up the segments or the address space. The large tensors here are hardly
 * touched, so they cost no memory. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/shared.h"
#include "tests/client/rig.h"

#define BUDGET (1024 * MIB)

static corelane_tensor *create(corelane_pool *pool, int64_t bytes) {
    corelane_error err;
    corelane_tensor *tensor;
    assert_ok(corelane_tensor_create(pool, CORELANE_UINT8, SHAPE(bytes), &tensor, &err));
    return tensor;
}

static uint8_t *bytes_of(corelane_tensor *tensor) {
    return corelane_tensor_data(tensor);
}

struct mapped {
    int64_t bytes, count;
};

static struct mapped segments_of(pid_t pid) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/maps", (int)pid);
    FILE *maps = fopen(pid ? path : "/proc/self/maps", "r");
    require(maps);
    struct mapped mapped = {0};
    for (char line[512], *end; fgets(line, sizeof line, maps);) {
        int64_t low = strtoll(line, &end, 16), high = strtoll(end + 1, NULL, 16);
        if (strstr(line, is_portable_build() ? "/dev/shm/corelane-" : "/memfd:corelane")) {
            mapped.bytes += high - low;
            mapped.count++;
        }
    }
    fclose(maps);
    return mapped;
}

/* All the small tensors stay, 781 MiB in the end, so the last temporaries are smaller. */
static void a_small_tensor_kept_beside_each_large_one_lasts_100000_rounds(void **state) {
    (void)state;
    enum { ROUNDS = 100000, KEPT_BYTES = 8000, KEPT_PAGE_BYTES = 8192 };
    corelane_pool *pool = open_pool(.workers = 1, .memory_bytes = BUDGET);
    static corelane_tensor *kept[ROUNDS];
    uint64_t random = 63;
    for (int64_t round = 0; round < ROUNDS; round++) {
        int64_t room = BUDGET - (round + 1) * KEPT_PAGE_BYTES;
        int64_t most = room < 450 * MIB ? room : 450 * MIB;
        corelane_tensor *temporary =
            create(pool, 50 * MIB + random_below(&random, most - 50 * MIB));
        kept[round] = create(pool, KEPT_BYTES);
        if (round % 100 == 0)
            *bytes_of(kept[round]) = (uint8_t)(1 + round / 100 % 255);
        corelane_tensor_release(temporary);
    }
    assert_in_range(segments_of(0).bytes, 0, MAPPED_BYTES_PER_BUDGET_BYTE * BUDGET);
    assert_in_range(segments_of(0).count, 0, 100);
    corelane_pool_close(pool);
    for (int round = 0; round < ROUNDS; round++) {
        if (round % 100 == 0)
            assert_int_equal(*bytes_of(kept[round]), 1 + round / 100 % 255);
        corelane_tensor_release(kept[round]);
    }
    assert_int_equal(segments_of(0).bytes, 0);
}

static void a_tensor_that_grows_keeps_within_the_address_space(void **state) {
    (void)state;
    corelane_pool *pool = open_pool(.workers = 1, .memory_bytes = BUDGET);
    corelane_tensor *last = NULL;
    for (int64_t bytes = 300 * MIB; bytes <= 500 * MIB; bytes += MIB) {
        corelane_tensor *next = create(pool, bytes);
        corelane_tensor_release(last);
        last = next;
        assert_in_range(segments_of(0).bytes, bytes, MAPPED_BYTES_PER_BUDGET_BYTE * BUDGET);
    }
    corelane_tensor_release(last);
    corelane_pool_close(pool);
}

static void assert_worker_reads(corelane_pool *pool, corelane_tensor *tensor, int value) {
    corelane_error err;
    corelane_tensor *first;
    corelane_view view = {bytes_of(tensor), CORELANE_UINT8, 1, {1}, {1}};
    assert_ok(corelane_tensor_alias(tensor, &view, &first, &err));
    assert_int_equal(take_byte(submit(pool, "add", first, first, NO_PARAMS)), 2 * value);
    corelane_tensor_release(first);
}

/* Each round nearly fills the budget with small tensors, and keeps one in a hundred. That leaves no
 * gap for the large tensor that follows, and no segment free. */
static void free_space_around_kept_tensors_is_unmapped_in_every_process(void **state) {
    (void)state;
    enum { ROUNDS = 20, CROWD = 400, KEPT = ROUNDS * CROWD / 100 };
    corelane_pool *pool = open_pool(.workers = 1, .memory_bytes = BUDGET);
    corelane_tensor *kept[KEPT], *crowd[CROWD];
    for (int count = 0; count < KEPT;) {
        for (int i = 0; i < CROWD; i++)
            crowd[i] = create(pool, 2 * MIB);
        for (int i = 0; i < CROWD; i++) {
            if (i % 100 == 50) {
                kept[count++] = corelane_tensor_retain(crowd[i]);
                *bytes_of(crowd[i]) = (uint8_t)count;
            }
            corelane_tensor_release(crowd[i]);
        }
        corelane_tensor_release(create(pool, 800 * MIB));
    }
    for (int life = 0; life < 2; life++) {
        for (int i = 0; i < KEPT; i++)
            assert_worker_reads(pool, kept[i], i + 1);
        pid_t worker = worker_pid(pool, 0);
        int64_t mapped_bytes = segments_of(0).bytes;
        assert_in_range(mapped_bytes, 0, MAPPED_BYTES_PER_BUDGET_BYTE * BUDGET);
        assert_near(status_at(pool, "memory.mapped_bytes"), mapped_bytes, 0);
        /* A worker also maps the page on which it notes its progress. */
        assert_in_range(segments_of(worker).bytes, mapped_bytes, mapped_bytes + MIB / 16);
        kill(worker, SIGKILL);
        await_status(pool, "workers.0.restarts", life + 1);
    }
    corelane_pool_close(pool);
    for (int i = 0; i < KEPT; i++) {
        assert_int_equal(*bytes_of(kept[i]), i + 1);
        corelane_tensor_release(kept[i]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tensor_that_grows_keeps_within_the_address_space),
        cmocka_unit_test(free_space_around_kept_tensors_is_unmapped_in_every_process),
        cmocka_unit_test(a_small_tensor_kept_beside_each_large_one_lasts_100000_rounds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
