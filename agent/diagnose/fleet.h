/* What the Nodes of a cluster say of their boots, summed up. No I/O. */
#pragma once

#include "format/json.h"

#define FLEET_SIZE_LIMIT ((size_t)1 << 30)
#define FLEET_SLOWEST_COUNT 5

/*
 * Reads what `kubectl get nodes -o json` prints, and gives the object of `fleet --json`. Fails with
 * -EINVAL.
 */
int fleet_summarize(const Buffer *text, cJSON **ret, Error *err);
