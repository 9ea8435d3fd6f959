/* Types shared by programs (corelane.h) and plug-ins (corelane_plugin.h). Include one of those. */
#ifndef CORELANE_TYPES_H
#define CORELANE_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define CORELANE_API __attribute__((visibility("default")))

#define CORELANE_MAX_DIMS 8
#define CORELANE_MESSAGE_BYTES 1024

/* Values never change. Later releases may add more: treat an unknown one as a failure. */
typedef enum corelane_status {
    CORELANE_OK = 0,
    CORELANE_INVALID = 1,   /* a wrong argument, parameter, shape, type or pipeline */
    CORELANE_IO = 2,        /* a file could not be opened, read or written */
    CORELANE_FORMAT = 3,    /* a file is damaged, or in a format that is not supported */
    CORELANE_DATA = 4,      /* the values have no result: a singular matrix, no foreground */
    CORELANE_NO_MEMORY = 5, /* the memory budget or the system has no room */
    CORELANE_AGAIN = 6,     /* a wait ran out of time; the work goes on */
    CORELANE_BUSY = 7,      /* the queue is full and the caller asked not to block */
    CORELANE_EMPTY = 8,     /* there is nothing left to wait for */
    CORELANE_CANCELLED = 9, /* the job was cancelled, or its pool closed first */
    CORELANE_TIMEOUT = 10,  /* the job ran past its time limit on every attempt */
    CORELANE_CRASHED = 11,  /* the job's worker died on every attempt */
    CORELANE_CLOSED = 12,   /* the pool is closed, lost its coordinator, or is a parent's */
    CORELANE_SYSTEM = 13    /* the system refused a process, thread or descriptor */
} corelane_status;

/* Owned by the caller, optional in every call, and written only on failure. */
typedef struct corelane_error {
    corelane_status status;
    char message[CORELANE_MESSAGE_BYTES];
} corelane_error;

typedef enum corelane_dtype {
    CORELANE_BOOL = 1,
    CORELANE_INT8 = 2,
    CORELANE_UINT8 = 3,
    CORELANE_INT16 = 4,
    CORELANE_UINT16 = 5,
    CORELANE_INT32 = 6,
    CORELANE_UINT32 = 7,
    CORELANE_INT64 = 8,
    CORELANE_UINT64 = 9,
    CORELANE_FLOAT16 = 10, /* storage only: arithmetic on it is done in float32 */
    CORELANE_FLOAT32 = 11,
    CORELANE_FLOAT64 = 12
} corelane_dtype;

/* Describes strided memory and owns none of it. For spatial steps, axis 0 holds the channels. */
typedef struct corelane_view {
    void *data; /* the element at index (0, ..., 0), aligned to the element's size */
    corelane_dtype dtype;
    int32_t ndim;
    int64_t shape[CORELANE_MAX_DIMS];
    int64_t strides[CORELANE_MAX_DIMS]; /* in bytes; may be negative or zero */
    bool is_label;                      /* holds categories, so it is never blended */
    bool has_affine;
    int32_t space;       /* its world: a NIfTI code (1 scanner, 4 MNI), 0 if unknown, -1 for LPS */
    double affine[4][4]; /* index to world; column i belongs to axis i + 1 */
} corelane_view;

/* Bytes per element and NumPy's name for the type; 0 and "unknown" for any other value. */
CORELANE_API size_t corelane_dtype_size(corelane_dtype dtype);
CORELANE_API const char *corelane_dtype_name(corelane_dtype dtype);

/* Describes C-contiguous memory with no affine. Fails on a bad type, rank or length. */
CORELANE_API corelane_status corelane_view_init(corelane_view *view, void *data,
                                                corelane_dtype dtype, int ndim,
                                                const int64_t *shape, corelane_error *err);

/* The number of elements. */
CORELANE_API int64_t corelane_view_count(const corelane_view *view);

#ifdef __cplusplus
}
#endif
#endif
