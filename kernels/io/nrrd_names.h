/* NRRD has several spellings for most of its words, and takes each in any letter case. */
#pragma once

#include "proto/error.h"

/* The place of `word` among names that have a "|" between them; or -1. */
int nrrd_find_word(const char *word, const char *names);

/* The type of that name, or 0. */
corelane_dtype nrrd_find_type(const char *name);

/* The name that we write for a type, or NULL if NRRD lacks it. */
const char *nrrd_type_name(corelane_dtype dtype);
