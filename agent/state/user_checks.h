/* How each of the user's checks has ended in this boot. */
#pragma once

#include "state/gpu_results.h"
#include "types/health.h"

/* Not run, also if it has only with another command; passed; a warning; or failed. */
Outcome user_check_outcome(const UserCheck *check);
int user_check_publish(const UserCheck *check, bool has_passed, Error *err);
