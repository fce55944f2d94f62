/* The CDI spec through which containerd gives a container a GPU, its libraries and the models. */
#pragma once

#include "state/gpu_inventory.h"
#include "types/config.h"

#define CDI_OUTDATED 1

/*
 * Whether the spec still names the files and sockets that the host has. Fails if the driver's own
 * libraries have gone, which no spec can make up for.
 */
int cdi_check(const Config *config, const GpuInventory *inventory, Error *err);
/* In /run, so that each boot writes it anew for the driver and device numbers that it has. */
int cdi_write(const Config *config, const GpuInventory *inventory, const char *toolkit_version,
              Error *err);
/* The name by which a container gets this device without waiting for the models. Free it. */
int cdi_lend(const Config *config, const char *device, char **ret, Error *err);
void cdi_take_back(void);
