/* Reads a pipeline's YAML into a program, keeping where each step and parameter was written. */
#pragma once

#include "proto/program.h"

#define PIPELINE_MAX_BYTES ((size_t)1 << 20)

/* Fills a program that has its name and its default labels. */
corelane_status program_read_yaml(struct span text, msgpack_zone *zone,
                                  struct program_text *program, corelane_error *err);
