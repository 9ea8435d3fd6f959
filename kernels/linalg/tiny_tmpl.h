/* Products so small that they need kernels of their own. Part of dense_tmpl.h. The sums are those
 * of the tiles, term for term, so the bytes are the same. */
#pragma once

#define TINY_MAX_TERMS 4
#define HELD_MIN_TERMS 8 /* with fewer, the tiles are as fast */
#define HELD_MAX_TERMS (VEC_REGISTERS >= 32 ? 16 : 12)
#define TINY_FETCH_BYTES 1024

/* These kernels wait on memory, which gives one core a quarter more when it reads several places at
 * once. So they take items from four parts of a run in turn. */
SIMD_INLINE int64_t interleaved(int64_t turn, int64_t count) {
    uint64_t at = turn, part = count < 4 ? 0 : (count / 4 - 1) | 1; /* odd, to spread over sets */
    return (int64_t)(at < 4 * part ? at % 4 * part + at / 4 : at);
}

/* Each lane of c takes term t from the lanes of a and b that these name. */
struct tiny {
    vi32 from_a[TINY_MAX_TERMS], from_b[TINY_MAX_TERMS];
    int64_t items; /* in one vector */
};

/* The elements that `items` matrices span. */
SIMD_INLINE int64_t tiny_span(struct matrices x, int64_t items, int64_t elements) {
    return x.item == 0 ? elements : items * elements;
}

/* Whether each matrix, and the run of them unless it repeats one, has no gaps. */
static bool is_gapless(struct matrices x, int64_t rows, int64_t columns) {
    bool by_rows =
        (columns == 1 || x.column == REAL_BYTES) && (rows == 1 || x.row == columns * REAL_BYTES);
    bool by_columns = x.row == REAL_BYTES && x.column == rows * REAL_BYTES;
    return (by_rows || by_columns) && (x.item == 0 || x.item == rows * columns * REAL_BYTES);
}

static struct tiny tiny_arrange(const struct product *p) {
    struct tiny tiny = {.items = LANES / (p->m * p->n)};
    while (max_i64(tiny_span(p->a, tiny.items, p->m * p->k),
                   tiny_span(p->b, tiny.items, p->k * p->n)) > LANES)
        tiny.items--;
    for (int word = 0; word < tiny.items * p->m * p->n * WORDS; word++) {
        int lane = word / WORDS, item = lane / (int)(p->m * p->n);
        int i = lane / (int)p->n % (int)p->m, j = lane % (int)p->n;
        for (int t = 0; t < p->k; t++) {
            tiny.from_a[t][word] =
                (item * p->a.item + i * p->a.row + t * p->a.column) / 4 + word % WORDS;
            tiny.from_b[t][word] =
                (item * p->b.item + t * p->b.row + j * p->b.column) / 4 + word % WORDS;
        }
    }
    return tiny;
}

SIMD_INLINE vec tiny_sum(const struct tiny *tiny, vec a, vec b, int terms) {
    vec sum = {0};
    UNROLLED (int t = 0; t < terms; t++)
        sum = VEC(fma)((vec)vf32_permute((vf32)a, tiny->from_a[t]),
                       (vec)vf32_permute((vf32)b, tiny->from_b[t]), sum);
    return sum;
}

SIMD_INLINE void tiny_run(struct product p, struct tiny tiny, int terms, bool streams) {
    for (int64_t turn = 0, turns = (p.count - 1) / tiny.items + 1; turn < turns; turn++) {
        int64_t item = interleaved(turn, turns) * tiny.items;
        int64_t items = min_i64(tiny.items, p.count - item);
        char *c = p.c.data + item * p.c.item;
        fetch_to_l1(p.a.data, item * p.a.item + TINY_FETCH_BYTES);
        fetch_to_l1(p.b.data, item * p.b.item + TINY_FETCH_BYTES);
        vec a = VEC(load_first)(p.a.data + item * p.a.item, tiny_span(p.a, items, p.m * terms));
        vec b = VEC(load_first)(p.b.data + item * p.b.item, tiny_span(p.b, items, terms * p.n));
        vec sum = tiny_sum(&tiny, a, b, terms);
        if (streams && items == tiny.items) {
            vec_stream(c, (vf32)sum);
        } else {
            fetch_to_l1(c, TINY_FETCH_BYTES);
            VEC(store_first)(c, sum, items * p.m * p.n);
        }
    }
}

