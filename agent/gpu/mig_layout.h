/* What `gpuboot gpu-partition` does, in a child of its own. */
#pragma once

#include "types/config.h"

/*
 * Turns MIG on for each GPU and lays it out, in place of any instances that it has. With no profile
 * it turns MIG off. Fails with -EBUSY if another program has a GPU open, and -ERESTART if only a
 * reboot can change the mode.
 */
int mig_lay_out(const StringList *addresses, const MigConfig *config, Error *err);
