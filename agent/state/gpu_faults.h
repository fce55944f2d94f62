/* The faults that the GPUs have had since their checks. They last for this boot. */
#pragma once

#include "state/gpu_inventory.h"

/* An object from a GPU's position to its fault, never NULL. The caller frees it. */
cJSON *gpu_faults_read(void);
int gpu_faults_publish(const cJSON *faults, Error *err);
/* Returns false if that GPU has one already. */
bool gpu_faults_add(cJSON *faults, size_t position, const Error *fault);
/* Gives each GPU that has no fault yet its own. */
void gpu_faults_apply(const cJSON *faults, GpuInventory *inventory);
