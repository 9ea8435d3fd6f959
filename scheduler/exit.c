#include "scheduler/exit.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "proto/leftovers.h"
#include "proto/os.h"
#include "proto/shared.h"
#include "proto/view.h"

struct exit_text exit_text(int status, int signal) {
    struct exit_text out;
    if (signal)
        snprintf(out.text, sizeof out.text, "died of signal %d (%s)", signal, strsignal(signal));
    else
        snprintf(out.text, sizeof out.text, "exited with status %d", status);
    return out;
}

/* The page is as untrusted as its writer. */
uint64_t exit_read_progress(int descriptor, char *doing, size_t bytes) {
    struct progress *page = os_shared_map(descriptor, 0, sizeof *page);
    if (!page)
        return 0;
    struct progress progress = *page;
    munmap(page, sizeof *page);
    progress.step[sizeof progress.step - 1] = progress.path[sizeof progress.path - 1] = '\0';
    if (progress.path[0])
        snprintf(doing, bytes, "%s on %s", progress.step, progress.path);
    else if (progress.dtype)
        snprintf(doing, bytes, "%s on a %s tensor of shape %s", progress.step,
                 corelane_dtype_name(progress.dtype),
                 shape_text(progress.ndim, progress.shape).text);
    else
        snprintf(doing, bytes, "%s", progress.step);
    return progress.token;
}

void exit_remove_leftovers(int descriptor) {
    struct worker_page *page = os_shared_map(descriptor, 0, sizeof *page);
    if (!page)
        return;
    leftovers_remove(&page->leftovers);
    munmap(page, sizeof *page);
}
