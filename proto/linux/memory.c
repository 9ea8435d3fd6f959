/* Shared and private memory, and the two mappings that tell of forks. */
#include <fcntl.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include "proto/common/common.h"
#include "proto/os.h"

int os_shared_create(uint64_t bytes) {
    int descriptor = memfd_create("corelane", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (descriptor >= 0 &&
        (ftruncate(descriptor, (off_t)bytes) != 0 ||
         fcntl(descriptor, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0))
        close_and_forget(&descriptor);
    return descriptor;
}

void *os_shared_map(int descriptor, uint64_t offset, uint64_t bytes) {
    void *base = map_pages(descriptor, offset, bytes, MAP_SHARED);
    /* A core dump would otherwise touch, and so allocate, every page. */
    if (base)
        madvise(base, bytes, MADV_DONTDUMP);
    return base;
}

void os_shared_discard(int descriptor, uint64_t offset, uint64_t bytes) {
    fallocate(descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset, (off_t)bytes);
}

void os_shared_discard_mapped(void *address, uint64_t bytes) {
    madvise(address, bytes, MADV_REMOVE);
}

void *os_private_resize(void *base, size_t old_bytes, size_t bytes) {
    if (base) {
        base = mremap(base, old_bytes, bytes, MREMAP_MAYMOVE);
        return base == MAP_FAILED ? NULL : base;
    }
    base = map_pages(-1, 0, bytes, MAP_PRIVATE | MAP_ANONYMOUS);
    if (base)
        madvise(base, bytes, MADV_HUGEPAGE);
    return base;
}

bool *os_unforked_flag_create(void) {
    bool *page = map_pages(-1, 0, 1, MAP_PRIVATE | MAP_ANONYMOUS);
    if (page)
        *page = madvise(page, 1, MADV_WIPEONFORK) == 0;
    return page;
}

void os_unforked_flag_destroy(bool *flag) {
    if (flag)
        munmap(flag, 1);
}

/* The child inherits a writable mapping of an empty memfd. The kernel refuses to seal a memfd
 * against writes while such a mapping exists in any process. */
struct os_fork_witness os_fork_witness_open(void) {
    struct os_fork_witness witness = {
        memfd_create("corelane-fork", MFD_CLOEXEC | MFD_ALLOW_SEALING)};
    witness.mapping = map_pages(witness.descriptor, 0, 1, MAP_SHARED);
    if (!witness.mapping)
        os_fork_witness_close(&witness);
    return witness;
}

void os_fork_witness_arm(struct os_fork_witness *witness) {
    if (witness->mapping)
        munmap(witness->mapping, 1);
    witness->mapping = NULL;
}

bool os_fork_witness_is_gone(const struct os_fork_witness *witness) {
    return witness->descriptor >= 0 && fcntl(witness->descriptor, F_ADD_SEALS, F_SEAL_WRITE) == 0;
}

void os_fork_witness_close(struct os_fork_witness *witness) {
    close_and_forget(&witness->descriptor);
}

#define MUCH_HEAP_BYTES (16 << 20)

void os_heap_keep(int bytes) {
#ifdef M_MMAP_MAX
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, bytes);
#else
    (void)bytes;
#endif
}

void os_heap_drop_outgrown(uintptr_t *end, int kept_bytes) {
#ifdef M_MMAP_MAX
    uintptr_t now = (uintptr_t)sbrk(0);
    if (*end > 0 && now > *end + MUCH_HEAP_BYTES)
        malloc_trim((size_t)kept_bytes);
    *end = now;
#else
    (void)end, (void)kept_bytes;
#endif
}
