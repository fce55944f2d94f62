/* Whatever the AMI's own units do about the driver in a boot, under any name. */
#pragma once

#include "gpu/job.h"

/* Returns once they have finished. It never waits for a unit that waits for gpuboot. */
int ami_setup_wait(const GpuJob *job, Error *err);
/* "UNIT has failed: its last words", if one that sets the driver up has. The caller frees it. */
char *ami_setup_failure(void);
