/* Which drivers run which CUDA. */
#pragma once

#include <stdbool.h>

/*
 * The oldest driver branch that runs a request ("12.2", "12", ">=12.2") in full, PTX included.
 * A release newer than the table gets the table's last branch, and the driver has the last word.
 */
long cuda_oldest_branch(const char *request);
/* Whether a driver whose newest CUDA is ceiling ("13.0") runs the request, which may be NULL. */
bool cuda_runs_under(const char *request, const char *ceiling);
