/* `corelane OP` and `corelane convert`: one job from files to files. */
#pragma once

/* Runs convert, or the operation that argv[0] names. Their flags come from the workers. Returns an
 * exit status. */
int operate(int argc, char **argv);
