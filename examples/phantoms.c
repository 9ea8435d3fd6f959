/* Makes CT-like scans of a torso in FOLDER/images, and their labels in FOLDER/labels.
 *
 * Like real scans, they differ in size, spacing and orientation. Label 1 is an organ and label 2 a
 * lesion inside it. */
#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

#include "example.h"

static const char usage[] = "FOLDER [COUNT [SIDE]]";

enum { AIR_HU = -1000, NOISE_HU = 15, FIELD_MM = 380 };

/* An ellipsoid in millimetres, towards the right, the front and the head. Later ones lie on top. */
struct part {
    double centre[3], radius[3];
    int16_t hounsfield;
    uint8_t label;
};

static const struct part torso[] = {
    {{0, 0, 0}, {160, 115, 900}, -90},     /* fat */
    {{0, 0, 0}, {145, 100, 900}, 35},      /* muscle */
    {{70, 5, 110}, {52, 68, 85}, -800},    /* right lung */
    {{-70, 5, 110}, {52, 68, 85}, -800},   /* left lung */
    {{0, -65, 0}, {20, 20, 900}, 700},     /* spine */
    {{50, 15, -30}, {70, 55, 50}, 110, 1}, /* organ */
    {{62, 25, -22}, {16, 14, 15}, 55, 2},  /* lesion */
};

static const struct part *part_at(const double point[3]) {
    for (size_t i = sizeof torso / sizeof *torso; i-- > 0;) {
        double distance = 0;
        for (int axis = 0; axis < 3; axis++) {
            double along = (point[axis] - torso[i].centre[axis]) / torso[i].radius[axis];
            distance += along * along;
        }
        if (distance < 1)
            return &torso[i];
    }
    return NULL;
}

static void paint(const corelane_view *image, uint8_t *label, int number) {
    int16_t *voxel = image->data;
    uint32_t noise = (uint32_t)number;
    double body_scale = 1 + 0.1 * sin(number);
    for (int64_t i = 0; i < corelane_view_count(image); i++) {
        int64_t row = i / image->shape[3];
        int64_t index[3] = {row / image->shape[2], row % image->shape[2], i % image->shape[3]};
        double point[3];
        for (int axis = 0; axis < 3; axis++)
            point[axis] =
                (image->affine[axis][axis] * (double)index[axis] + image->affine[axis][3]) /
                body_scale;
        const struct part *part = part_at(point);
        noise = noise * 1664525 + 1013904223;
        int speckle = (int)((noise >> 16) % (2 * NOISE_HU + 1)) - NOISE_HU;
        voxel[i] = (int16_t)((part ? part->hounsfield : AIR_HU) + speckle);
        label[i] = part ? part->label : 0;
    }
}

static void make_folder(const char *path) {
    if (mkdir(path, 0777) != 0 && errno != EEXIST) {
        fprintf(stderr, "error: %s: %s\n", path, strerror(errno));
        exit(1);
    }
}

static void save(corelane_pool *pool, corelane_tensor *tensor, const char *folder, const char *kind,
                 int number) {
    char path[4096];
    corelane_error err;
    snprintf(path, sizeof path, "%s/%s", folder, kind);
    make_folder(path);
    snprintf(path, sizeof path, "%s/%s/phantom_%d.nii.gz", folder, kind, number);
    check(corelane_tensor_save(pool, tensor, path, &err), &err);
    corelane_tensor_release(tensor);
}

static void make_phantom(corelane_pool *pool, const char *folder, int number, int64_t side) {
    int64_t shape[] = {1, side, side, side / 3 + 1 + side / 16 * (number % 4)};
    double affine[4][4] = {[3][3] = 1};
    for (int axis = 0; axis < 3; axis++) {
        double direction = axis < 2 && number % 2 == 0 ? -1 : 1; /* LPS and RAS in turn */
        affine[axis][axis] = direction * (axis < 2 ? FIELD_MM : 240) / (double)shape[axis + 1];
        affine[axis][3] = -affine[axis][axis] * (double)(shape[axis + 1] - 1) / 2;
    }
    corelane_tensor *image, *label;
    corelane_error err;
    check(corelane_tensor_create(pool, CORELANE_INT16, 4, shape, &image, &err), &err);
    check(corelane_tensor_create(pool, CORELANE_UINT8, 4, shape, &label, &err), &err);
    check(corelane_tensor_set_affine(image, &affine[0][0], &err), &err);
    check(corelane_tensor_set_affine(label, &affine[0][0], &err), &err);
    paint(corelane_tensor_view(image), corelane_tensor_data(label), number);
    save(pool, image, folder, "images", number);
    save(pool, label, folder, "labels", number);
}

int main(int argc, char **argv) {
    if (argc < 2 || argv[1][0] == '-') {
        fprintf(stderr, "usage: %s %s\n", argv[0], usage);
        return 2;
    }
    int count = count_argument(argc, argv, 2, 6, usage);
    int side = count_argument(argc, argv, 3, 256, usage);
    make_folder(argv[1]);

    corelane_pool_options options = {.size = sizeof options, .workers = 1};
    corelane_pool *pool;
    corelane_error err;
    check(corelane_pool_open(&options, &pool, &err), &err);
    for (int number = 0; number < count; number++)
        make_phantom(pool, argv[1], number, side);
    corelane_pool_close(pool);
    printf("%d phantoms in %s/images, and their labels in %s/labels\n", count, argv[1], argv[1]);
    return 0;
}
