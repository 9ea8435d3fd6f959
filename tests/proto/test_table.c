#include "proto/table.h"
#include "tests/support/check.h"

#define ENTRY_COUNT 3000

static struct table_entry entries[ENTRY_COUNT];

static void the_table_agrees_with_an_array_even_when_ids_collide(void **state) {
    (void)state;
    for (int shift = 0; shift <= 10; shift += 10) {
        uint64_t random = 1;
        struct table table = {0};
        bool is_present[ENTRY_COUNT] = {0};
        size_t count = 0;
        for (int round = 0; round < 20000; round++) {
            int64_t i = random_below(&random, ENTRY_COUNT);
            entries[i].id = (uint64_t)i << shift;
            assert_ptr_equal(table_find(&table, entries[i].id), is_present[i] ? &entries[i] : NULL);
            (is_present[i] ? table_remove : table_add)(&table, &entries[i]);
            is_present[i] = !is_present[i];
            count = is_present[i] ? count + 1 : count - 1;
            assert_int_equal(table.count, count);
        }
        table_free(&table);
    }
}

static void remove_entry(struct table_entry *entry, void *table) {
    table_remove(table, entry);
}

static void a_visit_may_remove_its_entry(void **state) {
    (void)state;
    for (size_t count = 0; count < 70; count++) {
        struct table table = {0};
        for (size_t i = 0; i < count; i++) {
            entries[i].id = i * 8;
            table_add(&table, &entries[i]);
        }
        table_each(&table, remove_entry, &table);
        assert_int_equal(table.count, 0);
        assert_null(table_find(&table, 0));
        table_free(&table);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_table_agrees_with_an_array_even_when_ids_collide),
        cmocka_unit_test(a_visit_may_remove_its_entry),
    };
    return cmocka_run_group_tests_name("table", tests, NULL, NULL);
}
