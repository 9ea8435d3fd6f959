#include "kernels/io/nifti.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* Cosines between axes below this are the rounding of a scanner's direction vectors. */
#define MAX_SKEW 1e-4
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

corelane_status nifti_get_affine(const struct nifti2_header *header, corelane_view *view,
                                 corelane_error *err) {
    memset(view->affine, 0, sizeof view->affine);
    view->affine[3][3] = 1;
    view->has_affine = true;
    if (is_space(header->sform_code)) {
        view->space = header->sform_code;
        memcpy(view->affine, header->srow, sizeof header->srow);
    } else if (is_space(header->qform_code)) {
        view->space = header->qform_code;
        TRY(read_qform(header, view->affine, err));
    } else {
        view->space = 0;
        read_voxel_sizes(header, view->affine);
    }
    for (int i = 0; i < 12; i++)
        if (!isfinite(view->affine[i / 4][i % 4]))
            return fail(err, CORELANE_FORMAT, "the header's affine is not finite");
    return CORELANE_OK;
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
    double determinant = 0;
    for (int i = 0; i < 3; i++) {
        int j = (i + 1) % 3, k = (i + 2) % 3;
        if (!(fabs(r[0][i] * r[0][j] + r[1][i] * r[1][j] + r[2][i] * r[2][j]) <= MAX_SKEW))
            return false;
        determinant += r[0][i] * (r[1][j] * r[2][k] - r[1][k] * r[2][j]);
    }
    if (determinant == 0)
        return false;
    header->pixdim[0] = determinant < 0 ? -1 : 1;
    for (int i = 0; i < 3; i++) {
        r[i][2] *= header->pixdim[0];
        header->qoffset[i] = affine[i][3];
    }
    rotation_quaternion(r, header->quatern);
    return true;
}

void nifti_set_affine(struct nifti2_header *header, const corelane_view *view) {
    static const double identity[4][4] = {{1}, {0, 1}, {0, 0, 1}, {0, 0, 0, 1}};
    const double(*affine)[4] = view->has_affine ? view->affine : identity;
    memcpy(header->srow, affine, sizeof header->srow);
    for (int i = 0; i < 8; i++)
        header->pixdim[i] = 1;
    for (int axis = 0; axis < 3; axis++) {
        double size = hypot(hypot(affine[0][axis], affine[1][axis]), affine[2][axis]);
        header->pixdim[axis + 1] = size > 0 ? size : 1;
    }
    header->sform_code = view->has_affine && is_space(view->space) ? view->space : SPACE_ALIGNED;
    header->qform_code = write_qform(header, affine) ? header->sform_code : 0;
}
