/* An operation's parameters, as the catalogue describes them and as flags give them. */
#pragma once

#include <jansson.h>

#include "arguments.h"

/* What a parameter is, its choices and its default, for the caller to free. */
char *parameter_describe(const json_t *parameter);

/* Parameters with the memory that they point to. */
struct parameters {
    corelane_param *items;
    size_t count;
    void **blocks;
    size_t block_count;
};

void parameters_add(struct parameters *parameters, corelane_param value);

/* Adds the value of a flag, read as the parameter's type, or prints why not and returns false. */
bool parameters_parse(struct parameters *parameters, const json_t *parameter,
                      const struct given_flag *given);
void parameters_free(struct parameters *parameters);