/* A float32 4x4 has one row in each quad, so it needs only shuffles within quads. */
SIMD_INLINE void multiply_4x4(struct product p, bool streams) {
    for (int64_t turn = 0; turn < p.count; turn++) {
        int64_t item = interleaved(turn, p.count);
        char *a = p.a.data + item * p.a.item, *b = p.b.data + item * p.b.item;
        char *c = p.c.data + item * p.c.item;
        fetch_to_l1(a, TINY_FETCH_BYTES);
        fetch_to_l1(b, TINY_FETCH_BYTES);
        vf32 b_rows[4];
        UNROLLED (int t = 0; t < 4; t++)
            b_rows[t] = vec_repeat_quad(b + 16 * t);
        UNROLLED (int at = 0; at < 64; at += VEC_BYTES) {
            vf32 columns[4], sum = {0};
            vf32_spread_quads(columns, vf32_load(a + at));
            UNROLLED (int t = 0; t < 4; t++)
                sum = vf32_fma(columns[t], b_rows[t], sum);
            if (streams)
                vec_stream(c + at, sum);
            else
                vf32_store(c + at, sum);
        }
    }
}

/* b stays in registers, one for each row, while the rows of a pass by. */
SIMD_INLINE void multiply_held(struct product p, bool streams, int terms) {
    int64_t items_ahead = (TINY_FETCH_BYTES - 1) / (p.m * terms * REAL_BYTES) + 1;
    int64_t a_ahead = p.count == 1 ? TINY_FETCH_BYTES : items_ahead * p.a.item;
    int64_t c_ahead = p.count == 1 ? TINY_FETCH_BYTES : items_ahead * p.c.item;
    int64_t b_step = p.b.item / p.m;
    for (int64_t turn = 0; turn < p.count; turn++) {
        int64_t item = interleaved(turn, p.count);
        char *a = p.a.data + item * p.a.item, *b = p.b.data + item * p.b.item;
        char *c = p.c.data + item * p.c.item;
        vec b_rows[HELD_MAX_TERMS];
        UNROLLED (int t = 0; t < terms; t++)
            b_rows[t] = VEC(load_first)(b + t * p.b.row, p.n);
        int64_t b_ahead = items_ahead * p.b.item;
        for (int64_t left = p.m; left > 0; left--, a += p.a.row, c += p.c.row, b_ahead += b_step) {
            fetch_to_l1(a, a_ahead);
            fetch_to_l1(b, b_ahead);
            vec sum = {0};
            UNROLLED (int t = 0; t < terms; t++)
                sum = VEC(fma)(VEC(splat)(real_at(a)[t]), b_rows[t], sum);
            if (streams) {
                vec_stream(c, (vf32)sum);
            } else {
                fetch_to_l1(c, c_ahead);
                VEC(store_first)(c, sum, p.n);
            }
        }
    }
}

/* Each row of a lone product is a product too, such as one point times a matrix. */
SIMD_INLINE struct product rows_as_items(struct product p) {
    if (p.count == 1) {
        p.count = p.m;
        p.m = 1;
        p.a.item = p.a.row;
        p.b.item = 0;
        p.c.item = p.c.row;
    }
    return p;
}

SIMD_INLINE bool is_4x4(struct matrices x) {
    return x.row == 16 && x.column == 4;
}

static bool try_4x4(const struct product *p) {
    if (REAL_BYTES != 4 || p->m != 4 || p->k != 4 || p->n != 4 || !is_4x4(p->a) || !is_4x4(p->b) ||
        !is_4x4(p->c))
        return false;
    multiply_4x4(*p, p->streams && is_on_lines((intptr_t)p->c.data | p->c.item));
    return true;
}

static bool try_whole_matrices(struct product p) {
    if (VEC_BYTES < 32 || p.k > TINY_MAX_TERMS || p.count < 16 ||
        max_i64(p.m * p.n, max_i64(p.m, p.n) * p.k) > LANES || !is_gapless(p.a, p.m, p.k) ||
        !is_gapless(p.b, p.k, p.n) || !is_gapless(p.c, p.m, p.n))
        return false;
    struct tiny tiny = tiny_arrange(&p);
    bool streams = p.streams && is_on_lines((intptr_t)p.c.data) && tiny.items * p.m * p.n == LANES;
    UNROLLED (int terms = 1; terms <= TINY_MAX_TERMS; terms++)
        if (p.k == terms)
            tiny_run(p, tiny, terms, streams);
    return true;
}

static bool try_held(const struct product *p) {
    if (p->k < HELD_MIN_TERMS || p->k > HELD_MAX_TERMS || p->n > LANES ||
        p->a.column != REAL_BYTES || p->b.column != REAL_BYTES)
        return false;
    bool streams = streams_rows(p);
    UNROLLED (int terms = HELD_MIN_TERMS; terms <= HELD_MAX_TERMS; terms++)
        if (p->k == terms)
            multiply_held(*p, streams, terms);
    return true;
}

static bool multiply_tiny(const struct product *p) {
    if (p->mode != PRODUCT_SETS || p->m == 0 || p->k == 0 || p->n == 0)
        return false;
    bool is_done = try_4x4(p) || try_squares(p) || try_whole_matrices(rows_as_items(*p)) ||
                   try_short_dots(rows_as_items(*p)) || try_held(p);
    if (is_done && p->streams)
        vec_stream_fence();
    return is_done;
}
