/* A box is made in pieces. Each draws the part of the lattice that it reads, and then makes each of
 * its planes as a resampler would: it mixes the lattice's planes, filters the few rows of that, and
 * mixes those. */
#include "kernels/spatial/field.h"

#include <math.h>
#include <string.h>

#include "kernels/pointwise/rows.h"

/* A normal value lies further out than this many deviations once in 4e11 draws. */
#define MOST_DEVIATIONS 7

/* Along Z, Y and X. */
static const int64_t piece_lengths[SPATIAL_MAX_AXES] = {16, 32, 256};

corelane_status field_new(corelane_step *step, const corelane_map *map, struct field **field,
                          corelane_error *err) {
    if (!(*field = corelane_step_memory(step, sizeof **field)))
        return fail_memory(err);
    (*field)->axes = map->ndim - 1;
    for (int axis = 1; axis < map->ndim; axis++) {
        if (map->shape[axis] > FIELD_MAX_LENGTH)
            return fail(err, CORELANE_INVALID,
                        "the output has shape %s, but the limit for a bent axis is %d",
                        shape_text(map->ndim, map->shape).text, FIELD_MAX_LENGTH);
        (*field)->shape[axis - 1] = map->shape[axis];
    }
    return CORELANE_OK;
}

corelane_status field_add_shifts(corelane_step *step, struct field *field, corelane_error *err) {
    for (int axis = 0; axis < field->axes; axis++)
        if (!(field->shifts[axis] =
                  corelane_step_memory(step, (size_t)field->shape[axis] * sizeof(float))))
            return fail_memory(err);
    return CORELANE_OK;
}

void field_scale_noise(struct field *field, double factor) {
    struct taps *taps = &field->taps[0];
    for (int64_t j = 0; j < taps->length; j++)
        for (int32_t t = 0; t < taps->count[j]; t++)
            taps->weights[j * taps->stride + t] *= (float)factor;
}

static bool has_noise(const struct field *field) {
    return field->taps[0].length > 0;
}

/* ---- Making a box ---- */

/* Where the parts of one call's scratch lie. */
struct field_room {
    int32_t *firsts[SPATIAL_MAX_AXES];
    float *noise, *plane, *rows;
    void *blocks;
};

/* It serves the axes in any order. */
static size_t carve_room(const struct field *field, char *memory, struct field_room *room) {
    size_t used = 0;
    int32_t width = 0;
    const int64_t *spans = field->spans, size = sizeof(float);
    for (int axis = 0; axis < field->axes; axis++)
        width = field->taps[axis].stride > width ? field->taps[axis].stride : width;
    for (int place = Z; place <= X; place++)
        room->firsts[place] = carve(memory, &used, piece_lengths[place] * size);
    room->noise = carve(memory, &used, spans[Z] * spans[Y] * spans[X] * size);
    room->plane = carve(memory, &used, spans[Y] * spans[X] * size);
    room->rows = carve(memory, &used, spans[Y] * piece_lengths[X] * size);
    room->blocks = carve(memory, &used, (int64_t)row_table_bytes(piece_lengths[X], width));
    return used;
}

/* One piece of a box, along Z, Y and X. */
struct field_piece {
    const struct field *field;
    struct field_room room;
    int axes[SPATIAL_MAX_AXES]; /* spatial; -1 for none */
    int64_t strides[SPATIAL_MAX_AXES];
    struct interval indices[SPATIAL_MAX_AXES];
    /* Its part of each table, which counts the lattice from where the piece begins to read it. */
    struct taps taps[SPATIAL_MAX_AXES];
    int64_t first_draw, draw_steps[SPATIAL_MAX_AXES], lattice_count;
    struct row_table table;
};

static void take_taps(struct field_piece *piece, int place) {
    static int32_t zero = 0, one = 1;
    static float whole = 1;
    struct taps *taps = &piece->taps[place];
    int axis = piece->axes[place];
    if (axis < 0) {
        *taps = (struct taps){1, 1, 1, 1, 0, 1, &zero, &one, &whole};
        return;
    }
    const struct taps *all = &piece->field->taps[axis];
    int64_t begin = piece->indices[place].begin;
    *taps = *all;
    taps->length = piece->indices[place].end - begin;
    taps->first = piece->room.firsts[place];
    taps->count += begin;
    taps->weights += begin * taps->stride;
    taps->low = taps->high = 0;
    for (int64_t j = 0; j < taps->length; j++) {
        taps->first[j] = all->first[begin + j] - all->first[begin];
        taps->high = (int32_t)max_i64(taps->high, taps->first[j] + taps->count[j]);
    }
    piece->first_draw += all->first[begin] * piece->draw_steps[place];
}

static void draw_lattice(const struct field_piece *piece, int component) {
    const struct math_kernels *math = math_kernels_for(isa_current());
    float *row = piece->room.noise;
    int64_t length = piece->taps[X].high;
    for (int64_t z = 0; z < piece->taps[Z].high; z++)
        for (int64_t y = 0; y < piece->taps[Y].high; y++, row += length)
            (piece->field->is_uniform ? math->uniform : math->normal)(
                piece->field->key,
                piece->first_draw + component * piece->lattice_count + z * piece->draw_steps[Z] +
                    y * piece->draw_steps[Y],
                piece->draw_steps[X], row, length);
}

