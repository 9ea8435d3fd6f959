#include <ctype.h>
#include <math.h>
#include <string.h>

#include "kernels/layout/axes.h"

enum { AXCODES, AS_CLOSEST_CANONICAL, IGNORE_SPACE };

static const corelane_arg_info params[] = {
    [AXCODES] = {"axcodes", CORELANE_ARG_TEXT, "null",
                 "Where each spatial axis should point, such as RAS: one letter each of L or R, P "
                 "or A, and I or S, in any order.",
                 NULL, CORELANE_ARG_BARE},
    [AS_CLOSEST_CANONICAL] = {"as_closest_canonical", CORELANE_ARG_BOOL, "false",
                              "Orient to RAS, whatever axcodes says."},
    [IGNORE_SPACE] = {"ignore_space", CORELANE_ARG_BOOL, "false",
                      "Read the affine as RAS, even that of a MetaTensor whose space is LPS."},
    {NULL},
};

/* A letter's place here is twice its world axis, plus 1 if it points the positive way. */
static const char LETTERS[] = "LRPAIS";

#define POLAR_MAX_ITERATIONS 100
#define SINGULAR_DETERMINANT 1e-12

static const char *wanted_codes(const corelane_step *step) {
    return step->args[AS_CLOSEST_CANONICAL]->flag ? "RAS" : step->args[AXCODES]->text;
}

static int letter_place(char letter) {
    const char *found = strchr(LETTERS, toupper((unsigned char)letter));
    return found ? (int)(found - LETTERS) : -1;
}

static corelane_status check(corelane_step *step, corelane_error *err) {
    if (!step->args[AXCODES]->is_set && !step->args[AS_CLOSEST_CANONICAL]->flag)
        return fail(err, CORELANE_INVALID, "give axcodes, such as RAS");
    const char *codes = wanted_codes(step);
    unsigned seen = 0;
    for (const char *at = codes; *at; at++) {
        int place = letter_place(*at);
        if (place < 0 || seen >> place / 2 & 1)
            return fail(err, CORELANE_INVALID,
                        "axcodes is '%s', but takes one letter each of L or R, P or A, and I or S",
                        excerpt(codes).text);
        seen |= 1u << place / 2;
    }
    return CORELANE_OK;
}

/* Replaces `m` by the rotation or reflection nearest to it, which takes the shear out. This is
 * Newton's iteration for the polar decomposition: the mean of m and its inverse transposed. */
static bool make_orthogonal(double m[3][3]) {
    for (int iteration = 0; iteration < POLAR_MAX_ITERATIONS; iteration++) {
        double cofactors[3][3], determinant = 0, change = 0;
        for (int i = 0; i < 3; i++)
            for (int j = 0; j < 3; j++)
                cofactors[i][j] = m[(i + 1) % 3][(j + 1) % 3] * m[(i + 2) % 3][(j + 2) % 3] -
                                  m[(i + 1) % 3][(j + 2) % 3] * m[(i + 2) % 3][(j + 1) % 3];
        for (int j = 0; j < 3; j++)
            determinant += m[0][j] * cofactors[0][j];
        if (!(fabs(determinant) > SINGULAR_DETERMINANT))
            return false;
        for (int i = 0; i < 3; i++)
            for (int j = 0; j < 3; j++) {
                double next = (m[i][j] + cofactors[i][j] / determinant) / 2;
                change = fmax(change, fabs(next - m[i][j]));
                m[i][j] = next;
            }
        if (change < 1e-14)
            break;
    }
    return true;
}

/* Gives each spatial axis the place in LETTERS of the way it points, as nibabel does: the axis that
 * lies closest to a world axis chooses first. */
static bool current_places(const corelane_view *view, int rank, int places[3]) {
    double m[3][3] = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}, closeness[3] = {0};
    for (int j = 0; j < rank; j++) {
        double length = 0;
        for (int i = 0; i < rank; i++)
            length = hypot(length, view->affine[i][j]);
        for (int i = 0; i < rank; i++)
            m[i][j] = view->affine[i][j] / length;
    }
    if (!make_orthogonal(m))
        return false;
    for (int j = 0; j < rank; j++)
        closeness[j] = fmax(fabs(m[0][j]), fmax(fabs(m[1][j]), fabs(m[2][j])));
    bool is_taken[3] = {false};
    for (int turn = 0; turn < rank; turn++) {
        int axis = 0, world = -1;
        for (int j = 1; j < rank; j++)
            axis = closeness[j] > closeness[axis] ? j : axis;
        for (int i = 0; i < rank; i++)
            if (!is_taken[i] && (world < 0 || fabs(m[i][axis]) > fabs(m[world][axis])))
                world = i;
        CHECK(world >= 0);
        places[axis] = 2 * world + (m[world][axis] >= 0);
        is_taken[world] = true;
        closeness[axis] = -1;
    }
    return true;
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    TRY(axes_require(in, 1, err));
    if (!in->has_affine)
        return fail(err, CORELANE_INVALID, "the input has no affine, so it has no orientation");
    int rank = (int)min_i64(in->ndim - 1, 3), places[3] = {0};
    const char *codes = wanted_codes(step);
    if (strlen(codes) < (size_t)rank)
        return fail(err, CORELANE_INVALID, "axcodes is '%s', but the input has %d spatial axes",
                    codes, rank);
    if (!current_places(in, rank, places))
        return fail(err, CORELANE_DATA, "the affine is singular, so its axes have no directions");
    bool is_lps = in->space == SPACE_LPS && !step->args[IGNORE_SPACE]->flag;
    for (int axis = 0; is_lps && axis < rank; axis++)
        places[axis] ^= places[axis] / 2 < 2; /* only the third world axis is as in RAS */

    corelane_map map;
    corelane_map_init(&map, sizeof map, step);
    for (int to = 0; to < rank; to++) {
        int wanted = letter_place(codes[to]), from = to;
        while (from < rank && places[from] / 2 != wanted / 2)
            from++;
        if (from == rank)
            return fail(err, CORELANE_INVALID,
                        "axcodes is '%s', but no axis of a %d-D input points along %c", codes, rank,
                        codes[to]);
        if (places[from] != wanted)
            corelane_map_flip(&map, 1 + from);
        corelane_map_swap(&map, 1 + to, 1 + from);
        places[from] = places[to];
    }
    return corelane_step_map(step, &map, err);
}

const corelane_operation op_orientation = {
    .size = sizeof(corelane_operation),
    .name = "orientation",
    .help = "Flips and reorders the spatial axes so that they point the given ways in the world. "
            "It needs an affine and never interpolates.",
    .kind = CORELANE_OP_SPATIAL,
    .flags = CORELANE_OPERATION_ANY_GRID,
    .params = params,
    .check = check,
    .plan = plan,
};
