/* Selects by radix. One histogram of 16 bits places each rank of an integer type that narrow. Other
 * types are read as float32, and a second histogram settles the low 16 bits. */
#include <math.h>
#include <string.h>

#include "kernels/intensity/flat.h"
#include "kernels/intensity/measure.h"
#include "kernels/threads.h"
#include "proto/view.h"

#define MAX_SHARES 32
#define SHARE_BINS ((int64_t)SCAN_PREFIXES * DIGIT_COUNT)
#define SHARE_LEAST_BLOCKS 128 /* fewer are counted sooner than a histogram is cleared */
#define SIGN_DIGIT 0x8000
#define INFINITY_DIGIT 0x7f80

/* How the order of digits follows from the order of values. */
enum order { ORDER_RISING, ORDER_FALLING, ORDER_SIGNED, ORDER_FLOAT };

struct selection {
    struct flat flat;
    bool is_whole;
    int prefix_count; /* 0 for the first histogram */
    uint32_t prefixes[SCAN_PREFIXES];
    int64_t share_count;
    int64_t *bins;
};

static int64_t most_shares(const corelane_threads *threads) {
    return min_i64(MAX_SHARES, corelane_threads_count(threads));
}

size_t percentiles_scratch_bytes(const corelane_threads *threads) {
    return (size_t)(most_shares(threads) * SHARE_BINS) * sizeof(int64_t);
}

static int64_t bins_in_use(const struct selection *job) {
    return max_i64(job->prefix_count, 1) * DIGIT_COUNT;
}

static void count_share(void *context, int64_t share, int thread) {
    (void)thread;
    const struct selection *job = context;
    const struct scan_kernels *scan = scan_kernels_for(isa_current());
    int64_t *bins = job->bins + share * SHARE_BINS, blocks = flat_block_count(&job->flat);
    memset(bins, 0, (size_t)bins_in_use(job) * sizeof *bins);
    struct block room;
    int64_t end = piece_start(blocks, job->share_count, share + 1);
    for (int64_t i = piece_start(blocks, job->share_count, share); i < end; i++) {
        const uint32_t *words =
            flat_read(&job->flat, i, job->is_whole ? CORELANE_INT32 : CORELANE_FLOAT32, &room);
        int64_t count = flat_block_length(&job->flat, i);
        if (job->prefix_count)
            scan->count_low_digits(words, count, job->prefixes, bins);
        else
            scan->count_digits(words, count, job->is_whole ? 0 : DIGIT_BITS, bins);
    }
}

/* Leaves the totals in the first share's bins. */
static void count_all(struct selection *job, corelane_threads *threads) {
    corelane_parallel(job->share_count > 1 ? threads : NULL, job->share_count, count_share, job);
    int64_t *totals = job->bins, count = bins_in_use(job);
    for (int64_t share = 1; share < job->share_count; share++)
        for (int64_t i = 0; i < count; i++)
            totals[i] += totals[share * SHARE_BINS + i];
}

static uint32_t digit_in_place(enum order order, uint32_t place) {
    if (order == ORDER_FALLING || (order == ORDER_FLOAT && place < SIGN_DIGIT))
        return DIGIT_COUNT - 1 - place;
    return order == ORDER_RISING ? place : place ^ SIGN_DIGIT;
}

/* The digit of the value that has `rank` others before it. Makes that its rank within the bin. */
static uint32_t find_digit(const int64_t *bins, enum order order, int64_t *rank) {
    enum { GROUP = 64 };
    uint32_t place = 0;
    /* The places of a group are adjacent bins in every order, so they sum quickly. */
    for (;; place += GROUP) {
        const int64_t *group = bins + (digit_in_place(order, place) & -(uint32_t)GROUP);
        int64_t sum = 0;
        for (int i = 0; i < GROUP; i++)
            sum += group[i];
        if (*rank < sum)
            break;
        *rank -= sum;
    }
    for (; *rank >= bins[digit_in_place(order, place)]; place++)
        *rank -= bins[digit_in_place(order, place)];
    return digit_in_place(order, place);
}

static void select_integers(const struct selection *job, int64_t *ranks, double *values) {
    bool is_signed = job->flat.dtype == CORELANE_INT8 || job->flat.dtype == CORELANE_INT16;
    for (int i = 0; i < SCAN_PREFIXES; i++) {
        uint32_t digit = find_digit(job->bins, is_signed ? ORDER_SIGNED : ORDER_RISING, &ranks[i]);
        values[i] = is_signed ? (double)(int16_t)digit : digit;
    }
}

static void select_floats(struct selection *job, corelane_threads *threads, int64_t *ranks,
                          double *values) {
    for (int digit = INFINITY_DIGIT + 1; digit < SIGN_DIGIT; digit++)
        if (job->bins[digit] || job->bins[SIGN_DIGIT + digit])
            return;
    int64_t places[SCAN_PREFIXES];
    for (int i = 0; i < SCAN_PREFIXES; i++) {
        uint32_t prefix = find_digit(job->bins, ORDER_FLOAT, &ranks[i]);
        places[i] = 0;
        while (places[i] < job->prefix_count && job->prefixes[places[i]] != prefix)
            places[i]++;
        if (places[i] == job->prefix_count)
            job->prefixes[job->prefix_count++] = prefix;
    }
    for (int i = job->prefix_count; i < SCAN_PREFIXES; i++)
        job->prefixes[i] = DIGIT_COUNT;
    count_all(job, threads);
    for (int i = 0; i < SCAN_PREFIXES; i++) {
        uint32_t prefix = job->prefixes[places[i]];
        enum order order = prefix & SIGN_DIGIT ? ORDER_FALLING : ORDER_RISING;
        uint32_t bits = prefix << DIGIT_BITS |
                        find_digit(job->bins + places[i] * DIGIT_COUNT, order, &ranks[i]);
        float value;
        memcpy(&value, &bits, sizeof value);
        values[i] = value;
    }
}

void measure_percentiles(const corelane_view *view, const double percents[2],
                         corelane_threads *threads, void *scratch, double results[2]) {
    results[0] = results[1] = NAN;
    struct selection job = {.bins = scratch, .is_whole = view->dtype <= CORELANE_UINT16};
    flat_init(&job.flat, view);
    if (job.flat.count == 0)
        return;
    job.share_count =
        min_i64(most_shares(threads), 1 + flat_block_count(&job.flat) / SHARE_LEAST_BLOCKS);
    count_all(&job, threads);

    int64_t ranks[SCAN_PREFIXES];
    double fractions[2], values[SCAN_PREFIXES] = {NAN, NAN, NAN, NAN};
    for (size_t i = 0; i < 2; i++) {
        double position = percents[i] / 100 * (double)(job.flat.count - 1);
        ranks[2 * i] = (int64_t)floor(position);
        ranks[2 * i + 1] = (int64_t)ceil(position);
        fractions[i] = position - floor(position);
    }
    if (job.is_whole)
        select_integers(&job, ranks, values);
    else
        select_floats(&job, threads, ranks, values);
    for (size_t i = 0; i < 2; i++) {
        double low = values[2 * i], high = values[2 * i + 1];
        results[i] = low == high ? low : low + (high - low) * fractions[i];
    }
}
