/* The driver that the machine has, and whether it will do. */
#pragma once

#include "nvidia/ami_layout.h"
#include "nvidia/modules.h"

/* The one that is loaded; else, and in `prepare`, the one on the disk. */
void driver_find(const GpuJob *job, KernelDriver *ret);
/* Fails with the reason why it will not. */
int driver_check_fit(const GpuJob *job, const KernelDriver *driver, Error *err);

/* What else on the machine tells of GRID, whose modules carry no mark. */
typedef struct GridSigns {
    AmiDrivers carried;
    bool has_daemon;
} GridSigns;

/* The same judgement, with no look at the machine. */
int driver_judge_fit(const GpuJob *job, const KernelDriver *driver, const GridSigns *signs,
                     Error *err);
