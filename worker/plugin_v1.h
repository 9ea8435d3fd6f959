/* Presents an operation of the first plug-in interface as one of the second. */
#pragma once

#include "corelane_plugin.h"

/* Free the result with free(). NULL if memory ran out. */
corelane_operation *plugin_v1_adapt(const corelane_op *op);
