/* Why the node is not ready, and what else is amiss. */
#pragma once

#include "types/config.h"
#include "types/diagnostics.h"
#include "types/facts.h"

/* config and facts are zeroed if there is no plan. The config's proxy must have been exported. */
void doctor_examine(const Config *config, const Facts *facts, Diagnostics *diagnostics);
/* The object of `doctor --json`. The caller frees it. */
cJSON *doctor_to_json(const Diagnostics *diagnostics);
