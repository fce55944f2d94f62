/* The checks that only read one GPU. What it does not answer is no fault. For a child process. */
#pragma once

#include "gpu/nvml.h"
#include "state/gpu_results.h"
#include "types/health.h"

typedef struct Sensor {
    const Nvml *nvml;
    NvmlDevice device;
    const HealthConfig *health;
} Sensor;

/*
 * Those whose value can change: ecc, recovery, sram and wear. Under MIG the count of ECC errors may
 * be one device's business, so a caller can leave that out.
 */
void readings_take(const Sensor *sensor, bool counts_ecc_errors, CheckResults *results);
/* repairs, inforom and slowdown, which is sampled for a second if there is one. */
void readings_take_at_start(const Sensor *sensor, CheckResults *results);

/* The reasons for a slowdown that are no part of normal work, or -1 if the GPU does not say. */
int readings_slowdown(const Sensor *sensor);
/* For reasons that have lasted. */
void readings_judge_slowdown(int reasons, CheckResult *result);
/* For each NVLink '1' if it is up, '0' if it is down, or '?'. The caller frees it. */
char *readings_links(const Sensor *sensor);
