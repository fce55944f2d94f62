/* An acceptance run, from the question to the removal of what it has made. */
#pragma once

#include "accept/trial.h"

/* objects is from trial_pool_make. Returns whether every check has passed and all is removed or
 * kept. */
bool trial_run(Trial *trial, const cJSON *objects, bool asks, bool keeps);
