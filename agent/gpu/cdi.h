/* The CDI spec through which containerd gives a container a GPU and the driver's libraries. */
#pragma once

#include "state/gpu_inventory.h"

/* In /run, so that each boot writes it anew for the driver and device numbers that it has. */
int cdi_write(const GpuInventory *inventory, const char *toolkit_version, Error *err);
