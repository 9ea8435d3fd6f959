#include "plot.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "member.h"
#include "output.h"
#include "text.h"

enum { BAR_COLUMNS = 24, NAME_WIDTH = 210, PANEL_WIDTH = 220, BAR_WIDTH = 130, ROW_HEIGHT = 22 };

static struct figure figure_rate(double rate) {
    struct figure figure;
    snprintf(figure.text, sizeof figure.text, "%.*f", rate < 10 ? 2 : rate < 1000, rate);
    return figure;
}

static struct figure figure_latency(double seconds) {
    struct figure figure = figure_seconds(seconds);
    if (seconds < 1e-3)
        snprintf(figure.text, sizeof figure.text, "%.0f us", seconds * 1e6);
    return figure;
}

static struct figure figure_cpu(double cores) {
    struct figure figure;
    snprintf(figure.text, sizeof figure.text, "%.0f%%", 100 * cores);
    return figure;
}

static struct figure figure_memory(double bytes) {
    return bytes > 0 ? figure_bytes((uint64_t)bytes) : (struct figure){"unknown"};
}

static const struct measure {
    const char *member, *heading;
    struct figure (*format)(double value);
} measures[] = {
    {"jobs_per_second", "jobs/s", figure_rate},
    {"latency_seconds", "latency", figure_latency},
    {"cpu_cores", "CPU use", figure_cpu},
    {"memory_bytes", "memory", figure_memory},
};

static const json_t *layout_named(const json_t *result, const char *index) {
    return json_array_get(json_object_get(result, "layouts"), member_integer(result, index));
}

/* A layout's value as a part of the largest. */
static double part_of_most(const json_t *result, const json_t *own, const char *member) {
    double most = 0;
    foreach (layout, result, "layouts")
        most = fmax(most, member_number(layout, member));
    return most > 0 ? member_number(own, member) / most : 0;
}

static void print_verdict(const json_t *result) {
    const json_t *chosen = layout_named(result, "chosen");
    printf("\nChosen: %s.", member_text(chosen, "name"));
    int64_t cores = member_integer(chosen, "cores");
    if (cores < member_integer(result, "cores"))
        printf(" Beyond %" PRId64 " core%s, more do not help.", cores, plural(cores));
    foreach (layout, result, "layouts")
        if (json_is_true(json_object_get(layout, "default")))
            printf(" The default reaches %.0f%% of the fastest.",
                   100 * part_of_most(result, layout, "jobs_per_second"));
    putchar('\n');
}

void plot_print(const json_t *result) {
    int64_t jobs = member_integer(result, "jobs");
    print_line("%s, in passes of %" PRId64 " job%s", member_text(result, "workload"), jobs,
               plural(jobs));
    printf("\ncores  %-26s", "layout");
    for (size_t i = 0; i < COUNT_OF(measures); i++)
        printf(" %9s", measures[i].heading);
    puts("  throughput");
    foreach (layout, result, "layouts") {
        printf("%5" PRId64 "  %-26s", member_integer(layout, "cores"), member_text(layout, "name"));
        for (size_t i = 0; i < COUNT_OF(measures); i++)
            printf(" %9s", measures[i].format(member_number(layout, measures[i].member)).text);
        fputs("  ", stdout);
        for (long i = lround(BAR_COLUMNS * part_of_most(result, layout, "jobs_per_second")); i > 0;
             i--)
            putchar('#');
        printf("%s%s\n", json_is_true(json_object_get(layout, "default")) ? " default" : "",
               layout == layout_named(result, "chosen") ? " chosen" : "");
    }
    print_verdict(result);
}

static void draw_row(const json_t *result, const json_t *layout, size_t y, char **svg) {
    bool is_chosen = layout == layout_named(result, "chosen");
    text_append(svg, "<text x='%d' y='%zu' text-anchor='end'%s>%s%s</text>\n", NAME_WIDTH - 10, y,
                is_chosen ? " font-weight='bold'" : "", member_text(layout, "name"),
                json_is_true(json_object_get(layout, "default")) ? " *" : "");
    for (size_t i = 0; i < COUNT_OF(measures); i++) {
        size_t x = NAME_WIDTH + i * PANEL_WIDTH;
        long width = lround(BAR_WIDTH * part_of_most(result, layout, measures[i].member));
        text_append(svg, "<rect x='%zu' y='%zu' width='%ld' height='16' fill='%s'/>", x, y - 12,
                    width, is_chosen ? "#e07b00" : "#4878a8");
        text_append(svg, "<text x='%zu' y='%zu'>%s</text>\n", x + width + 6, y,
                    measures[i].format(member_number(layout, measures[i].member)).text);
    }
}

/* It holds only our own words, so nothing needs escaping. */
char *plot_svg(const json_t *result) {
    size_t height = ROW_HEIGHT * (json_array_size(json_object_get(result, "layouts")) + 3);
    char *svg = text_format("<svg xmlns='http://www.w3.org/2000/svg' width='%zu' height='%zu' "
                            "font-family='sans-serif' font-size='13'>\n"
                            "<rect width='100%%' height='100%%' fill='white'/>\n",
                            NAME_WIDTH + COUNT_OF(measures) * PANEL_WIDTH, height);
    for (size_t i = 0; i < COUNT_OF(measures); i++)
        text_append(&svg, "<text x='%zu' y='%d' font-weight='bold'>%s</text>\n",
                    NAME_WIDTH + i * PANEL_WIDTH, ROW_HEIGHT, measures[i].heading);
    foreach (layout, result, "layouts")
        draw_row(result, layout, ROW_HEIGHT * (layout_index + 2), &svg);
    text_append(
        &svg,
        "<text x='%d' y='%zu' fill='#555'>* the default; the chosen layout is orange</text>\n"
        "</svg>\n",
        NAME_WIDTH, height - ROW_HEIGHT / 2);
    return svg;
}
