#include "worker/scratch.h"

#include <sys/mman.h>

#include "proto/view.h"

#if defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(data, bytes) ((void)(data), (void)(bytes))
#define ASAN_UNPOISON_MEMORY_REGION(data, bytes) ((void)(data), (void)(bytes))
#endif

/* The largest page size in use, so that the tail can be unmapped anywhere. */
#define GRAIN_BYTES ((size_t)64 << 10)
#define MAX_PIECE_BYTES ((size_t)1 << 50)

static void unmap_from(struct scratch *scratch, size_t kept_bytes) {
    if (kept_bytes >= scratch->bytes)
        return;
    ASAN_UNPOISON_MEMORY_REGION(scratch->base + kept_bytes, scratch->bytes - kept_bytes);
    munmap(scratch->base + kept_bytes, scratch->bytes - kept_bytes);
    scratch->bytes = kept_bytes;
}

corelane_status scratch_resize(struct scratch *scratch, size_t bytes, corelane_error *err) {
    scratch_reset(scratch);
    bytes = round_up(bytes > SCRATCH_FREE_BYTES ? bytes : SCRATCH_FREE_BYTES, GRAIN_BYTES);
    unmap_from(scratch, bytes <= scratch->bytes ? bytes : 0);
    if (bytes == scratch->bytes)
        return CORELANE_OK;
    char *base = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (base == MAP_FAILED)
        return fail_errno(err, CORELANE_NO_MEMORY, "cannot map %s of scratch memory",
                          bytes_text(bytes).text);
    madvise(base, bytes, MADV_HUGEPAGE);
    ASAN_POISON_MEMORY_REGION(base, bytes);
    scratch->base = base;
    scratch->bytes = bytes;
    return CORELANE_OK;
}

void scratch_reset(struct scratch *scratch) {
    ASAN_POISON_MEMORY_REGION(
        scratch->base, scratch->peak_bytes < scratch->bytes ? scratch->peak_bytes : scratch->bytes);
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
    if (offset + bytes <= scratch->bytes) {
        piece->data = scratch->base + offset;
        ASAN_UNPOISON_MEMORY_REGION(piece->data, bytes);
    }
}

void scratch_give(struct scratch *scratch, struct piece *piece) {
    struct piece **link = &scratch->pieces;
    while (*link != piece)
        link = &(*link)->next;
    *link = piece->next;
    if (piece->data)
        ASAN_POISON_MEMORY_REGION(piece->data, piece->bytes);
}
