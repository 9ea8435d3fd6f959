/* The client's one strided copy. The tuned ones are the workers', which it cannot link. */
#pragma once

#include "corelane_types.h"

/* Copies the elements to `to` in C order. */
void view_gather(const corelane_view *view, void *to);
