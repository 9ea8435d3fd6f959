#include "worker/scratch.h"

#include "proto/os.h"
#include "proto/view.h"

/* The largest page size in use, so that the tail can be unmapped anywhere. */
#define GRAIN_BYTES ((size_t)64 << 10)
#define MAX_PIECE_BYTES ((size_t)1 << 50)

corelane_status scratch_resize(struct scratch *scratch, size_t bytes, corelane_error *err) {
    bytes = round_up(bytes > SCRATCH_FREE_BYTES ? bytes : SCRATCH_FREE_BYTES, GRAIN_BYTES);
    if (bytes == scratch->bytes)
        return CORELANE_OK;
    scratch_unpoison(scratch->base, scratch->bytes);
    char *base = os_private_resize(scratch->base, scratch->bytes, bytes);
    if (!base)
        return fail_errno(err, CORELANE_NO_MEMORY, "cannot map %s of scratch memory",
                          bytes_text(bytes).text);
    scratch->base = base;
    scratch->bytes = bytes;
    return CORELANE_OK;
}

void scratch_reset(struct scratch *scratch) {
    scratch->pieces = NULL;
    scratch->peak_bytes = 0;
}

void scratch_take(struct scratch *scratch, struct piece *piece, size_t bytes) {
    bytes = bytes < MAX_PIECE_BYTES ? bytes : MAX_PIECE_BYTES;
    struct piece **link = &scratch->pieces;
    size_t offset = 0;
    for (; *link && (*link)->offset < offset + bytes; link = &(*link)->next)
        offset = round_up((*link)->offset + (*link)->bytes, SCRATCH_ALIGNMENT);
    *piece = (struct piece){.offset = offset, .bytes = bytes, .next = *link};
    *link = piece;
    if (offset + bytes > scratch->peak_bytes)
        scratch->peak_bytes = offset + bytes;
}

void scratch_give(struct scratch *scratch, struct piece *piece) {
    struct piece **link = &scratch->pieces;
    while (*link != piece)
        link = &(*link)->next;
    *link = piece->next;
}
