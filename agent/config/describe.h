/* Each value in force, with where it came from, for people to read. */
#pragma once

#include <stdio.h>

#include "types/config.h"

/* The document, with the values that may hold secrets hidden. The caller frees it. */
cJSON *config_without_secrets(const Config *config);
/* Hides those too. */
void config_describe(const Config *config, FILE *stream);
