/* What a NIfTI header says beyond its voxels and their affine, and how long each part stays true.
 */
#pragma once

#include "kernels/io/nifti.h"
#include "kernels/io/reader.h"
#include "kernels/io/writer.h"

/* Gives a reader whose tensor is described its unit and its facts. The header's extensions, if it
 * has any, end no later than `extensions_end`. */
corelane_status nifti_read_facts(struct reader *reader, const struct nifti2_header *header,
                                 int64_t extensions_end, corelane_error *err);

/* Sets the unit of length. If NIfTI does not have this one, scales the affine to one that it has.
 */
void nifti_choose_unit(double millimetres, struct nifti2_header *header, corelane_view *view);

/* Adds the facts that are sound to a header that is otherwise complete, and sets the extensions. */
void nifti_write_facts(const struct header *facts, int64_t channels, struct nifti2_header *header,
                       struct preamble *preamble);

/* For the readers of other formats: the channels are volumes that lie this far apart in time. */
corelane_status nifti_add_time_step(struct reader *reader, double step_s, corelane_error *err);
