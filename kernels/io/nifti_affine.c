#include "kernels/io/nifti_affine.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "kernels/io/vector.h"

/* Cosines between axes below this are the rounding of a scanner's direction vectors. */
#define MAX_SKEW 1e-4
/* A header's two sizes for one voxel that differ by a larger share do not differ by rounding. */
#define MAX_SIZE_GAP 0.01
/* Unit axes that span less volume than this lie in one plane. */
#define MIN_VOLUME 1e-6
#define SPACE_ALIGNED 2

static bool is_space(int code) {
    return code >= 1 && code <= NIFTI_MAX_SPACE;
}

static double voxel_size(const struct nifti2_header *header, int axis) {
    double size = fabs(header->pixdim[axis + 1]);
    return size == 0 ? 1 : size;
}

static corelane_status read_qform(const struct nifti2_header *header, double affine[4][4],
                                  corelane_error *err) {
    const double *v = header->quatern;
    double length = v[0] * v[0] + v[1] * v[1] + v[2] * v[2];
    if (length > 1 + 1e-4)
        return fail(err, CORELANE_FORMAT, "the qform's quaternion is not a rotation");
    /* Near a half turn the square root would magnify the rounding of the stored parts. */
    double noise = 3 * (header->sizeof_hdr == NIFTI1_SIZE ? FLT_EPSILON : DBL_EPSILON);
    double w = 1 - length < noise ? 0 : sqrt(1 - length);
    double scale = 2 / (w * w + length);
    for (int i = 0; i < 3; i++) {
        int j = (i + 1) % 3, k = (i + 2) % 3;
        affine[i][i] = 1 - scale * (v[j] * v[j] + v[k] * v[k]);
        affine[i][j] = scale * (v[i] * v[j] - w * v[k]);
        affine[i][k] = scale * (v[i] * v[k] + w * v[j]);
        affine[i][3] = header->qoffset[i];
        for (int axis = 0; axis < 3; axis++)
            affine[i][axis] *= voxel_size(header, axis);
        if (header->pixdim[0] == -1)
            affine[i][2] = -affine[i][2];
    }
    return CORELANE_OK;
}

/* As nibabel has it: centred on the volume, with the first axis pointing left. */
static void read_voxel_sizes(const struct nifti2_header *header, double affine[4][4]) {
    for (int axis = 0; axis < 3; axis++) {
        bool exists = axis < header->dim[0];
        affine[axis][axis] = (exists ? voxel_size(header, axis) : 1) * (axis == 0 ? -1 : 1);
        affine[axis][3] = exists ? (double)(1 - header->dim[axis + 1]) / 2 * affine[axis][axis] : 0;
    }
}

static int spatial_axes(const struct nifti2_header *header) {
    return (int)min_i64(header->dim[0], 3);
}

static double determinant(const double m[4][4]) {
    double sum = 0;
    for (int i = 0; i < 3; i++)
        sum += m[0][i] *
               (m[1][(i + 1) % 3] * m[2][(i + 2) % 3] - m[1][(i + 2) % 3] * m[2][(i + 1) % 3]);
    return sum;
}

static bool is_finite(const double affine[4][4]) {
    for (int i = 0; i < 12; i++)
        if (!isfinite(affine[i / 4][i % 4]))
            return false;
    return true;
}

/* Whether the first `axes` columns point in as many directions. */
static bool has_full_rank(const double affine[4][4], int axes) {
    double cosines[4][4] = {{1}, {0, 1}, {0, 0, 1}};
    for (int i = 0; i < axes; i++) {
        for (int j = 0; j < axes; j++) {
            double product = 0;
            for (int k = 0; k < 3; k++)
                product += affine[k][i] * affine[k][j];
            cosines[i][j] = product / column_length(affine, i) / column_length(affine, j);
        }
    }
    return determinant(cosines) > MIN_VOLUME * MIN_VOLUME;
}

/* Programs differ in which of the header's three accounts of the geometry they believe. */
static void warn_of_contradictions(const struct nifti2_header *header, const double sform[4][4],
                                   const char *path, struct warnings *warnings) {
    bool sizes_differ = false;
    for (int axis = 0; axis < spatial_axes(header); axis++) {
        double stated = fabs(header->pixdim[axis + 1]);
        sizes_differ |=
            stated > 0 && fabs(column_length(sform, axis) - stated) > MAX_SIZE_GAP * stated;
    }
    if (sizes_differ)
        warnings_add(warnings, path,
                     "the sform has voxels of %g x %g x %g, but the voxel sizes (pixdim) say %g x "
                     "%g x %g; the sform is used",
                     column_length(sform, 0), column_length(sform, 1), column_length(sform, 2),
                     voxel_size(header, 0), voxel_size(header, 1), voxel_size(header, 2));
    double qform[4][4];
    if (spatial_axes(header) == 3 && is_space(header->qform_code) &&
        read_qform(header, qform, NULL) == CORELANE_OK &&
        determinant(qform) * determinant(sform) < 0)
        warnings_add(warnings, path,
                     "the sform and the qform are mirror images, so left and right are in doubt; "
                     "the sform is used");
}

