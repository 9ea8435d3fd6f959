/* The rounds are a cast to float64, the move, and a map that sets the type and the affine. */
#include <string.h>

#include "kernels/pointwise/pass.h"
#include "kernels/pointwise/stage.h"
#include "kernels/spatial/move.h"
#include "kernels/spatial/regrid.h"

enum { REFER_KEY, AFFINE, INVERT_AFFINE, LPS_TO_RAS, DTYPE };

static const corelane_arg_info params[] = {
    [REFER_KEY] = {"refer_key", CORELANE_ARG_KEY, "null",
                   "The image whose affine is used, or a key that holds a matrix like `affine`.",
                   NULL, CORELANE_ARG_BARE | CORELANE_ARG_PER_KEY},
    [AFFINE] = {"affine", CORELANE_ARG_NESTED, "null",
                "The affine where there is no refer_key: 3 rows of 3, or 4 of 4. Default: the "
                "points' own."},
    [INVERT_AFFINE] = {"invert_affine", CORELANE_ARG_BOOL, "true",
                       "Go from the world to indices, rather than from indices to the world."},
    [LPS_TO_RAS] =
        {"affine_lps_to_ras", CORELANE_ARG_BOOL, "false",
         "Negate the affine's first two rows, for points whose world is the other of LPS and RAS."},
    [DTYPE] = {"dtype", CORELANE_ARG_DTYPE, "\"float64\"",
               "The result's type, or `input` for the input's.", NULL, CORELANE_ARG_MAY_BE_INPUT},
    {NULL},
};

struct points_state {
    corelane_dtype dtype; /* as it was read before the cast */
    bool has_read_matrix;
    double matrix[4 * 4];
};

static corelane_status check(corelane_step *step, corelane_error *err) {
    const corelane_arg *rows = step->args[AFFINE];
    if (!rows->is_set && !step->args[REFER_KEY]->is_set && step->args[INVERT_AFFINE]->flag)
        return fail(err, CORELANE_INVALID, "invert_affine needs refer_key or affine");
    bool is_square = rows->is_list && (rows->count == 3 || rows->count == 4);
    for (size_t i = 0; is_square && i < rows->count; i++)
        is_square = rows->items[i]->count == rows->count;
    return is_square || !rows->is_set
               ? CORELANE_OK
               : fail(err, CORELANE_INVALID, "affine must be a square of 3 or 4 rows");
}

/* ---- The affine ---- */

static bool is_matrix(const corelane_view *view) {
    return view->ndim == 2 && view->shape[0] == view->shape[1] && view->shape[0] >= 3 &&
           view->shape[0] <= 4;
}

static corelane_status read_matrix(const corelane_work *block, void *matrix, corelane_error *err) {
    corelane_view out;
    TRY(corelane_view_init(&out, matrix, CORELANE_FLOAT64, 2, block->inputs[0]->shape, err));
    pass_copy(block->inputs[0], &out, NULL);
    return CORELANE_OK;
}

static corelane_status keep_matrix(corelane_step *step, const void *matrix, corelane_error *err) {
    (void)err;
    struct points_state *state = step->state;
    memcpy(state->matrix, matrix, sizeof state->matrix);
    state->has_read_matrix = true;
    return CORELANE_OK;
}

static struct matrix own_affine(const corelane_view *view) {
    return view->has_affine ? matrix_of_view(view) : matrix_identity();
}

static corelane_status find_affine(const corelane_step *step, struct matrix *affine,
                                   corelane_error *err) {
    const corelane_arg *key = step->args[REFER_KEY], *rows = step->args[AFFINE];
    const struct points_state *state = step->state;
    if (key->is_set && !is_matrix(key->tensor) && !key->tensor->has_affine)
        return regrid_check_input(key->tensor, excerpt(key->text).text, err);
    if (key->is_set ? !is_matrix(key->tensor) : !rows->is_set) {
        *affine = own_affine(key->is_set ? key->tensor : step->inputs[0]);
        return CORELANE_OK;
    }
    *affine = matrix_identity();
    int64_t length = key->is_set ? key->tensor->shape[0] : (int64_t)rows->count;
    for (int64_t i = 0; i < length - 1 && (!key->is_set || state->has_read_matrix); i++) {
        const double *row = key->is_set ? state->matrix + i * length : rows->items[i]->numbers;
        memcpy(affine->at[i], row, (size_t)(length - 1) * sizeof *row);
        affine->at[i][3] = row[length - 1];
    }
    return CORELANE_OK;
}

