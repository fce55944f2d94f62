/* What `gpuboot gpu-watch` does, in a child of `serve`. */
#pragma once

#include <stdio.h>

#include "state/gpu_inventory.h"
#include "types/health.h"

#define WATCH_BEAT_MS 5000

/*
 * Writes a line of JSON whenever a GPU's results change, as {position, checks}, and for a fault of
 * one MIG device, as {position, mig, xid, message, fix}. At least every WATCH_BEAT_MS it writes an
 * object, mostly empty, from the position of each GPU whose events it cannot get to the reason.
 * Returns only when it fails, or nobody reads any more.
 */
int watch_gpus(const GpuInventory *inventory, const HealthConfig *health, FILE *stream, Error *err);
