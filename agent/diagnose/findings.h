/* What the checks have found, by GPU, EFA and check: for `status` and `gpu-probe`. */
#pragma once

#include <stdio.h>

#include "gpu/efa.h"
#include "state/gpu_inventory.h"
#include "types/config.h"

typedef struct Findings {
    GpuInventory inventory;
    Efas efas;
    const Config *config; /* for the user's checks, or NULL */
} Findings;

/* Without in_full, a GPU's passes are only counted. */
void findings_print(const Findings *findings, bool in_full, FILE *stream);
/* Sets "gpus", "efas" and "checks". */
void findings_add_to_json(const Findings *findings, cJSON *json);
void findings_clear(Findings *findings);
#define AUTO_FINDINGS AUTO(findings_clear)
