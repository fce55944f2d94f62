/* AWS refuses a signature whose time is 5 minutes off, and a clock can be wrong early in a boot. */
#pragma once

#include <stdbool.h>
#include <time.h>

/* The time to sign with. */
time_t aws_clock_now(void);
/* Takes a refusal's Date header. If that is far off, it corrects the time for every process. */
void aws_clock_correct(const char *date);
/* Whether the time has been corrected since aws_clock_now gave this one, a moment ago. */
bool aws_clock_has_jumped(time_t since);
