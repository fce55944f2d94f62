/* The ways to install a driver. Each changes nothing until it has one that will do. */
#pragma once

#include "nvidia/packages.h"

int driver_install_packages(const GpuJob *job, Error *err);
int driver_install_runfile(const GpuJob *job, Error *err);
/* At the driver's exact version, unless it is there already. */
int fabric_manager_ensure(const GpuJob *job, const char *version, Error *err);
