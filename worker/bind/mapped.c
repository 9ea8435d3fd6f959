#include "worker/bind/mapped.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* An npy file of version 1 starts with this, and then the length of the rest of its header. */
#define NPY_MAGIC "\x93NUMPY\x01"
#define NPY_PREFIX_BYTES 10

static corelane_status map_whole(int file, const char *path, struct span *mapping,
                                 corelane_error *err) {
    struct stat info;
    if (fstat(file, &info) != 0 || info.st_size < NPY_PREFIX_BYTES)
        return fail(err, CORELANE_FORMAT, "%s: the cached file is damaged", path);
    void *base = mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_SHARED, file, 0);
    if (base == MAP_FAILED)
        return fail_errno(err, CORELANE_IO, "cannot map %s", path);
    *mapping = (struct span){base, (size_t)info.st_size};
    return CORELANE_OK;
}

corelane_status mapped_open(const char *path, corelane_view *view, struct span *mapping,
                            corelane_error *err) {
    int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file < 0)
        return fail_errno(err, CORELANE_IO, "cannot open %s", path);
    corelane_status status = map_whole(file, path, mapping, err);
    close(file);
    TRY(status);
    const uint8_t *bytes = (const uint8_t *)mapping->data;
    size_t header_bytes = NPY_PREFIX_BYTES + bytes[8] + ((size_t)bytes[9] << 8);
    if (memcmp(bytes, NPY_MAGIC, sizeof NPY_MAGIC) != 0 || header_bytes % sizeof(uint64_t) != 0 ||
        header_bytes + (size_t)view_bytes(view) != mapping->size)
        return fail(err, CORELANE_FORMAT, "%s: the cached file is damaged", path);
    view->data = (void *)(bytes + header_bytes);
    return CORELANE_OK;
}

void mapped_close(struct span mapping) {
    if (mapping.data)
        munmap((void *)mapping.data, mapping.size);
}