static struct matrix in_other_world(const corelane_step *step, struct matrix affine) {
    struct matrix turn = matrix_identity();
    turn.at[0][0] = turn.at[1][1] = step->args[LPS_TO_RAS]->flag ? -1 : 1;
    return matrix_product(turn, affine);
}

/* Gives the matrix that moves the points, and the one that their affine follows. */
static corelane_status find_move(const corelane_step *step, struct matrix *forward,
                                 struct matrix *back, corelane_error *err) {
    TRY(find_affine(step, back, err));
    *forward = in_other_world(step, *back);
    bool is_regular = true;
    if (step->args[INVERT_AFFINE]->flag) {
        is_regular = matrix_invert(*forward, back);
        *forward = matrix_product(*back, own_affine(step->inputs[0]));
    }
    if (!is_regular || !matrix_invert(*forward, back))
        return fail(err, CORELANE_INVALID, "the affine is singular or not finite");
    *back = in_other_world(step, *back);
    return CORELANE_OK;
}

/* ---- The plan ---- */

static corelane_status plan_start(corelane_step *step, corelane_error *err) {
    const corelane_view *in = step->inputs[0], *refer = step->args[REFER_KEY]->tensor;
    struct points_state *state = step->state;
    if (in->ndim < 2 || in->shape[in->ndim - 1] < 2 || in->shape[in->ndim - 1] > 3)
        return fail(err, CORELANE_INVALID,
                    "points have shape (..., N, 2 or 3), but the input has shape %s",
                    shape_text(in->ndim, in->shape).text);
    if (refer && is_matrix(refer) && !state->has_read_matrix && !step->is_estimate) {
        corelane_survey survey = {sizeof survey,
                                  {refer},
                                  .flags = CORELANE_SURVEY_ONE_BLOCK,
                                  .total_bytes = sizeof state->matrix,
                                  .partial = read_matrix,
                                  .finish = keep_matrix};
        return corelane_step_survey(step, &survey, err);
    }
    state->dtype = (corelane_dtype)step->args[DTYPE]->integer;
    step->continues = true;
    return stage_plan_cast(step, CORELANE_FLOAT64, err);
}

static corelane_status plan(corelane_step *step, corelane_error *err) {
    const corelane_view *in = step->inputs[0];
    if (step->round == 0)
        return plan_start(step, err);
    struct move *move = corelane_step_memory(step, sizeof *move);
    struct matrix back;
    if (!move)
        return fail_memory(err);
    TRY(find_move(step, &move->forward, &back, err));
    if (step->round == 1) {
        move->axes = (int)in->shape[in->ndim - 1];
        corelane_stencil stencil = move_stencil(move, in);
        step->continues = true;
        return corelane_step_stencil(step, &stencil, err);
    }
    corelane_map map;
    corelane_map_init(&map, sizeof map, step);
    map.dtype = ((const struct points_state *)step->state)->dtype;
    map.has_affine = true;
    struct matrix affine = matrix_product(own_affine(in), back);
    memcpy(map.affine, affine.at, sizeof affine.at);
    map.affine[3][3] = 1;
    return corelane_step_map(step, &map, err);
}

const corelane_operation op_apply_transform_to_points = {
    .size = sizeof(corelane_operation),
    .name = "apply_transform_to_points",
    .help =
        "Takes the points in `keys` from the world to an image's indices, or back. They keep an "
        "affine of their own, so a second step takes them from one image's indices to another's.",
    .kind = CORELANE_OP_INTENSITY,
    .flags = CORELANE_OPERATION_SURVEYS,
    .params = params,
    .check = check,
    .plan = plan,
    .state_bytes = sizeof(struct points_state),
};
