/* The work of gpuboot-models.service, which outlasts the boot's step and any try of it. */
#pragma once

#include "models/sweep.h"
#include "types/facts.h"

/* Fetches, delivers and sweeps, and returns once nothing is left to do. */
void keeper_run(const ModelPlaces *places, const Facts *facts);
