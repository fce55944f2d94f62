/* The space for a model, taken before its first byte, so that nothing else can count on it. */
#pragma once

#include "models/staging.h"
#include "types/config.h"

/* config is NULL outside a boot. The kubelet's thresholds count on its file systems only. */
int room_take(const Staging *staging, const Listing *listing, const Config *config, Error *err);
