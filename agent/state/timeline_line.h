/*
 * The timeline as the Node's annotation has it, since 0.1.0: "config 0.30+0.01*, driver 0.31+41.20
 * failed". That is each step's start and length in seconds, with * on the critical path.
 */
#pragma once

#include "state/timeline.h"

/* The caller frees it. */
char *timeline_line_format(const Timeline *timeline);
/* Anyone can write an annotation, so this takes only plain names, each once, and sane times. */
bool timeline_line_parse(const char *line, Timeline *ret);
