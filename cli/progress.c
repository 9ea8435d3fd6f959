#include "progress.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "output.h"
#include "text.h"

enum { BAR_COLUMNS = 24 };

struct progress_meter progress_start(size_t total) {
    const char *terminal = getenv("TERM");
    bool is_terminal = isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
    double now = now_seconds();
    return (struct progress_meter){total, now, now + (is_terminal ? 0 : 1), is_terminal};
}

/* A line that wrapped could not be drawn over. */
static void show_bar(double fraction, const char *figures) {
    char bar[BAR_COLUMNS + 1] = "";
    for (int i = 0; i < BAR_COLUMNS; i++)
        bar[i] = i < (int)(fraction * BAR_COLUMNS) ? '#' : '-';
    struct winsize size;
    size_t columns = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
    char *line = strlen(figures) + BAR_COLUMNS + 3 < columns
                     ? text_format("[%s] %s", bar, figures)
                     : text_format("%.*s", (int)columns - 1, figures);
    print_status_line(line);
    free(line);
}

void progress_update(struct progress_meter *progress, size_t ended, size_t failed) {
    double now = now_seconds(), elapsed = now - progress->start_seconds;
    if (now < progress->next_seconds || output_is_quiet() || progress->total == 0)
        return;
    /* Lines for a log come further and further apart, up to a minute. */
    progress->next_seconds = now + (progress->is_terminal ? 0.1 : fmin(fmax(elapsed / 4, 2), 60));
    double fraction = (double)ended / (double)progress->total;
    char *figures = text_format("%zu/%zu (%d%%)", ended, progress->total, (int)(100 * fraction));
    if (ended > 0) {
        double rate = (double)ended / elapsed;
        text_append(&figures, ", %.*f/s, %s left", rate < 1 ? 2 : rate < 100, rate,
                    figure_seconds(ceil((double)(progress->total - ended) / rate)).text);
    }
    if (failed > 0)
        text_append(&figures, ", %zu failed", failed);
    if (progress->is_terminal)
        show_bar(fraction, figures);
    else
        print_note("%s", figures);
    free(figures);
}
