/* _native.Pipeline: read once, and never changed. */
#pragma once

#include "native.h"

extern PyType_Spec pipeline_spec;
