/* The quick checks: of the GPUs side by side, each in a child, and then of them together. */
#pragma once

#include "gpu/job.h"
#include "gpu/probe.h"

/*
 * Leaves alone those that the inventory has as passed: a pod may hold them. The libraries must be
 * of module_version, unless it only reads.
 */
void checks_run(const GpuJob *job, const char *module_version, ProbeChanges changes,
                GpuInventory *inventory);
/*
 * Gives each GPU that has no fault the one that follows from its results. Those that had passed
 * before are left to `serve`, which withdraws a GPU without taking it from its pods.
 */
void checks_judge(const HealthConfig *health, const GpuInventory *before, GpuInventory *inventory);
