/* Each value in force, with where it came from, for people to read. */
#pragma once

#include <stdio.h>

#include "model/config.h"

/* Leaves out the values that may hold secrets: the environment and containerd's config. */
void config_describe(const Config *config, FILE *stream);
