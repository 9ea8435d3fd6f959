/* Says how a worker ended, and what it was doing. */
#pragma once

#include "proto/error.h"

/* "died of signal 11 (Segmentation fault)", or if `signal` is 0, "exited with status 1". */
struct exit_text {
    char text[96];
};
struct exit_text exit_text(int status, int signal);

/* Reads the page of its progress. Returns the token that it had in hand, or 0. */
uint64_t exit_read_progress(int descriptor, char *doing, size_t bytes);

/* Removes the hidden files that a dead worker's page lists. */
void exit_remove_leftovers(int descriptor);