static void spread_noise(const struct field_piece *piece, char *out) {
    const struct taps *taps = piece->taps;
    const struct mix_kernels *across = mix_kernels_for(isa_current());
    int64_t plane_floats = (int64_t)taps[Y].high * taps[X].high, size = sizeof(float);
    const struct rows filtered = {(const char *)piece->room.plane, (char *)piece->room.rows,
                                  taps[X].high * size, piece_lengths[X] * size, taps[Y].high};
    struct mix planes = mix_of_rows(
        CORELANE_FLOAT32,
        &(struct rows){(char *)piece->room.noise, .in_stride = plane_floats * size}, plane_floats);
    struct mix rows = mix_of_rows(
        CORELANE_FLOAT32,
        &(struct rows){filtered.out, .in_stride = filtered.out_stride, .count = taps[Y].length},
        taps[X].length);
    planes.taps = &taps[Z];
    rows.taps = &taps[Y];
    for (int64_t z = 0; z < taps[Z].length; z++) {
        planes.begin = z;
        planes.end = z + 1;
        across->mix(&planes, (char *)piece->room.plane, 0);
        filter_kernels_for(isa_current())->filter(&piece->table, &filtered);
        across->mix(&rows, out + z * piece->strides[Z], piece->strides[Y]);
    }
}

static void add_shifts(const struct field_piece *piece, int component, char *out) {
    const struct math_kernels *math = math_kernels_for(isa_current());
    const struct interval *indices = piece->indices;
    const float *shifts = piece->field->shifts[component];
    int64_t length = indices[X].end - indices[X].begin;
    for (int64_t z = indices[Z].begin; z < indices[Z].end; z++, out += piece->strides[Z]) {
        char *row = out;
        for (int64_t y = indices[Y].begin; y < indices[Y].end; y++, row += piece->strides[Y]) {
            if (!has_noise(piece->field))
                memset(row, 0, (size_t)length * sizeof(float));
            if (component == piece->axes[X])
                math->f32[STAGE_ADD](NULL, row, shifts + indices[X].begin, row, length);
            else
                math->f32[STAGE_SHIFT](&(double){shifts[component == piece->axes[Y] ? y : z]}, row,
                                       row, row, length);
        }
    }
}

static void make_piece(struct field_piece *piece, const corelane_view *out) {
    const struct field *field = piece->field;
    if (has_noise(field)) {
        piece->first_draw = 0;
        for (int place = Z; place <= X; place++)
            take_taps(piece, place);
        piece->table = (struct row_table){&piece->taps[X], .blocks = piece->room.blocks};
        filter_kernels_for(isa_current())->prepare_filter(&piece->table);
    }
    for (int component = 0; component < field->axes; component++) {
        char *to = (char *)out->data + component * out->strides[0];
        if (has_noise(field)) {
            draw_lattice(piece, component);
            spread_noise(piece, to);
        }
        if (field->shifts[0])
            add_shifts(piece, component, to);
    }
}

static void displace(const void *context, const corelane_box *box, const corelane_view *out,
                     void *scratch) {
    const struct field *field = context;
    struct field_piece piece = {field, .axes = {-1, -1, -1}, .lattice_count = 1};
    carve_room(field, scratch, &piece.room);
    int order[CORELANE_MAX_DIMS] = {0};
    int64_t lengths[CORELANE_MAX_DIMS] = {field->axes};
    for (int axis = field->axes; axis >= 1; axis--) {
        int place = X;
        for (int other = 1; other <= field->axes; other++)
            place -= out->strides[other] < out->strides[axis];
        piece.axes[place] = axis - 1;
        piece.strides[place] = out->strides[axis];
        piece.draw_steps[place] = piece.lattice_count;
        piece.lattice_count *= field->taps[axis - 1].high;
        lengths[axis] = piece_lengths[place];
        order[field->axes - X + place] = axis;
    }
    struct box_grid grid;
    for (box_grid_start(&grid, box, out->ndim, order, lengths); box_grid_next(&grid);) {
        corelane_view part = *out;
        view_narrow(&part, box, &grid.cell);
        for (int place = Z; place <= X; place++)
            piece.indices[place] = box_interval(&grid.cell, piece.axes[place]);
        make_piece(&piece, &part);
    }
}

/* ---- Bounds ---- */

/* The most of the lattice that `length` adjacent outputs read. */
static int64_t widest_span(const struct taps *taps, int64_t length) {
    int64_t span = 1;
    for (int64_t j = 0; j < taps->length; j++)
        span = max_i64(span,
                       taps->first[j] + taps->count[j] - taps->first[max_i64(j - length + 1, 0)]);
    return span;
}

/* What a table multiplies the noise's deviation by, at most. */
static double largest_gain(const struct taps *taps) {
    double largest = 0;
    for (int64_t j = 0; j < taps->length; j++) {
        double sum = 0;
        for (const float *w = taps->weights + j * taps->stride, *end = w + taps->count[j]; w < end;
             w++)
            sum += (double)*w * *w;
        largest = fmax(largest, sum);
    }
    return sqrt(largest);
}

void field_bend(struct field *field, corelane_map *map) {
    double noise = MOST_DEVIATIONS;
    for (int axis = 0; axis < field->axes; axis++) {
        noise *= largest_gain(&field->taps[axis]);
        for (int place = Z; place <= X; place++) {
            bool has_axis = X - place < field->axes;
            int64_t span = has_axis ? widest_span(&field->taps[axis], piece_lengths[place]) : 1;
            field->spans[place] = max_i64(field->spans[place], span);
        }
    }
    for (int axis = 0; axis < field->axes; axis++) {
        double shift = 0;
        for (int64_t j = 0; field->shifts[axis] && j < field->shape[axis]; j++)
            shift = fmax(shift, fabsf(field->shifts[axis][j]));
        map->max_displacements[axis + 1] = noise + shift;
    }
    map->displace = displace;
    map->context = field;
    map->scratch_bytes = carve_room(field, NULL, &(struct field_room){0});
    map->cost_ns = has_noise(field) ? 1.5 : 0.5;
}
