/* The conveniences of glibc that our sources use, for macOS. Meson puts this header before every C
 * source there. It includes the system's declarations first, so that the macros rename only our
 * uses. Whatever the kernel must do belongs in os.h. */
#pragma once

#include <crt_externs.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <xlocale.h>

#define environ (*_NSGetEnviron())
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec

static inline void *glibc_mempcpy(void *to, const void *from, size_t bytes) {
    return (char *)memcpy(to, from, bytes) + bytes;
}
#define mempcpy glibc_mempcpy

static inline void *glibc_memrchr(const void *start, int byte, size_t bytes) {
    for (const unsigned char *at = start; bytes > 0; bytes--)
        if (at[bytes - 1] == (unsigned char)byte)
            return (void *)(at + bytes - 1);
    return NULL;
}
#define memrchr glibc_memrchr

static inline void *glibc_reallocarray(void *array, size_t count, size_t item_bytes) {
    size_t bytes;
    if (!__builtin_mul_overflow(count, item_bytes, &bytes))
        return realloc(array, bytes);
    errno = ENOMEM;
    return NULL;
}
#define reallocarray glibc_reallocarray

static inline char *glibc_secure_getenv(const char *name) {
    return issetugid() ? NULL : getenv(name);
}
#define secure_getenv glibc_secure_getenv

static inline char *glibc_basename(const char *path) {
    const char *slash = strrchr(path, '/');
    return (char *)(slash ? slash + 1 : path);
}
#define basename glibc_basename

static inline char *glibc_strerror_r(int number, char *buffer, size_t bytes) {
    strerror_r(number, buffer, bytes);
    return buffer;
}
#define strerror_r glibc_strerror_r

/* A thread would get a stack of 512 KiB, where kernels are tested with 8 MiB. */
static inline int glibc_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                                       void *(*run)(void *), void *argument) {
    pthread_attr_t roomy;
    pthread_attr_init(&roomy);
    pthread_attr_setstacksize(&roomy, 8 << 20);
    int error = pthread_create(thread, attributes ? attributes : &roomy, run, argument);
    pthread_attr_destroy(&roomy);
    return error;
}
#define pthread_create glibc_pthread_create
