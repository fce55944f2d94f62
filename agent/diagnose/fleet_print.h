/* The summary that fleet_summarize gives, for people. */
#pragma once

#include <stdio.h>

#include "format/json.h"

/* In 100 columns and 40 lines, however many nodes there are. */
void fleet_print(const cJSON *summary, FILE *stream);
/* The median boot on a time axis, with each step's tail. */
void fleet_print_svg(const cJSON *summary, FILE *stream);
