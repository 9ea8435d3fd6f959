#include "spare.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "machine/plans.h"

/* The columns of a CPU's line in /proc/stat. */
enum { NUMBER, USER, NICE, SYSTEM, IDLE, IO_WAIT, COLUMNS };

static double used_seconds(int who) {
    struct rusage usage = {0};
    getrusage(who, &usage);
    return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1e-6;
}

double spare_seconds(const json_t *plan) {
    FILE *file = fopen("/proc/stat", "re");
    if (!file)
        return NAN;
    int64_t ticks = 0;
    char line[512];
    while (fgets(line, sizeof line, file) && strncmp(line, "cpu", 3) == 0) {
        int64_t values[COLUMNS];
        char *at = line + 3;
        for (int i = 0; i < COLUMNS; i++)
            values[i] = strtoll(at, &at, 10);
        if (isdigit((unsigned char)line[3]) && plan_may_use(plan, values[NUMBER]))
            ticks += values[IDLE] + values[IO_WAIT];
    }
    fclose(file);
    if (ticks == 0)
        return NAN;
    return (double)ticks / (double)sysconf(_SC_CLK_TCK) + used_seconds(RUSAGE_SELF) +
           used_seconds(RUSAGE_CHILDREN);
}
