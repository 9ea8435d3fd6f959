#include "spare.h"

#include <math.h>
#include <sys/resource.h>

#include "machine/plans.h"
#include "member.h"
#include "proto/os.h"

static double used_seconds(int who) {
    struct rusage usage = {0};
    getrusage(who, &usage);
    return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1e-6;
}

double spare_seconds(const json_t *plan) {
    struct os_set cpus = {{0}};
    foreach (cpu, json_object_get(plan, "topology"), "cpus") {
        if (plan_may_use(plan, member_integer(cpu, "cpu")))
            os_set_add(&cpus, member_integer(cpu, "cpu"));
    }
    double idle = os_idle_seconds(&cpus);
    return idle > 0 ? idle + used_seconds(RUSAGE_SELF) + used_seconds(RUSAGE_CHILDREN) : NAN;
}
