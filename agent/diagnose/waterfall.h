/* The boot's timeline as a picture, with its critical path marked. */
#pragma once

#include <stdio.h>

#include "state/timeline.h"

void waterfall_print(const Timeline *timeline, FILE *stream);
void waterfall_print_svg(const Timeline *timeline, FILE *stream);
