/* Hears a client: its hello, its requests and its departure. */
#pragma once

#include "scheduler/coordinator.h"

/* Takes the socket. The first client is the owner. `pid` is 0 if we cannot see its process. */
void requests_accept(struct coordinator *coordinator, int socket, pid_t pid);
