/* What one of the four GPU steps works from: the config, the machine and its deadline. */
#pragma once

#include <limits.h>

#include "catalog/gpu_types.h"
#include "gpu/discover.h"
#include "types/facts.h"

typedef struct DriverHolders DriverHolders;

typedef struct GpuJob {
    const GpuConfig *config;
    const Facts *facts;
    const Config *document; /* of which config is a part */
    bool first_join;
    bool unproven;    /* no GPU has been offered yet, so the driver may still be changed */
    bool preparing;   /* nothing is loaded or started, and there may be no GPU */
    int64_t start_ms; /* of the step */
    int64_t deadline_ms;
    /* Set by gpu_job_look. */
    const GpuHardware *hardware;
    const GpuType *type;    /* NULL for one newer than the table */
    const GpuModel *model;  /* likewise */
    DriverHolders *holders; /* set by the driver step */
} GpuJob;

/* No other call returns this much. */
#define GPU_NOTHING_TO_DO INT_MAX

typedef int GpuStep(const GpuJob *job, Error *err);

bool gpu_job_has_work(const GpuJob *job);
/* The job keeps a pointer to ret_hardware. */
void gpu_job_look(GpuJob *job, GpuHardware *ret_hardware);
/* Fails if the bus has fewer GPUs than the instance type. */
int gpu_job_check_count(const GpuJob *job, Error *err);
bool gpu_job_needs_fabric_manager(const GpuJob *job);
