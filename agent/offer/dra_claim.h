/* Whether the node can give a ResourceClaim what it has been allocated. No I/O. */
#pragma once

#include "format/json.h"

typedef struct DraStock {
    cJSON *devices; /* these two as dra_devices_make gives them */
    cJSON *faults;
    bool uses_mps;
} DraStock;

bool dra_result_is_ours(const cJSON *result);
/* Judges each of its results that is ours, with the opaque config that applies to it. */
int dra_claim_check(const cJSON *claim, const DraStock *stock, Error *err);
