/* For the few threads that do the waiting which Linux would do in the kernel. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

/* Starts a thread with a small stack, which gets none of the program's signals. Sets errno. */
bool background_thread_start(pthread_t *thread, void *(*run)(void *argument), void *argument);
