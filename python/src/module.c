/* The module corelane._native: its types and functions. */
#include "batch.h"
#include "fork.h"
#include "job.h"
#include "loader.h"
#include "pipeline.h"
#include "pool.h"
#include "python_worker.h"
#include "template.h"
#include "tensor.h"

/* The module keeps the type alive. */
static PyTypeObject *type_add(PyObject *module, PyType_Spec *spec) {
    PyTypeObject *type = (PyTypeObject *)PyType_FromModuleAndSpec(module, spec, NULL);
    bool is_added = type && PyModule_AddType(module, type) == 0;
    Py_XDECREF((PyObject *)type);
    return is_added ? type : NULL;
}

static int module_exec(PyObject *module) {
    struct module_state *state = PyModule_GetState(module);
    const struct {
        PyTypeObject **type;
        PyType_Spec *spec;
    } types[] = {
        {&state->pool_type, &pool_spec},         {&state->tensor_type, &tensor_spec},
        {&state->job_type, &job_spec},           {&state->pipeline_type, &pipeline_spec},
        {&state->loader_type, &loader_spec},     {&state->batch_type, &batch_spec},
        {&state->template_type, &template_spec}, {&state->worker_type, &worker_spec},
    };
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        *types[i].type = type_add(module, types[i].spec);
        if (!*types[i].type)
            return -1;
    }
    return PyModule_AddStringConstant(module, "version", corelane_version());
}

static PyMethodDef module_functions[] = {
    {"borrow", tensor_borrow, METH_VARARGS, NULL},
    {"file", tensor_file, METH_VARARGS, NULL},
    {"fork_after_in_child", fork_after_in_child, METH_NOARGS, NULL},
    {"fork_after_in_parent", fork_after_in_parent, METH_NOARGS, NULL},
    {"fork_before", fork_before, METH_NOARGS, NULL},
    {"fork_held_count", fork_held_count, METH_NOARGS, NULL},
    {"plan", pool_plan, METH_VARARGS, NULL},
    {"rank", pool_rank, METH_O, NULL},
    {NULL},
};

static PyModuleDef_Slot module_slots[] = {{Py_mod_exec, module_exec}, {0}};

static PyModuleDef module_definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "corelane._native",
    .m_size = sizeof(struct module_state),
    .m_methods = module_functions,
    .m_slots = module_slots,
};

PyMODINIT_FUNC PyInit__native(void); // NOLINT(bugprone-reserved-identifier): Python's choice
PyMODINIT_FUNC PyInit__native(void) {
    return PyModuleDef_Init(&module_definition);
}
