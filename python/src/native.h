/* corelane._native: libcorelane's handles as Python objects, and no more. Whatever can be said in
 * Python is said in the package.
 *
 * Only the limited API is used, so one build imports on every Python from 3.11 on. Functions here
 * need the GIL, and return NULL or false with an exception set. This header has what several of
 * the files share: the module's state, and the objects that others look into. */
#pragma once

#define Py_LIMITED_API 0x030B0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <string.h>

#include <corelane.h>

#include "client/private/corelane_python.h"

struct module_state {
    PyTypeObject *pool_type, *tensor_type, *job_type, *pipeline_type, *loader_type, *batch_type;
    PyTypeObject *template_type, *worker_type;
    void *regions; /* a search tree of the tensors whose memory Python can see, by address */
    uint64_t pools_opened, forks;
    struct forked_child *children; /* forked, and not known to be gone */
};

struct pool_object {
    PyObject ob_base;
    corelane_pool *pool; /* NULL once closing starts */
    uint64_t id;         /* never 0, and never used again */
    int calls;           /* in progress without the GIL; closing waits for them */
    pid_t process;
    int handling_calls;       /* those of them that are running signal handlers */
    corelane_pool *abandoned; /* closed by such a handler, so the last call must end it */
};

struct tensor_object {
    PyObject ob_base;
    corelane_tensor *tensor;
    uint64_t pool_id; /* of the pool that holds its memory, or 0 */
    Py_buffer source; /* what it borrows; `obj` is NULL if nothing */
    char *begin, *end;
    bool is_listed;        /* in `regions` */
    bool is_in_place;      /* `source` lies in the pool's shared memory */
    bool is_lent;          /* Python has seen its memory */
    uint64_t forks_before; /* that were over when it was made */
};

struct job_object {
    PyObject ob_base;
    corelane_job *job;
    uint64_t pool_id;
};

struct pipeline_object {
    PyObject ob_base;
    corelane_pipeline *pipeline;
};

/* The state of the module that defines `object`'s type. */
static inline struct module_state *state_of(PyObject *object) {
    return PyType_GetModuleState(Py_TYPE(object));
}

/* The end of every destructor. */
static inline void object_free(PyObject *object) {
    PyTypeObject *type = Py_TYPE(object);
    PyObject_Free(object);
    Py_DECREF(type);
}

/* Makes a str of text that the library returned, and frees that. */
static inline PyObject *text_take(char *text) {
    PyObject *result = PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace");
    corelane_free(text);
    return result;
}
