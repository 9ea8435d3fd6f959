#include <stdio.h>
#include <string.h>

#include "kernels/io/metaimage_names.h"
#include "kernels/io/volume_write.h"

/* ITK cannot read attached data without its size. So the header keeps room for it. */
#define SIZE_KEY "\nCompressedDataSize = "
#define SIZE_DIGITS 15

/* ITK takes every length for millimetres. */
static void add_geometry(struct file_writer *writer, const struct placement *placement) {
    struct preamble *header = &writer->preamble;
    int count = placement->axis_count;
    double scale =
        writer->view.has_affine && writer->header.millimetres > 0 ? writer->header.millimetres : 1;
    text_add(header, "\nTransformMatrix =");
    for (int axis = 0; axis < count; axis++)
        for (int i = 0; i < count; i++)
            text_add(header, " %s",
                     number_text(placement->steps[axis][i] / placement_step_length(placement, axis))
                         .text);
    text_add(header, "\nOffset =");
    for (int i = 0; i < count; i++)
        text_add(header, " %s", number_text(placement->origin[i] * scale).text);
    text_add(header, "\nElementSpacing =");
    for (int axis = 0; axis < count; axis++)
        text_add(header, " %s", number_text(placement_step_length(placement, axis) * scale).text);
    text_add(header, "\nDimSize =");
    volume_add_lengths(writer, placement);
}

static corelane_status plan(struct file_writer *writer, corelane_error *err) {
    const corelane_view *view = &writer->view;
    struct placement placement;
    TRY(raw_plan_volume(writer, "MetaImage", err));
    TRY(placement_of_view(view, &placement, err));
    struct preamble *header = &writer->preamble;
    text_add(header,
             "ObjectType = Image\nNDims = %d\nBinaryData = True\nBinaryDataByteOrderMSB = False\n"
             "CompressedData = %s",
             placement.axis_count, writer->compresses ? "True" : "False");
    if (writer->compresses)
        text_add(header, SIZE_KEY "%*s", SIZE_DIGITS, "");
    add_geometry(writer, &placement);
    if (view->shape[0] > 1) {
        text_add(header, "\nElementNumberOfChannels = %" PRId64, view->shape[0]);
        for (int i = 0; i < view->ndim; i++)
            writer->info.order[i] = view->ndim - 1 - i;
    }
    text_add(header,
             "\nElementType = %s\nElementDataFile = ", metaimage_type_name(writer->info.dtype));
    if (path_has_suffix(writer->path, ".mhd"))
        TRY(volume_detach(writer, writer->compresses ? ".zraw" : ".raw", err));
    else
        text_add(header, "LOCAL\n");
    writer->packing = writer->compresses ? PACK_ZLIB_ELEMENTS : PACK_NOTHING;
    raw_plan_write(writer);
    return CORELANE_OK;
}

static corelane_status finish(struct file_writer *writer, corelane_threads *threads,
                              corelane_error *err) {
    TRY(raw_finish(writer, threads, err));
    if (!writer->compresses)
        return CORELANE_OK;
    const char *header = (const char *)writer->preamble.header;
    char digits[SIZE_DIGITS + 1];
    int length =
        snprintf(digits, sizeof digits, "%" PRId64,
                 writer->data_suffix ? writer->data.size_bytes
                                     : writer->output.size_bytes - (int64_t)strlen(header));
    return output_write_at(&writer->output, strstr(header, SIZE_KEY) + strlen(SIZE_KEY) - header,
                           digits, (size_t)length, err);
}

const struct format_writer metaimage_writer = {plan, volume_begin, raw_write, finish};
