/* The first page's ImageDescription: how the pages make channels, slices and frames, and how large
 * a voxel is. ImageJ, OME and tifffile each have their own kind. */
#pragma once

#include "proto/view.h"

#define TIFF_MAX_PAGES (1 << 20)

/* What we add to either kind, since neither has a place for it. */
#define KEY_VOLUME "corelane_axes=3"
#define KEY_AFFINE "corelane_affine="

enum stack_axis { STACK_Z, STACK_C, STACK_T, STACK_AXES };

/* What the directories say. */
struct page_facts {
    int64_t width, height, samples;
    int64_t count, directory_count; /* the first leaves out thumbnails and pyramid levels */
    double resolution[2];           /* across and down, in pixels for each unit; 0 if not stated */
};

struct tiff_description {
    enum { DESCRIBED_BY_NONE, DESCRIBED_BY_SHAPE, DESCRIBED_BY_IMAGEJ, DESCRIBED_BY_OME } kind;
    int64_t lengths[STACK_AXES];       /* in pages, so C does not count a page's samples */
    enum stack_axis order[STACK_AXES]; /* of the pages, fastest first */
    /* Optional; the caller frees it. The directory of each plane in that order. */
    int32_t *directories;
    double spacing[3]; /* X, Y and Z; 0 if not stated */
    double millimetres;
    char unknown_unit[16];
};

/* The number of planes, or more than TIFF_MAX_PAGES. */
int64_t description_planes(const struct tiff_description *description);

/* The millimetres in the unit; or 0, and then the description keeps a name that is not for pixels.
 */
double description_unit(struct tiff_description *description, const char *name);

/* Gives the affine of X, Y and Z: that which we wrote, unless another program has changed the voxel
 * size since, or else the voxel size alone. False if the description has no voxel size. */
bool description_find_affine(const char *text, const struct tiff_description *description,
                             double affine[4][4]);
