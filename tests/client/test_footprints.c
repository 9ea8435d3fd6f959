/* Footprints and sets of them, against a map of every byte. */
#include <stdlib.h>
#include <string.h>

#include "client/ordering/footprint_set.h"
#include "proto/view.h"
#include "tests/support/check.h"

#define BLOCK_BYTES 4096

struct sample {
    struct set_member member;
    uint64_t bytes[BLOCK_BYTES / 64];
    int visits;
};

static void mark_bytes(struct sample *sample, const corelane_view *view, int axis, int64_t at) {
    int64_t count =
        axis < view->ndim ? view->shape[axis] : (int64_t)corelane_dtype_size(view->dtype);
    for (int64_t i = 0; i < count; i++)
        if (axis < view->ndim)
            mark_bytes(sample, view, axis + 1, at + i * view->strides[axis]);
        else
            sample->bytes[(at + i) / 64] |= UINT64_C(1) << (at + i) % 64;
}

/* Mostly a slice of a (?, 7, 10) tensor that may wrap round its rows; or else any strides. */
static void draw(uint64_t *random, struct sample *sample) {
    static const corelane_dtype dtypes[] = {CORELANE_UINT8, CORELANE_INT16, CORELANE_FLOAT32};
    corelane_view view = {.dtype = dtypes[random_below(random, 3)]};
    int64_t size = (int64_t)corelane_dtype_size(view.dtype), low, high;
    bool is_slice = random_below(random, 4) > 0;
    do {
        view.ndim = (int)random_below(random, is_slice ? 4 : 5);
        for (int i = 0; i < view.ndim; i++) {
            int64_t step = random_below(random, 4) ? 1 : random_below(random, 5) - 2;
            view.shape[i] = random_below(random, 40) ? 1 + random_below(random, 6) : 0;
            view.strides[i] = is_slice ? step * (int64_t[]){4, 40, 280}[i]
                                       : size * (random_below(random, 120) - 60);
        }
        view_span(&view, &low, &high);
    } while (high - low > BLOCK_BYTES / 2);
    int64_t offset = size * random_below(random, BLOCK_BYTES / 2 / size) - low;
    *sample = (struct sample){0};
    mark_bytes(sample, &view, 0, offset);
    footprint_of_view(&sample->member.footprint, &view, offset);
}

static bool has_byte(const struct sample *a, const struct sample *b, bool is_in_b) {
    for (size_t i = 0; i < COUNT_OF(a->bytes); i++)
        if (a->bytes[i] & (is_in_b ? b->bytes[i] : ~b->bytes[i]))
            return true;
    return false;
}

static void overlap_is_exact_and_covering_is_never_claimed_wrongly(void **state) {
    (void)state;
    static struct sample samples[700];
    uint64_t random = 1;
    int interleaved = 0, covered = 0;
    for (size_t i = 0; i < COUNT_OF(samples); i++)
        draw(&random, &samples[i]);
    for (const struct sample *a = samples; a < samples + COUNT_OF(samples); a++) {
        for (const struct sample *b = samples; b < samples + COUNT_OF(samples); b++) {
            const struct footprint *x = &a->member.footprint, *y = &b->member.footprint;
            bool overlaps = has_byte(a, b, true), covers = footprint_covers(x, y);
            require(footprints_overlap(x, y) == overlaps);
            require(!covers || !has_byte(b, a, false));
            interleaved +=
                !overlaps && y->start > x->start && y->start < x->start + footprint_span_bytes(x);
            covered += covers && overlaps && a != b;
        }
    }
    require(interleaved > 1000 && covered > 100);
}

static struct footprint tile(int64_t row, int64_t column, int64_t rows, int64_t columns) {
    struct footprint footprint;
    corelane_view view = {NULL, CORELANE_FLOAT64, 2, {rows, columns}, {8000000, 8}};
    footprint_of_view(&footprint, &view, row * 8000000 + column * 8);
    return footprint;
}

static void tiles_of_a_huge_matrix_are_told_apart(void **state) {
    (void)state;
    struct footprint left = tile(0, 0, 1000000, 500000), right = tile(0, 500000, 1000000, 500000);
    struct footprint inner = tile(7, 9, 999993, 499991), across = tile(999999, 499999, 1, 2);
    require(!footprints_overlap(&left, &right) && !footprints_overlap(&inner, &right));
    require(footprints_overlap(&across, &left) && footprints_overlap(&across, &right));
    require(footprint_covers(&left, &left) && footprint_covers(&left, &inner));
    require(!footprint_covers(&inner, &left) && !footprint_covers(&left, &across));
}

static void count_visit(struct set_member *member, void *unused) {
    (void)unused;
    ((struct sample *)member)->visits++;
}

static void remove_member(struct set_member *member, void *unused) {
    (void)unused;
    footprint_set_remove(member);
}

static void a_set_finds_each_overlapping_member_once(void **state) {
    (void)state;
    static struct sample samples[4000];
    struct footprint_set set = {0};
    uint64_t random = 2;
    for (size_t added = 0; added < COUNT_OF(samples); added++) {
        struct sample *sample = &samples[added],
                      *other = &samples[random_below(&random, added + 1)];
        draw(&random, sample);
        if (added % 8 == 0) {
            uint64_t least = random_below(&random, 2) ? 0 : other->member.number;
            footprint_set_find(&set, &sample->member.footprint, least, count_visit, NULL);
            for (struct sample *it = samples; it < sample; it++->visits = 0)
                require(it->visits == (it->member.set && it->member.number >= least &&
                                       has_byte(it, sample, true)));
        }
        sample->member.number = added / 2;
        if (sample->member.footprint.run_bytes > 0)
            footprint_set_add(&set, &sample->member);
        if (other->member.set && added % 3 == 0)
            footprint_set_remove(&other->member);
    }
    footprint_set_each(&set, remove_member, NULL);
    require(footprint_set_is_empty(&set));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(overlap_is_exact_and_covering_is_never_claimed_wrongly),
        cmocka_unit_test(tiles_of_a_huge_matrix_are_told_apart),
        cmocka_unit_test(a_set_finds_each_overlapping_member_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
