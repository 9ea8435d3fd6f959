/* The operations that workers announce, and their parameters as command-line flags. */
#pragma once

#include <jansson.h>

#include "arguments.h"

/* Opens a pool of one thread with the plug-ins of `options`, for checks and look-ups. */
int catalogue_open_pool(const corelane_pool_options *options, corelane_pool **pool);

/* The operations report. Returns an exit status. */
int catalogue_fetch(const corelane_pool_options *options, json_t **catalogue);

/* Each makes the formats known to suffixes.h. The second returns an exit status. */
void catalogue_learn_formats(const json_t *catalogue);
int catalogue_ask_formats(corelane_pool *pool);

/* Dashes in `name` stand for underscores. NULL if there is none. */
const json_t *catalogue_find(const json_t *catalogue, const char *name);

/* Prints that there is no such operation, or command, and the nearest. Returns EXIT_USAGE. */
int catalogue_refuse(const json_t *catalogue, const char *name, bool may_be_command);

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
