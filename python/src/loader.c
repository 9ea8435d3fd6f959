#include "loader.h"

#include <stdlib.h>
#include <unistd.h>

#include "arguments.h"
#include "batch.h"
#include "errors.h"
#include "fork.h"
#include "pool_handle.h"

struct loader_object {
    PyObject ob_base;
    corelane_loader *loader; /* NULL once closing starts */
    PyObject *pool;
    int calls; /* in progress without the GIL; closing waits for them */
};

static bool parse_options(PyObject *keywords, corelane_loader_options *options) {
    static char *names[] = {"seed",
                            "batch_size",
                            "rank",
                            "world_size",
                            "sharding",
                            "prefetch_batches",
                            "timeout_ms",
                            "prefetch_bytes",
                            "cache_folder",
                            "cache_bytes",
                            "cache_in_memory",
                            "shuffle",
                            "drop_last",
                            "unordered",
                            "skip_errors",
                            "weights",
                            "epoch_length",
                            "pushed",
                            "keep_types",
                            NULL};
    unsigned long long seed, prefetch_bytes, cache_bytes;
    int sharding, cache_in_memory, shuffle, drop_last, unordered, skip_errors, pushed, keep_types;
    const char *folder, *weights;
    Py_ssize_t weights_bytes;
    long long epoch_length;
    PyObject *no_args = PyTuple_New(0);
    bool is_parsed =
        no_args && PyArg_ParseTupleAndKeywords(
                       no_args, keywords, "KiiiiiIKyKpppppz#Lpp", names, &seed,
                       &options->batch_size, &options->rank, &options->world_size, &sharding,
                       &options->prefetch_batches, &options->timeout_ms, &prefetch_bytes, &folder,
                       &cache_bytes, &cache_in_memory, &shuffle, &drop_last, &unordered,
                       &skip_errors, &weights, &weights_bytes, &epoch_length, &pushed, &keep_types);
    Py_XDECREF(no_args);
    if (!is_parsed)
        return false;
    options->seed = seed;
    options->sharding = (corelane_sharding)sharding;
    options->prefetch_bytes = prefetch_bytes;
    options->cache_folder = folder[0] ? folder : NULL;
    options->cache_bytes = cache_bytes;
    options->cache_in_memory = cache_in_memory;
    options->shuffle = shuffle;
    options->drop_last = drop_last;
    options->unordered = unordered;
    options->skip_errors = skip_errors;
    options->weights = (const double *)weights;
    options->weight_count = (size_t)weights_bytes / sizeof(double);
    options->epoch_length = epoch_length;
    options->pushed = pushed;
    options->keep_types = keep_types;
    return true;
}

/* Loader(pool, pipeline, **options) */
static PyObject *loader_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    struct module_state *state = PyType_GetModuleState(type);
    struct pool_object *pool_object;
    struct pipeline_object *pipeline;
    corelane_loader_options options = {.size = sizeof options};
    corelane_pool *pool;
    if (!PyArg_ParseTuple(args, "O!O!", state->pool_type, &pool_object, state->pipeline_type,
                          &pipeline) ||
        !parse_options(keywords, &options) || !(pool = pool_enter(pool_object)))
        return NULL;
    corelane_loader *loader;
    corelane_error err;
    PyThreadState *thread = PyEval_SaveThread();
    corelane_status status =
        corelane_loader_open(pool, pipeline->pipeline, &options, &loader, &err);
    PyEval_RestoreThread(thread);
    pool_leave(pool_object);
    if (status != CORELANE_OK)
        return raise_error(&err);
    struct loader_object *self = (struct loader_object *)PyType_GenericAlloc(type, 0);
    if (!self) {
        corelane_loader_close(loader);
        return NULL;
    }
    self->loader = loader;
    self->pool = Py_NewRef((PyObject *)pool_object);
    return (PyObject *)self;
}

static PyObject *loader_close(struct loader_object *self, PyObject *Py_UNUSED(args)) {
    corelane_loader *loader = self->loader;
    self->loader = NULL;
    bool is_forked = ((struct pool_object *)self->pool)->process != getpid();
    for (bool is_closed = !loader; !is_closed;) {
        is_closed = self->calls == 0 || is_forked;
        PyThreadState *thread = PyEval_SaveThread();
        if (is_closed)
            corelane_loader_close(loader);
        else
            usleep(1000);
        PyEval_RestoreThread(thread);
    }
    return Py_NewRef(Py_None);
}

static void loader_dealloc(PyObject *object) {
    struct loader_object *self = (struct loader_object *)object;
    Py_DECREF(loader_close(self, NULL));
    Py_DECREF(self->pool);
    object_free(object);
}

static bool loader_is_open(const struct loader_object *self) {
    return self->loader || raise_status(CORELANE_CLOSED, "the loader is closed");
}

