/* Keeps shared memory from being reused while a forked child can still see it.
 *
 * A child shares the pool's pages instead of getting a copy. So an array that existed at a fork is
 * not released when the parent drops it, but handed to that child's record, until the child is
 * gone. */
#pragma once

#include "native.h"

/* For a tensor that Python drops: keeps its memory for the forked children that can see it. */
void children_hold(struct module_state *state, const struct tensor_object *tensor);
/* Releases what was kept for children that are gone. Whatever may wait for memory calls this first,
 * and again between its waits. */
void children_review(struct module_state *state);

/* The number of tensors that are kept so. One that is kept for two children counts twice. */
PyObject *fork_held_count(PyObject *module, PyObject *args);

/* For os.register_at_fork. */
PyObject *fork_before(PyObject *module, PyObject *args);
PyObject *fork_after_in_parent(PyObject *module, PyObject *args);
PyObject *fork_after_in_child(PyObject *module, PyObject *args);
