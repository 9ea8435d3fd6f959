/* corelane-coordinator. libcorelane starts it with a socket as descriptor 3 and its own process id
 * as the only argument. Whatever it prints becomes the error that the owner sees if it dies. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "proto/os.h"
#include "scheduler/requests.h"

static void prepare_process(void) {
    os_close_from(CHANNEL_DESCRIPTOR + 1);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* Each worker costs three descriptors, and each client one for every segment. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        /* macOS has a hard limit of infinity, and may refuse more than this. */
        rlim_t surely_allowed = files.rlim_cur > 10240 ? files.rlim_cur : 10240;
        if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max}) != 0)
            setrlimit(RLIMIT_NOFILE, &(struct rlimit){surely_allowed, files.rlim_max});
    }
    /* Workers inherit these. BLAS and OpenMP read them as they load, before any code of ours. */
    static const char *const counts[] = {"OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS",
                                         "MKL_NUM_THREADS", "BLIS_NUM_THREADS"};
    static const char *const bindings[] = {"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY",
                                           "KMP_AFFINITY"};
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        must_have(setenv(counts[i], "1", true) == 0 ? &files : NULL);
    for (size_t i = 0; i < COUNT_OF(bindings); i++)
        unsetenv(bindings[i]);
}

static void close_handle(uv_handle_t *handle, void *unused) {
    (void)unused;
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("This program is started by libcorelane. Run `corelane serve` for a server.\n",
              stderr);
        return 2;
    }
    prepare_process();
    struct coordinator coordinator = {0};
    int error = uv_loop_init(&coordinator.loop);
    if (error) {
        fprintf(stderr, "cannot start the event loop: %s\n", uv_strerror(error));
        return 1;
    }
    coordinator_init(&coordinator);
    requests_accept(&coordinator, CHANNEL_DESCRIPTOR, (pid_t)strtol(argv[1], NULL, 10));
    uv_run(&coordinator.loop, UV_RUN_DEFAULT);

    uv_walk(&coordinator.loop, close_handle, NULL);
    uv_run(&coordinator.loop, UV_RUN_DEFAULT);
    uv_loop_close(&coordinator.loop);
    coordinator_free(&coordinator);
    return 0;
}
