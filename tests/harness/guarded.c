/* Arrays between guard pages: making, filling and comparing them. */
#include "tests/harness/guarded.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "proto/view.h"
#include "tests/harness/harness.h"

#define MAX_ARRAYS 64
#define MARGIN_BYTES 256
#define FILL_BYTE 0xa5

/* Writable pages with a guard page on each side. They are kept for the next case. */
struct guarded_slot {
    uint8_t *pages;
    int64_t capacity, offset, bytes;
};

static struct guarded_slot slots[MAX_ARRAYS];
static int slots_used;
static enum placement placement;
static char case_name[256];

#define fail_case(format, ...)                                                                     \
    fail_test("%s, arrays %s: " format, case_name, placement_names[placement], __VA_ARGS__)
static const char *const placement_names[] = {"ending at a guard page", "starting at a guard page",
                                              "off a cache line"};

static void slot_grow(struct guarded_slot *slot, int64_t bytes) {
    int64_t page = sysconf(_SC_PAGESIZE);
    if (slot->pages)
        munmap(slot->pages - page, slot->capacity + 2 * page);
    slot->capacity = round_up(2 * bytes, page);
    uint8_t *whole =
        mmap(NULL, slot->capacity + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(whole != MAP_FAILED);
    slot->pages = whole + page;
    require(mprotect(slot->pages, slot->capacity, PROT_READ | PROT_WRITE) == 0);
}

static int64_t margin_before(const struct guarded_slot *slot) {
    return min_i64(slot->offset, MARGIN_BYTES);
}

static int64_t margin_after(const struct guarded_slot *slot) {
    return min_i64(slot->capacity - slot->offset - slot->bytes, MARGIN_BYTES);
}

static void *allocate(int64_t bytes, int64_t alignment) {
    require(slots_used < MAX_ARRAYS);
    struct guarded_slot *slot = &slots[slots_used++];
    if (slot->capacity < bytes + 2 * MARGIN_BYTES)
        slot_grow(slot, bytes + 2 * MARGIN_BYTES);
    slot->bytes = bytes;
    slot->offset = placement == PLACE_AT_START   ? 0
                   : placement == PLACE_OFF_LINE ? MARGIN_BYTES + alignment
                                                 : (slot->capacity - bytes) & -alignment;
    uint8_t *array = slot->pages + slot->offset;
    memset(array - margin_before(slot), FILL_BYTE,
           margin_before(slot) + bytes + margin_after(slot));
    return array;
}

void guarded_restart(enum placement next) {
    placement = next;
    slots_used = 0;
    case_name[0] = '\0';
}

void guarded_release(void) {
    uint8_t untouched[MARGIN_BYTES];
    memset(untouched, FILL_BYTE, sizeof untouched);
    for (int i = 0; i < slots_used; i++) {
        const struct guarded_slot *slot = &slots[i];
        const uint8_t *array = slot->pages + slot->offset;
        if (memcmp(array - margin_before(slot), untouched, margin_before(slot)) != 0)
            fail_case("something was written before array %d", i);
        if (memcmp(array + slot->bytes, untouched, margin_after(slot)) != 0)
            fail_case("something was written after array %d", i);
    }
    slots_used = 0;
}

const char *guarded_case_name(void) {
    return case_name;
}

void harness_case(const char *format, ...) {
    guarded_release();
    va_list args;
    va_start(args, format);
    vsnprintf(case_name, sizeof case_name, format, args);
    va_end(args);
}

void *harness_array(corelane_dtype dtype, int64_t count) {
    int64_t size = corelane_dtype_size(dtype);
    return allocate(count * size, size);
}

void *harness_copy(const void *array, corelane_dtype dtype, int64_t count) {
    return memcpy(harness_array(dtype, count), array, (size_t)count * corelane_dtype_size(dtype));
}

void *harness_scratch(size_t bytes) {
    return allocate(bytes, 64);
}

static double half_value(uint16_t bits) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size = exponent == 31  ? (fraction ? NAN : INFINITY)
                  : exponent == 0 ? ldexp(fraction, -24)
                                  : ldexp(fraction + 1024, exponent - 25);
    return bits >> 15 ? -size : size;
}

