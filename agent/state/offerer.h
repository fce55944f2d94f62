/* Who offers the GPUs now. */
#pragma once

#include "types/config.h"

/* The one that the document names, unless gpuboot has yielded to another. */
Offerer offerer_in_force(const GpuConfig *config, const char *instance_id);
/* Records a yield, which lasts as long as the instance. */
int offerer_yield_to(Offerer other, const char *instance_id, Error *err);
