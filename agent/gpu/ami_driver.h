/* The EKS GPU image carries three builds of one driver, and a unit that loads one at each boot. */
#pragma once

#include "gpu/node.h"

/* Waits for that unit, if the image has it and it is still at work. */
int ami_driver_wait(const GpuNode *node, Error *err);
/* The version that the image carries with these modules, or NULL. The caller frees it. */
char *ami_driver_version(ModuleFlavour modules);
bool ami_driver_is_installed(ModuleFlavour modules);
/* Takes the image's modules off the disk, and keeps its unit from putting them back. */
int ami_driver_retire(const GpuNode *node, Error *err);
int ami_driver_install(const GpuNode *node, ModuleFlavour modules, Error *err);
