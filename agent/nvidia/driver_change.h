/* The start and the end of replacing a driver, between which a boot can be cut off. */
#pragma once

#include "nvidia/ami_driver.h"

/*
 * Unloads the old driver, and leaves a mark until the install is whole. successor is
 * NULL unless the new one is the AMI's too. Fails with -EALREADY if a driver that fits has come
 * meanwhile.
 */
int driver_begin_change(const GpuJob *job, const AmiDriver *successor, Error *err);
bool driver_change_was_cut_off(void);
int driver_end_change(Error *err);
