/* What `gpuboot gpu-watch` does, in a child of `serve`. */
#pragma once

#include <stdio.h>

#include "state/gpu_inventory.h"

#define WATCH_BEAT_MS 5000

/*
 * Writes a line of JSON for each fault, as {position, message, fix}. At least every WATCH_BEAT_MS
 * it writes an object, mostly empty, from the position of each GPU whose events it cannot get to
 * the reason. Returns only when it fails, or nobody reads any more.
 */
int watch_gpus(const GpuInventory *inventory, FILE *stream, Error *err);
bool xid_is_fatal(unsigned long long xid);
