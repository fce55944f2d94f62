/* What every GPU container gets of the driver, as `nvidia-ctk cdi generate` has it. */
#pragma once

#include "state/gpu_inventory.h"

void cdi_add_driver(const GpuInventory *inventory, const char *toolkit_version, cJSON *edits);
