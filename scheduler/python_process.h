/* Python workers. They are not our children, so their template tells us how each one ends. We kill
 * one, and can see that it has ended without the template, through a handle on its process.
 *
 * The calls that take a process accept NULL. */
#pragma once

#include "scheduler/template.h"

/* Carries out ACTION_FORK. */
corelane_status python_process_fork(struct coordinator *coordinator, const struct action *action,
                                    corelane_error *err);

/* The template's news. `handle` is -1, or is taken over. */
void python_process_forked(struct python_process *process, const struct fork_news *news,
                           int handle);
void python_process_exited(struct python_process *process, const struct fork_news *news);

void python_process_send(struct python_process *process, const struct message *message,
                         int descriptor);

/* Asks it to end, so that it can release the user's locks, and kills it if it does not. */
void python_process_stop(struct python_process *process);

/* Whether it is asleep, and has mostly been since the last call. */
bool python_process_is_waiting(struct python_process *process);

/* Adds an entry for each Python worker to the status's list. */
void python_processes_list(const struct coordinator *coordinator, json_t *list);
