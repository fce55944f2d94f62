/* The machine as the four GPU steps see it. */
#pragma once

#include "catalog/gpu_types.h"
#include "gpu/discover.h"
#include "types/facts.h"

typedef struct DriverHolders DriverHolders;

typedef struct GpuNode {
    const GpuConfig *config;
    const Facts *facts;
    bool first_join;
    bool unproven;    /* no GPU has been offered yet, so the driver may still be changed */
    bool preparing;   /* nothing is loaded or started, and there may be no GPU */
    int64_t start_ms; /* of the step */
    int64_t deadline_ms;
    /* Set by gpu_node_look. */
    const GpuHardware *hardware;
    const GpuType *type;    /* NULL for one newer than the table */
    const GpuModel *model;  /* likewise */
    DriverHolders *holders; /* set by the driver step */
} GpuNode;

#define GPU_NOTHING_TO_DO 1

typedef int GpuStep(const GpuNode *node, Error *err);

bool gpu_node_has_work(const GpuNode *node);
/* The node keeps a pointer to ret_hardware. */
void gpu_node_look(GpuNode *node, GpuHardware *ret_hardware);
/* Fails if the bus has fewer GPUs than the instance type. */
int gpu_node_check_count(const GpuNode *node, Error *err);
bool gpu_node_needs_fabric_manager(const GpuNode *node);