/* append(dict of Tensors) */
static PyObject *loader_append(struct loader_object *self, PyObject *item) {
    struct argument_arena arena = {0};
    corelane_named *named;
    size_t count;
    corelane_error err;
    bool is_added = loader_is_open(self) &&
                    named_from(&arena, state_of((PyObject *)self), item, &named, &count) &&
                    (corelane_loader_append(self->loader, named, count, &err) == CORELANE_OK ||
                     raise_error(&err));
    arena_free(&arena);
    return is_added ? Py_NewRef(Py_None) : NULL;
}

/* From an item's number, or a tuple of a number and a dict of Tensors. */
static bool pick_from(struct argument_arena *arena, struct module_state *state, PyObject *given,
                      corelane_pick *pick) {
    if (!PyTuple_Check(given)) {
        *pick = (corelane_pick){.item = PyLong_AsLongLong(given)};
        return !PyErr_Occurred();
    }
    long long item;
    PyObject *dict;
    corelane_named *values;
    size_t count;
    if (!PyArg_ParseTuple(given, "LO!", &item, &PyDict_Type, &dict) ||
        !named_from(arena, state, dict, &values, &count))
        return false;
    *pick = (corelane_pick){item, values, count};
    return true;
}

/* push(list of picks) */
static PyObject *loader_push(struct loader_object *self, PyObject *args) {
    PyObject *list;
    if (!PyArg_ParseTuple(args, "O!", &PyList_Type, &list) || !loader_is_open(self))
        return NULL;
    struct module_state *state = state_of((PyObject *)self);
    struct argument_arena arena = {0};
    Py_ssize_t count = PyList_Size(list);
    corelane_pick *picks = arena_array(&arena, count, sizeof *picks);
    bool is_pushed = picks != NULL;
    for (Py_ssize_t i = 0; is_pushed && i < count; i++)
        is_pushed = pick_from(&arena, state, PyList_GetItem(list, i), &picks[i]);
    if (is_pushed) {
        corelane_loader *loader = self->loader;
        corelane_error err;
        children_review(state);
        self->calls++;
        PyThreadState *thread = PyEval_SaveThread();
        corelane_status status = corelane_loader_push(loader, picks, (size_t)count, &err);
        PyEval_RestoreThread(thread);
        self->calls--;
        is_pushed = status == CORELANE_OK || raise_error(&err);
    }
    arena_free(&arena);
    return is_pushed ? Py_NewRef(Py_None) : NULL;
}

static PyObject *loader_waiting(struct loader_object *self, PyObject *Py_UNUSED(args)) {
    return loader_is_open(self) ? PyLong_FromLongLong(corelane_loader_waiting(self->loader)) : NULL;
}

static PyObject *loader_wanted(struct loader_object *self, PyObject *Py_UNUSED(args)) {
    return loader_is_open(self) ? PyLong_FromLongLong(corelane_loader_wanted(self->loader)) : NULL;
}

/* copy_items(Loader) */
static PyObject *loader_copy_items(struct loader_object *self, PyObject *args) {
    struct loader_object *from;
    if (!PyArg_ParseTuple(args, "O!", Py_TYPE((PyObject *)self), &from) || !loader_is_open(self) ||
        !loader_is_open(from))
        return NULL;
    corelane_loader *loader = self->loader, *source = from->loader;
    corelane_error err;
    self->calls++, from->calls++;
    PyThreadState *thread = PyEval_SaveThread();
    corelane_status status = corelane_loader_copy_items(loader, source, &err);
    PyEval_RestoreThread(thread);
    self->calls--, from->calls--;
    return status == CORELANE_OK ? Py_NewRef(Py_None) : raise_error(&err);
}

/* set_rank(rank, world size) */
static PyObject *loader_set_rank(struct loader_object *self, PyObject *args) {
    int rank, world_size;
    corelane_error err;
    if (!PyArg_ParseTuple(args, "ii", &rank, &world_size) || !loader_is_open(self))
        return NULL;
    return corelane_loader_set_rank(self->loader, rank, world_size, &err) ? raise_error(&err)
                                                                          : Py_NewRef(Py_None);
}

/* use(group, worker count, program, cacheable count, digest) */
static PyObject *loader_use(struct loader_object *self, PyObject *args) {
    corelane_python_service service;
    unsigned long long group;
    Py_ssize_t program_bytes, digest_bytes;
    if (!PyArg_ParseTuple(args, "KIy#Iy#", &group, &service.worker_count, &service.program.data,
                          &program_bytes, &service.cacheable_count, &service.digest.data,
                          &digest_bytes) ||
        !loader_is_open(self))
        return NULL;
    service.group = group;
    service.program.size = (size_t)program_bytes;
    service.digest.size = (size_t)digest_bytes;
    corelane_error err;
    return corelane_python_loader_use(self->loader, &service, &err) ? raise_error(&err)
                                                                    : Py_NewRef(Py_None);
}

