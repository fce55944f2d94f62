/* AWS refuses a signature whose time is 5 minutes off, and a clock can be wrong early in a boot. */
#pragma once

#include <stdbool.h>
#include <time.h>

/* The time to sign with. */
time_t aws_clock_now(void);
/* Takes a refusal's Date header. Returns true if that has corrected the time, for every process. */
bool aws_clock_correct(const char *date);