/* Rounds towards zero. */
static uint16_t half_bits(double value) {
    double size = fmin(fabs(value), 65504);
    int exponent = size < 0x1p-14 ? -14 : ilogb(size);
    return (value < 0) << 15 | (((exponent + 14) << 10) + (int)ldexp(size, 10 - exponent));
}

#define EACH_INTEGER(X)                                                                            \
    X(BOOL, uint8_t)                                                                               \
    X(INT8, int8_t)                                                                                \
    X(UINT8, uint8_t)                                                                              \
    X(INT16, int16_t)                                                                              \
    X(UINT16, uint16_t)                                                                            \
    X(INT32, int32_t)                                                                              \
    X(UINT32, uint32_t)                                                                            \
    X(INT64, int64_t)                                                                              \
    X(UINT64, uint64_t)

double harness_get(const void *array, corelane_dtype dtype, int64_t index) {
#define GET(name, type)                                                                            \
    if (dtype == CORELANE_##name)                                                                  \
        return ((const type *)array)[index];
    GET(FLOAT32, float)
    GET(FLOAT64, double)
    EACH_INTEGER(GET)
    return half_value(((const uint16_t *)array)[index]);
}

void harness_set(void *array, corelane_dtype dtype, int64_t index, double value) {
#define SET(name, type)                                                                            \
    if (dtype == CORELANE_##name)                                                                  \
        ((type *)array)[index] = (type)value;
    value = dtype_is_float(dtype) ? value : floor(value);
    SET(FLOAT32, float)
    SET(FLOAT64, double)
    EACH_INTEGER(SET)
    if (dtype == CORELANE_FLOAT16)
        ((uint16_t *)array)[index] = half_bits(value);
}

void *harness_random_array(corelane_dtype dtype, int64_t count, double low, double high) {
    void *array = harness_array(dtype, count);
    for (int64_t i = 0; i < count; i++)
        harness_set(array, dtype, i, random_between(harness_random(), low, high));
    return array;
}

void harness_add_specials(void *array, corelane_dtype dtype, int64_t count) {
    require(dtype == CORELANE_FLOAT32 || dtype == CORELANE_FLOAT64);
    double subnormal = dtype == CORELANE_FLOAT32 ? FLT_MIN / 4 : DBL_MIN / 4;
    const double specials[] = {NAN, INFINITY, -INFINITY, 0.0, -0.0, subnormal};
    for (int64_t i = 0; i < count; i++)
        if (random_below(harness_random(), 8) == 0)
            harness_set(array, dtype, i,
                        specials[random_below(harness_random(), COUNT_OF(specials))]);
}

/* A negative `absolute` accepts only the same bits. */
void harness_expect_near(const void *actual, const void *expected, corelane_dtype dtype,
                         int64_t count, double absolute, double relative) {
    size_t size = corelane_dtype_size(dtype);
    if (memcmp(actual, expected, count * size) == 0)
        return;
    for (int64_t i = 0; i < count; i++) {
        double got = harness_get(actual, dtype, i), wanted = harness_get(expected, dtype, i);
        if (isfinite(wanted) && fabs(got - wanted) <= absolute + relative * fabs(wanted))
            continue;
        if ((isnan(got) && isnan(wanted)) ||
            memcmp((const char *)actual + i * size, (const char *)expected + i * size, size) == 0)
            continue;
        fail_case("%s element %" PRId64 " of %" PRId64 " is %.17g, not %.17g",
                  corelane_dtype_name(dtype), i, count, got, wanted);
    }
}

void harness_expect_same(const void *actual, const void *expected, corelane_dtype dtype,
                         int64_t count) {
    harness_expect_near(actual, expected, dtype, count, -1, 0);
}
