#include "kernels/io/nrrd_names.h"
#include "kernels/io/units.h"
#include "kernels/io/volume_write.h"

static void add_vector(struct preamble *header, const double *vector, int count, double scale) {
    for (int i = 0; i < count; i++)
        text_add(header, "%s%s", i == 0 ? " (" : ",", number_text(vector[i] * scale).text);
    text_add(header, ")");
}

/* The channels are the slowest axis, as they are in NIfTI. */
static void add_geometry(struct file_writer *writer, const struct placement *placement) {
    struct preamble *header = &writer->preamble;
    int count = placement->axis_count;
    bool has_channels = writer->view.shape[0] > 1;
    double millimetres = writer->view.has_affine ? writer->header.millimetres : 0;
    const char *unit = millimetres > 0 ? unit_name(millimetres) ?: "mm" : NULL;
    double scale = unit ? millimetres / unit_millimetres(unit) : 1;
    text_add(header, "dimension: %d\n", count + has_channels);
    if (count == 3)
        text_add(header, "space: left-posterior-superior\nsizes:");
    else
        text_add(header, "space dimension: %d\nsizes:", count);
    volume_add_lengths(writer, placement);
    if (has_channels)
        text_add(header, " %" PRId64, writer->view.shape[0]);
    text_add(header, "\nspace directions:");
    for (int axis = 0; axis < count; axis++)
        add_vector(header, placement->steps[axis], count, scale);
    text_add(header, "%s\nkinds:", has_channels ? " none" : "");
    for (int axis = 0; axis < count; axis++)
        text_add(header, " domain");
    text_add(header, "%s\nspace origin:", has_channels ? " list" : "");
    add_vector(header, placement->origin, count, scale);
    for (int i = 0; unit && i < count; i++)
        text_add(header, "%s \"%s\"", i == 0 ? "\nspace units:" : "", unit);
    text_add(header, "\n");
}

static corelane_status plan(struct file_writer *writer, corelane_error *err) {
    struct placement placement;
    TRY(raw_plan_volume(writer, "NRRD", err));
    TRY(placement_of_view(&writer->view, &placement, err));
    struct preamble *header = &writer->preamble;
    text_add(header, "NRRD0004\ntype: %s\n", nrrd_type_name(writer->info.dtype));
    add_geometry(writer, &placement);
    text_add(header, "endian: little\nencoding: %s\n", writer->compresses ? "gzip" : "raw");
    bool is_detached = path_has_suffix(writer->path, ".nhdr");
    text_add(header, "%s", is_detached ? "data file: " : "\n");
    if (is_detached)
        TRY(volume_detach(writer, writer->compresses ? ".raw.gz" : ".raw", err));
    writer->packing = writer->compresses ? PACK_GZIP_ELEMENTS : PACK_NOTHING;
    raw_plan_write(writer);
    return CORELANE_OK;
}

const struct format_writer nrrd_writer = {plan, volume_begin, raw_write, raw_finish};
