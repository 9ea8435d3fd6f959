/* The geometry in a NIfTI header: its sform, its qform and its voxel sizes. */
#pragma once

#include "kernels/io/nifti.h"
#include "proto/warnings.h"

/* Sets the view's affine and space from the first that is set and sound of the sform, the qform and
 * the voxel sizes. Warns, naming `path`, where the header contradicts itself. */
corelane_status nifti_get_affine(const struct nifti2_header *header, corelane_view *view,
                                 const char *path, struct warnings *warnings, corelane_error *err);

/* Whether the header's forms and voxel sizes all agree with the view's affine, which has no shear.
 */
bool nifti_has_one_geometry(const struct nifti2_header *header, const corelane_view *view);

/* Sets both forms and the voxel sizes. A sheared affine has no qform. */
void nifti_set_affine(struct nifti2_header *header, const corelane_view *view);
