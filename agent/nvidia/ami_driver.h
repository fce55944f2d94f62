/* The drivers that an EKS NVIDIA AMI carries, ready built, in whichever layout it has. */
#pragma once

#include "nvidia/ami_layout.h"

void ami_drivers_find(AmiDrivers *ret);
bool ami_driver_is_carried(void);
/* These ask the layout that the machine has. */
int ami_driver_check_replaceable(const AmiDriver *successor, Error *err);
int ami_driver_retire(const GpuJob *job, const AmiDriver *successor, Error *err);
/* Does nothing unless this version is one that the AMI carries. */
int ami_driver_finish(const GpuJob *job, const char *version, Error *err);
