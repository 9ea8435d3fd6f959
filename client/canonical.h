/* A program as one line of text that depends only on what the program says. Resume records and
 * loader states hold digests of it, so the same program must always give the same line. */
#pragma once

#include "proto/program.h"

/* Appends the line, with no NUL. */
void program_write_text(const struct program_text *program, struct writer *text);
