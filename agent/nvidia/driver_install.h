/* The ways to install a driver. Each changes nothing until it has one that will do. */
#pragma once

#include "nvidia/ami_driver.h"
#include "nvidia/packages.h"

int driver_install_packages(const GpuNode *node, Error *err);
int driver_install_runfile(const GpuNode *node, Error *err);
/* At the driver's exact version, unless it is there already. */
int fabric_manager_ensure(const GpuNode *node, const char *version, Error *err);

/*
 * In driver.c. Unloads the old driver, and leaves a mark until the install is whole. successor is
 * NULL unless the new one is the AMI's too. Fails with -EALREADY if a driver that fits has come
 * meanwhile.
 */
int driver_begin_change(const GpuNode *node, const AmiDriver *successor, Error *err);
bool driver_change_was_cut_off(void);
