/* Keeps a parent's descriptors out of a helper program. */
#pragma once

/* Closes `first` and every descriptor above it. */
void descriptors_close_from(int first);