corelane_status nifti_get_affine(const struct nifti2_header *header, corelane_view *view,
                                 const char *path, struct warnings *warnings, corelane_error *err) {
    memcpy(view->affine, header->srow, sizeof header->srow);
    memcpy(view->affine[3], (double[]){0, 0, 0, 1}, sizeof view->affine[3]);
    view->has_affine = true;
    bool has_qform = is_space(header->qform_code);
    if (is_space(header->sform_code)) {
        if (is_finite(view->affine) && has_full_rank(view->affine, spatial_axes(header))) {
            view->space = header->sform_code;
            warn_of_contradictions(header, view->affine, path, warnings);
            return CORELANE_OK;
        }
        warnings_add(warnings, path, "the sform is set but %s, so %s",
                     is_finite(view->affine) ? "singular" : "not finite",
                     has_qform ? "the qform is used" : "only the voxel sizes are used");
    }
    memset(view->affine, 0, sizeof header->srow);
    view->space = has_qform ? header->qform_code : 0;
    if (has_qform)
        TRY(read_qform(header, view->affine, err));
    else
        read_voxel_sizes(header, view->affine);
    if (!is_finite(view->affine))
        return fail(err, CORELANE_FORMAT, "the header's affine is not finite");
    return CORELANE_OK;
}

bool nifti_has_one_geometry(const struct nifti2_header *header, const corelane_view *view) {
    const double(*affine)[4] = view->affine;
    double qform[4][4];
    bool has_qform = is_space(header->qform_code);
    if (!is_space(view->space) || (has_qform && read_qform(header, qform, NULL) != CORELANE_OK))
        return false;
    for (int axis = 0; axis < 3; axis++) {
        int next = (axis + 1) % 3;
        double size = column_length(affine, axis), product = 0;
        for (int i = 0; i < 3; i++)
            product += affine[i][axis] * affine[i][next];
        if (fabs(product) > MAX_SKEW * size * column_length(affine, next) ||
            fabs(size - header->pixdim[axis + 1]) > MAX_SKEW * size)
            return false;
        for (int i = 0; has_qform && i < 4; i++)
            if (fabs(qform[axis][i] - affine[axis][i]) > 10 * MAX_SKEW * size)
                return false;
    }
    return true;
}

/* The vector part of a rotation's unit quaternion, with the scalar part not negative. */
static void rotation_quaternion(double r[3][3], double vector[3]) {
    /* products[i][j] is 4 q[i] q[j], with the scalar part last. Any row gives q; the one with the
     * largest diagonal does so most precisely. */
    double products[4][4];
    products[3][3] = 1 + r[0][0] + r[1][1] + r[2][2];
    int best = 3;
    for (int i = 0; i < 3; i++) {
        int j = (i + 1) % 3, k = (i + 2) % 3;
        products[i][i] = 1 + r[i][i] - r[j][j] - r[k][k];
        products[i][j] = products[j][i] = r[i][j] + r[j][i];
        products[i][3] = products[3][i] = r[k][j] - r[j][k];
        if (products[i][i] > products[best][best])
            best = i;
    }
    const double *q = products[best];
    double length = sqrt(q[0] * q[0] + q[1] * q[1] + q[2] * q[2] + q[3] * q[3]);
    for (int i = 0; i < 3; i++)
        vector[i] = q[i] / (q[3] < 0 ? -length : length);
}

/* Returns false if the affine is not a rotation of scaled axes. */
static bool write_qform(struct nifti2_header *header, const double affine[4][4]) {
    double r[3][3];
    for (int i = 0; i < 9; i++)
        r[i / 3][i % 3] = affine[i / 3][i % 3] / header->pixdim[i % 3 + 1];
    for (int i = 0; i < 3; i++) {
        int j = (i + 1) % 3;
        if (!(fabs(r[0][i] * r[0][j] + r[1][i] * r[1][j] + r[2][i] * r[2][j]) <= MAX_SKEW))
            return false;
    }
    if (determinant(affine) == 0)
        return false;
    header->pixdim[0] = determinant(affine) < 0 ? -1 : 1;
    for (int i = 0; i < 3; i++) {
        r[i][2] *= header->pixdim[0];
        header->qoffset[i] = affine[i][3];
    }
    rotation_quaternion(r, header->quatern);
    return true;
}

void nifti_set_affine(struct nifti2_header *header, const corelane_view *view) {
    static const double identity[4][4] = {{1}, {0, 1}, {0, 0, 1}, {0, 0, 0, 1}};
    double ras[4][4];
    memcpy(ras, view->has_affine ? view->affine : identity, sizeof ras);
    for (int i = 0; view->has_affine && view->space == SPACE_LPS && i < 8; i++)
        ras[i / 4][i % 4] = 0 - ras[i / 4][i % 4];
    const double(*affine)[4] = (const double(*)[4])ras;
    memcpy(header->srow, affine, sizeof header->srow);
    for (int i = 0; i < 8; i++)
        header->pixdim[i] = 1;
    for (int axis = 0; axis < 3; axis++) {
        double size = column_length(affine, axis);
        header->pixdim[axis + 1] = size > 0 ? size : 1;
    }
    header->sform_code = view->has_affine && is_space(view->space) ? view->space : SPACE_ALIGNED;
    header->qform_code = write_qform(header, affine) ? header->sform_code : 0;
}
