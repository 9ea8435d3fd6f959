/* A sweep's throughput, latency, CPU use and memory, as bars on a terminal or in an SVG picture. */
#pragma once

#include <jansson.h>

void plot_print(const json_t *result);

/* For the caller to free. */
char *plot_svg(const json_t *result);
