/* The ways to install a driver. Each changes nothing until it has one that will do. */
#pragma once

#include "nvidia/packages.h"

int driver_install_packages(const GpuNode *node, Error *err);
int driver_install_runfile(const GpuNode *node, Error *err);
/* At the driver's exact version, unless it is there already. */
int fabric_manager_ensure(const GpuNode *node, const char *version, Error *err);
