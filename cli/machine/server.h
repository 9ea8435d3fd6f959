/* Where `serve` listens and `status` looks. */
#pragma once

#include "arguments.h"

#define SOCKET_FLAG                                                                                \
    {                                                                                              \
        "socket", "PATH",                                                                          \
            "The server's socket. Default: CORELANE_SOCKET, or else one in XDG_RUNTIME_DIR or "    \
            "in a private folder under TMPDIR."                                                    \
    }

/* An absolute path for the caller to free, or NULL after printing why not. */
char *server_socket_path(const struct arguments *arguments, bool makes_folder);