/* A Batch; None at the epoch's end; False if the time ran out. The caller keeps that short. */
static PyObject *loader_next(struct loader_object *self, PyObject *args) {
    int timeout_ms;
    if (!PyArg_ParseTuple(args, "i", &timeout_ms) || !loader_is_open(self))
        return NULL;
    corelane_loader *loader = self->loader;
    corelane_batch *batch;
    corelane_error err;
    children_review(state_of((PyObject *)self));
    self->calls++;
    PyThreadState *thread = PyEval_SaveThread();
    corelane_status status = corelane_loader_next(loader, timeout_ms, &batch, &err);
    corelane_bytes details = {0};
    if (status != CORELANE_OK && status != CORELANE_EMPTY && status != CORELANE_AGAIN)
        details = corelane_python_loader_take_details(loader);
    PyEval_RestoreThread(thread);
    self->calls--;
    if (status == CORELANE_EMPTY || status == CORELANE_AGAIN)
        return Py_NewRef(status == CORELANE_EMPTY ? Py_None : Py_False);
    if (status == CORELANE_OK)
        return batch_object_new(state_of((PyObject *)self), batch,
                                ((struct pool_object *)self->pool)->id);
    raise_failure(&err, details);
    free((char *)details.data);
    return NULL;
}

static PyObject *loader_length(struct loader_object *self, PyObject *Py_UNUSED(args)) {
    return loader_is_open(self) ? PyLong_FromLongLong(corelane_loader_length(self->loader)) : NULL;
}

static PyObject *loader_epoch(struct loader_object *self, PyObject *Py_UNUSED(args)) {
    if (!loader_is_open(self))
        return NULL;
    return PyLong_FromUnsignedLongLong(corelane_loader_epoch(self->loader));
}

static PyObject *loader_set_epoch(struct loader_object *self, PyObject *args) {
    unsigned long long epoch;
    if (!PyArg_ParseTuple(args, "K", &epoch) || !loader_is_open(self))
        return NULL;
    corelane_loader_set_epoch(self->loader, epoch);
    return Py_NewRef(Py_None);
}

static PyObject *loader_json(struct loader_object *self,
                             corelane_status (*get)(corelane_loader *, char **, corelane_error *)) {
    char *json;
    corelane_error err;
    if (!loader_is_open(self))
        return NULL;
    return get(self->loader, &json, &err) == CORELANE_OK ? text_take(json) : raise_error(&err);
}

static PyObject *loader_state(struct loader_object *self, PyObject *Py_UNUSED(args)) {
    return loader_json(self, corelane_loader_state);
}

static PyObject *loader_stats(struct loader_object *self, PyObject *Py_UNUSED(args)) {
    return loader_json(self, corelane_loader_stats);
}

static PyObject *loader_restore(struct loader_object *self, PyObject *args) {
    const char *json;
    corelane_error err;
    if (!PyArg_ParseTuple(args, "s", &json) || !loader_is_open(self))
        return NULL;
    return corelane_loader_restore(self->loader, json, &err) ? raise_error(&err)
                                                             : Py_NewRef(Py_None);
}

static PyMethodDef loader_methods[] = {
    {"append", (PyCFunction)loader_append, METH_O, NULL},
    {"close", (PyCFunction)loader_close, METH_NOARGS, NULL},
    {"copy_items", (PyCFunction)loader_copy_items, METH_VARARGS, NULL},
    {"epoch", (PyCFunction)loader_epoch, METH_NOARGS, NULL},
    {"length", (PyCFunction)loader_length, METH_NOARGS, NULL},
    {"next", (PyCFunction)loader_next, METH_VARARGS, NULL},
    {"push", (PyCFunction)loader_push, METH_VARARGS, NULL},
    {"restore", (PyCFunction)loader_restore, METH_VARARGS, NULL},
    {"set_epoch", (PyCFunction)loader_set_epoch, METH_VARARGS, NULL},
    {"set_rank", (PyCFunction)loader_set_rank, METH_VARARGS, NULL},
    {"state", (PyCFunction)loader_state, METH_NOARGS, NULL},
    {"stats", (PyCFunction)loader_stats, METH_NOARGS, NULL},
    {"use", (PyCFunction)loader_use, METH_VARARGS, NULL},
    {"waiting", (PyCFunction)loader_waiting, METH_NOARGS, NULL},
    {"wanted", (PyCFunction)loader_wanted, METH_NOARGS, NULL},
    {NULL},
};

PyType_Spec loader_spec = {
    .name = "corelane._native.Loader",
    .basicsize = sizeof(struct loader_object),
    .flags = Py_TPFLAGS_DEFAULT,
    .slots = (PyType_Slot[]){{Py_tp_new, loader_new},
                             {Py_tp_dealloc, loader_dealloc},
                             {Py_tp_methods, loader_methods},
                             {0}},
};
