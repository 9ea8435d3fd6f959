/* _native.Loader. */
#pragma once

#include "native.h"

extern PyType_Spec loader_spec;
