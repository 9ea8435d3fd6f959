#include "arguments.h"

#include "errors.h"

struct arena_block {
    struct arena_block *next;
    max_align_t items[];
};

void *arena_array(struct argument_arena *arena, Py_ssize_t count, size_t item_bytes) {
    if (count < 0) /* the length of the wrong type, which has raised */
        return NULL;
    struct arena_block *block = PyMem_Calloc(1, sizeof *block + (size_t)count * item_bytes);
    if (!block)
        return PyErr_NoMemory();
    block->next = arena->blocks;
    arena->blocks = block;
    return block->items;
}

void arena_free(struct argument_arena *arena) {
    while (arena->blocks) {
        struct arena_block *next = arena->blocks->next;
        PyMem_Free(arena->blocks);
        arena->blocks = next;
    }
}

static const char *text_from(PyObject *object) {
    const char *text;
    if (PyArg_Parse(object, "s", &text))
        return text;
    PyErr_Clear();
    raise_status(CORELANE_INVALID, "a name or text must be a str of valid Unicode with no NUL");
    return NULL;
}

/* The package bounds the nesting, and so the recursion. */
static bool param_from(struct argument_arena *arena, const char *name, PyObject *value,
                       corelane_param *param) {
    if (value == Py_None) {
        *param = (corelane_param){.name = name};
    } else if (PyBool_Check(value)) {
        *param = corelane_bool(name, value == Py_True);
    } else if (PyLong_Check(value)) {
        int overflow;
        long long integer = PyLong_AsLongLongAndOverflow(value, &overflow);
        *param = overflow ? corelane_number(name, PyLong_AsDouble(value))
                          : corelane_integer(name, integer);
    } else if (PyUnicode_Check(value)) {
        *param = corelane_text(name, text_from(value));
    } else if (PyList_Check(value)) {
        Py_ssize_t count = PyList_Size(value);
        corelane_param *items = arena_array(arena, count, sizeof *items);
        for (Py_ssize_t i = 0; items && i < count; i++)
            if (!param_from(arena, NULL, PyList_GetItem(value, i), &items[i]))
                return false;
        *param = corelane_list(name, items, (size_t)count);
    } else {
        *param = corelane_number(name, PyFloat_AsDouble(value));
    }
    return !PyErr_Occurred();
}

bool params_from(struct argument_arena *arena, PyObject *dict, corelane_param **params,
                 size_t *count) {
    *count = 0;
    *params = arena_array(arena, PyDict_Size(dict), sizeof **params);
    if (!*params)
        return false;
    PyObject *key, *value;
    for (Py_ssize_t at = 0; PyDict_Next(dict, &at, &key, &value); ++*count) {
        const char *name = text_from(key);
        if (!name || !param_from(arena, name, value, &(*params)[*count]))
            return false;
    }
    return true;
}

bool paths_from(struct argument_arena *arena, PyObject *list, const char ***paths, size_t *count) {
    Py_ssize_t length = PyList_Size(list);
    *paths = arena_array(arena, length, sizeof **paths);
    if (!*paths)
        return false;
    for (Py_ssize_t i = 0; i < length; i++)
        if (!PyArg_Parse(PyList_GetItem(list, i), "y", &(*paths)[i]))
            return false;
    *count = (size_t)length;
    return true;
}

static corelane_tensor *tensor_from(struct module_state *state, PyObject *object) {
    if (Py_TYPE(object) == state->tensor_type)
        return ((struct tensor_object *)object)->tensor;
    PyErr_SetString(PyExc_TypeError, "expected a corelane._native.Tensor");
    return NULL;
}

bool tensors_from(struct argument_arena *arena, struct module_state *state, PyObject *list,
                  corelane_tensor ***tensors, size_t *count) {
    Py_ssize_t length = PyList_Size(list);
    *tensors = arena_array(arena, length, sizeof **tensors);
    if (!*tensors)
        return false;
    for (Py_ssize_t i = 0; i < length; i++) {
        (*tensors)[i] = tensor_from(state, PyList_GetItem(list, i));
        if (!(*tensors)[i])
            return false;
    }
    *count = (size_t)length;
    return true;
}

bool jobs_from(struct argument_arena *arena, struct module_state *state, PyObject *list,
               corelane_job ***jobs, size_t *count) {
    Py_ssize_t length = PyList_Size(list);
    *jobs = arena_array(arena, length, sizeof(corelane_job *));
    if (!*jobs)
        return false;
    for (Py_ssize_t i = 0; i < length; i++) {
        PyObject *job = PyList_GetItem(list, i);
        if (Py_TYPE(job) != state->job_type) {
            PyErr_SetString(PyExc_TypeError, "expected a corelane._native.Job");
            return false;
        }
        (*jobs)[i] = ((struct job_object *)job)->job;
    }
    *count = (size_t)length;
    return true;
}

bool named_from(struct argument_arena *arena, struct module_state *state, PyObject *dict,
                corelane_named **named, size_t *count) {
    *count = 0;
    *named = arena_array(arena, PyDict_Size(dict), sizeof **named);
    if (!*named)
        return false;
    PyObject *key, *value;
    for (Py_ssize_t at = 0; PyDict_Next(dict, &at, &key, &value); ++*count) {
        corelane_named *entry = &(*named)[*count];
        entry->key = key == Py_None ? NULL : text_from(key);
        if (!entry->key && key != Py_None)
            return false;
        entry->tensor = tensor_from(state, value);
        if (!entry->tensor)
            return false;
    }
    return true;
}

bool shape_from(const char *lengths, Py_ssize_t bytes, corelane_view *view) {
    if ((size_t)bytes > sizeof view->shape)
        return raise_status(CORELANE_INVALID, "an array has at most 8 axes");
    memcpy(view->shape, lengths, (size_t)bytes);
    view->ndim = (int)((size_t)bytes / sizeof *view->shape);
    return true;
}

void affine_from(const char *affine, Py_ssize_t bytes, corelane_view *view) {
    view->has_affine = affine && bytes == sizeof view->affine;
    if (view->has_affine)
        memcpy(view->affine, affine, sizeof view->affine);
}
