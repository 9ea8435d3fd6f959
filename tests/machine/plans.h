/* Planning for a described machine, and the checks that every plan must pass. */
#pragma once

#include "scheduler/machine/machine.h"
#include "tests/support/check.h"

#define MAX_TEST_CPUS 512

/* From an hwloc synthetic string, or the name of a file in topologies/. */
struct machine describe_machine(const char *topology);

/* Fails the test unless the lanes are disjoint, inside the allowed set and as wide together as the
 * cores that the report names. */
struct layout plan_checked(const struct machine *machine, struct layout_request request);

/* Compares the lanes with a text such as "0,1 2,3". An unpinned lane of 2 threads is "2t", and one
 * with more or fewer CPUs than threads "2t@0,1,2". */
void assert_lanes(const struct machine *machine, struct layout_request request, const char *lanes);

/* Checks the budget and the limit that the report names for it. */
void assert_cores(const struct machine *machine, struct layout_request request, int cores,
                  const char *limited_by);

/* Checks that there is one warning and that it contains `text`, or none for NULL. */
void assert_warns(const struct machine *machine, struct layout_request request, const char *text);

const struct cpu *find_cpu(const struct machine *machine, int id);

#define REQUEST(...) ((struct layout_request){__VA_ARGS__})
