/* Python's arguments in the forms that libcorelane takes. */
#pragma once

#include "native.h"

/* Memory for the C forms of one call's arguments. They point into the Python objects, which must
 * outlive them and which no other thread may see. Starts zeroed. */
struct argument_arena {
    struct arena_block *blocks;
};
/* Zeroed. */
void *arena_array(struct argument_arena *arena, Py_ssize_t count, size_t item_bytes);
void arena_free(struct argument_arena *arena);

/* From a dict of None, bool, int, float, str and lists of those. */
bool params_from(struct argument_arena *arena, PyObject *dict, corelane_param **params,
                 size_t *count);
/* From a list of bytes. */
bool paths_from(struct argument_arena *arena, PyObject *list, const char ***paths, size_t *count);
/* From a list of Tensors. */
bool tensors_from(struct argument_arena *arena, struct module_state *state, PyObject *list,
                  corelane_tensor ***tensors, size_t *count);
/* From a list of Jobs. */
bool jobs_from(struct argument_arena *arena, struct module_state *state, PyObject *list,
               corelane_job ***jobs, size_t *count);
/* From a dict of Tensors, whose keys are str or None. */
bool named_from(struct argument_arena *arena, struct module_state *state, PyObject *dict,
                corelane_named **named, size_t *count);

/* Sets the view's axes from the bytes of 64-bit integers. */
bool shape_from(const char *lengths, Py_ssize_t bytes, corelane_view *view);
/* Sets the view's affine from the bytes of 16 doubles, or from NULL. */
void affine_from(const char *affine, Py_ssize_t bytes, corelane_view *view);
