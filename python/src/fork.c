#include "fork.h"

#include <pthread.h>
#include <stdlib.h>

#include "proto/os.h"

#define STILL_FORKING UINT64_MAX

struct forked_child {
    struct forked_child *next;
    uint64_t number; /* of the fork, from 1. It sees the tensors that were made before that ended */
    pthread_t forker;
    struct os_fork_witness witness;
    struct held {
        struct held *next;
        corelane_tensor *tensor;
    } * held;
};

static bool is_gone(const struct forked_child *child) {
    return child->number != STILL_FORKING && os_fork_witness_is_gone(&child->witness);
}

static void forget(struct forked_child **link) {
    struct forked_child *child = *link;
    *link = child->next;
    for (struct held *held; (held = child->held); free(held)) {
        child->held = held->next;
        corelane_tensor_release(held->tensor);
    }
    os_fork_witness_close(&child->witness);
    free(child);
}

static void forget_gone(struct module_state *state, bool only_if_holding) {
    for (struct forked_child **link = &state->children; *link;) {
        if (((*link)->held || !only_if_holding) && is_gone(*link))
            forget(link);
        else
            link = &(*link)->next;
    }
}

void children_review(struct module_state *state) {
    forget_gone(state, true);
}

void children_hold(struct module_state *state, const struct tensor_object *tensor) {
    for (struct forked_child **link = &state->children, *child; (child = *link);) {
        bool can_see = child->number > tensor->forks_before;
        if (can_see && is_gone(child)) {
            forget(link);
            continue;
        }
        link = &child->next;
        if (!can_see)
            continue;
        /* Without memory for the record, the tensor stays for good. */
        corelane_tensor_retain(tensor->tensor);
        struct held *held = malloc(sizeof *held);
        if (held) {
            *held = (struct held){child->held, tensor->tensor};
            child->held = held;
        }
    }
}

PyObject *fork_held_count(PyObject *module, PyObject *Py_UNUSED(args)) {
    const struct module_state *state = PyModule_GetState(module);
    size_t count = 0;
    for (const struct forked_child *child = state->children; child; child = child->next)
        for (const struct held *held = child->held; held; held = held->next)
            count++;
    return PyLong_FromSize_t(count);
}

PyObject *fork_before(PyObject *module, PyObject *Py_UNUSED(args)) {
    struct module_state *state = PyModule_GetState(module);
    forget_gone(state, false);
    if (state->pools_opened == 0)
        return Py_NewRef(Py_None);
    struct forked_child *child = malloc(sizeof *child);
    if (!child)
        return PyErr_NoMemory();
    *child = (struct forked_child){state->children, STILL_FORKING, pthread_self(),
                                   os_fork_witness_open()};
    state->children = child;
    return Py_NewRef(Py_None);
}

PyObject *fork_after_in_parent(PyObject *module, PyObject *Py_UNUSED(args)) {
    struct module_state *state = PyModule_GetState(module);
    for (struct forked_child *child = state->children; child; child = child->next) {
        if (child->number != STILL_FORKING || !pthread_equal(child->forker, pthread_self()))
            continue;
        child->number = ++state->forks;
        os_fork_witness_arm(&child->witness);
    }
    return Py_NewRef(Py_None);
}

/* The parent's children are not this process's. It still counts as a child, and releases here do
 * nothing. */
PyObject *fork_after_in_child(PyObject *module, PyObject *Py_UNUSED(args)) {
    struct module_state *state = PyModule_GetState(module);
    while (state->children)
        forget(&state->children);
    return Py_NewRef(Py_None);
}
