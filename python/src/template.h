/* _native.Template: what the template process says to the coordinator. */
#pragma once

#include "native.h"

extern PyType_Spec template_spec;
