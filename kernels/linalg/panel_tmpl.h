/* LU of a tall panel that is one cache line wide. Part of dense_tmpl.h.
 *
 * The panel is transposed so that vectors run down its columns. Rows are not exchanged there, which
 * would take scalar stores: each carries the place that it would have, and drops out of the
 * arithmetic once it has been a pivot. */
#pragma once

#define LEAF_COLUMNS (DENSE_LEAF_BYTES / REAL_BYTES)

/* LANES rows. A lane with no row has place -1. */
struct leaf_block {
    vec columns[LEAF_COLUMNS], places;
};

struct leaf_work {
    struct leaf_block *blocks, *end;
    int32_t *row_at; /* for each place */
};

/* The greatest or least lane, in every lane. */
SIMD_INLINE vec across_lanes(vec v, bool is_greatest) {
    vi32 words = {0};
    UNROLLED (int w = 0; w < F32_LANES; w++)
        words[w] = w;
    UNROLLED (int distance = F32_LANES / 2; distance >= REAL_BYTES / 4; distance /= 2) {
        vec other = (vec)vf32_permute((vf32)v, words ^ distance);
        v = is_greatest ? VEC(max)(v, other) : VEC(min)(v, other);
    }
    return v;
}

/* The place of the first row from place j whose element in column j is as large as any lane of
 * `largest`. If they are all NaN it is j. */
SIMD_INLINE int64_t leaf_find_pivot(struct leaf_work leaf, int64_t j, vec largest) {
    vec none = VEC(splat)(INFINITY), first = none;
    largest = across_lanes(largest, true);
    for (const struct leaf_block *block = leaf.blocks; block < leaf.end; block++) {
        vec places = VEC(select)(block->places >= (real)j, block->places, none);
        first = VEC(min)(first, VEC(select)(magnitude(block->columns[j]) == largest, places, none));
    }
    real place = across_lanes(first, false)[0];
    return place < INFINITY ? (int64_t)place : j;
}

/* Makes the row at `place` the pivot of column j. Returns, by lane, the largest magnitude among the
 * rows that are left in the next column. */
SIMD_INLINE vec leaf_eliminate(struct leaf_work leaf, int64_t j, int64_t place) {
    uint32_t row = leaf.row_at[place];
    leaf.row_at[place] = leaf.row_at[j];
    /* The loop below leaves these as they are, since the factor for their row is 0. */
    const real *top = (const real *)leaf.blocks[row / LANES].columns + row % LANES;
    vec divisor = VEC(splat)(top[j * LANES] == 0 ? 1 : top[j * LANES]), largest = {0};
    vec here = VEC(splat)((real)j), there = VEC(splat)((real)place);
    for (struct leaf_block *block = leaf.blocks; block < leaf.end; block++) {
        vec places = VEC(select)(block->places == here, there, block->places);
        places = block->places = VEC(select)(block->places == there, here, places);
        vec_int is_left = places > here;
        vec factor = (vec)((vec_int)(block->columns[j] / divisor) & is_left);
        block->columns[j] = VEC(select)(is_left, factor, block->columns[j]);
        if (j + 1 == LEAF_COLUMNS)
            continue;
        vec next = VEC(fma)(-factor, VEC(splat)(top[(j + 1) * LANES]), block->columns[j + 1]);
        block->columns[j + 1] = next;
        largest = VEC(max)((vec)((vec_int)magnitude(next) & is_left), largest);
        UNROLLED (int c = LEAF_COLUMNS - 1; c > 1; c--) {
            if (c <= j + 1)
                break;
            block->columns[c] = VEC(fma)(-factor, VEC(splat)(top[c * LANES]), block->columns[c]);
        }
    }
    return largest;
}

SIMD_INLINE void leaf_lines(char *lines[LANES], struct matrices a, int64_t first, int64_t rows,
                            char *spare) {
    UNROLLED (int l = 0; l < LANES; l++)
        lines[l] = first + l < rows ? a.data + (first + l) * a.row : spare;
}

static void factor_leaf(const struct leaf *given, void *scratch) {
    struct matrices a = given->a;
    int64_t rows = given->rows, columns = given->columns;
    struct leaf_work leaf = {.blocks = scratch};
    leaf.end = leaf.blocks + (rows + LANES - 1) / LANES;
    leaf.row_at = (int32_t *)leaf.end;
    for (int32_t i = 0; i < rows; i++)
        leaf.row_at[i] = i;
    char *lines[LANES];
    real spare[LEAF_COLUMNS] = {0};
    vec largest = {0};
    for (int64_t i = 0; i < rows; i += LANES) {
        vec places = __builtin_convertvector(lane_numbers(), vec) + (real)i;
        struct leaf_block *block = &leaf.blocks[i / LANES];
        leaf_lines(lines, a, i, rows, (char *)spare);
        UNROLLED (int c = 0; c < LEAF_COLUMNS; c += QUAD)
            if (c < columns)
                VEC(load_transposed)(block->columns + c, lines, c * REAL_BYTES);
            else
                memset(block->columns + c, 0, QUAD * sizeof(vec));
        block->places = VEC(select)(places < (real)rows, places, VEC(splat)(-1));
        largest = VEC(max)(magnitude(block->columns[0]), largest);
    }
    for (int64_t j = 0; j < columns; j++) {
        for (int64_t at = 0; at < given->upcoming_bytes; at += LINE_BYTES)
            fetch_to_l2(given->upcoming, j * given->upcoming_bytes + at);
        int64_t place = leaf_find_pivot(leaf, j, largest);
        given->pivots[j] = (int32_t)place;
        largest = leaf_eliminate(leaf, j, place);
    }
    for (int64_t i = 0; i < rows; i += LANES) {
        leaf_lines(lines, a, i, rows, (char *)spare);
        for (int64_t c = 0; c < columns; c += QUAD)
            VEC(store_transposed)(lines, c * REAL_BYTES, leaf.blocks[i / LANES].columns + c);
    }
}
