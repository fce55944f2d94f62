/* What has been found on the GPUs since their checks. It lasts for this boot. */
#pragma once

#include "state/gpu_inventory.h"
#include "types/health.h"

/*
 * An object from a GPU's position to its fault, never NULL. The caller frees it. It also has the
 * checks' latest results, under "results", and MIG devices' faults, under "POSITION:INDEX".
 */
cJSON *gpu_faults_read(void);
int gpu_faults_publish(const cJSON *faults, Error *err);
/* These return false if it has one already. */
bool gpu_faults_add(cJSON *faults, size_t position, const Error *fault);
bool gpu_faults_add_for_mig(cJSON *faults, size_t position, size_t index, const Error *fault,
                            int xid);
/* A failure stays, and any other result gives way to a later one. */
void gpu_faults_note_results(cJSON *faults, size_t position, const cJSON *results);
/* Makes the faults follow from the results under these settings, which may have changed. */
void gpu_faults_judge(cJSON *faults, const GpuInventory *checked, const HealthConfig *health);
/* Gives each GPU its results, and each device that has no fault yet its own. */
void gpu_faults_apply(const cJSON *faults, GpuInventory *inventory);
