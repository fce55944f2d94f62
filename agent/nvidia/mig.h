/* Gives every GPU the config's MIG layout. Instances never outlast a boot. */
#pragma once

#include "gpu/job.h"

/*
 * With no profile it turns MIG off, but only where an earlier config had turned it on: a script may
 * have too. An A100 may need a reboot, which is asked for once, and only before the first join.
 */
int mig_set_up(const GpuJob *job, Error *err);
