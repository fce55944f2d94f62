/* An `init` by hand that fails or is cut off has no next try, since its unit has long ended well.
 */
#pragma once

#include "serve/situation.h"

/* Restarts that unit if work is left and nobody is at it. *next_look_ms starts at 0. */
void unfinished_boot_tend(const Situation *situation, int64_t *next_look_ms);
