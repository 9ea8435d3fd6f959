/* _native.Worker: what a Python worker says to the coordinator. */
#pragma once

#include "native.h"

extern PyType_Spec worker_spec;
