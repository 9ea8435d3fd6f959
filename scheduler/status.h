/* The coordinator's state, as the status report shows it. */
#pragma once

#include "scheduler/coordinator.h"

/* The caller frees it. */
char *status_json(const struct coordinator *coordinator);
