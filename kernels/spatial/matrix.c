#include "kernels/spatial/matrix.h"

#include <math.h>
#include <string.h>

struct matrix matrix_product(struct matrix second, struct matrix first) {
    struct matrix out = {0};
    for (int i = 0; i < 3; i++) {
        for (int j = 0; j < 4; j++)
            for (int k = 0; k < 3; k++)
                out.at[i][j] += second.at[i][k] * first.at[k][j];
        out.at[i][3] += second.at[i][3];
    }
    return out;
}

bool matrix_invert(struct matrix map, struct matrix *inverse) {
    double cofactors[3][3], determinant = 0, size = 0;
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 3; j++)
            cofactors[i][j] = map.at[(i + 1) % 3][(j + 1) % 3] * map.at[(i + 2) % 3][(j + 2) % 3] -
                              map.at[(i + 1) % 3][(j + 2) % 3] * map.at[(i + 2) % 3][(j + 1) % 3];
    for (int j = 0; j < 3; j++) {
        determinant += map.at[0][j] * cofactors[0][j];
        size += fabs(map.at[0][j] * cofactors[0][j]);
    }
    if (!isfinite(size) || fabs(determinant) <= 1e-14 * size)
        return false;
    for (int i = 0; i < 3; i++) {
        inverse->at[i][3] = 0;
        for (int j = 0; j < 3; j++) {
            inverse->at[i][j] = cofactors[j][i] / determinant;
            inverse->at[i][3] -= inverse->at[i][j] * map.at[j][3];
        }
    }
    return true;
}

struct matrix matrix_of_view(const corelane_view *view) {
    struct matrix map;
    memcpy(map.at, view->affine, sizeof map.at);
    return map;
}

void matrix_to_view(struct matrix map, corelane_view *view) {
    memcpy(view->affine, map.at, sizeof map.at);
}

struct matrix matrix_project(struct matrix a, struct matrix b, int axes) {
    struct matrix out = matrix_identity();
    for (int i = 0; i < axes; i++)
        for (int j = 0; j < 4; j++)
            if (j < axes || j == 3)
                out.at[i][j] =
                    a.at[0][i] * b.at[0][j] + a.at[1][i] * b.at[1][j] + a.at[2][i] * b.at[2][j];
    return out;
}

struct matrix matrix_scaled(struct matrix map, double factor) {
    for (int i = 0; i < 12; i++)
        map.at[i / 4][i % 4] *= factor;
    return map;
}
