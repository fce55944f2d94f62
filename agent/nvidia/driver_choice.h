/* Which drivers will do, for this config and this GPU. */
#pragma once

#include "nvidia/ami_driver.h"

/* The modules to install for a driver of this version, which may be NULL. */
ModuleFlavour driver_modules_for(const GpuJob *job, const char *version);
/* Fails with the reason why this version will not do. */
int driver_check_version(const GpuJob *job, const char *version, Error *err);
/* The newest of the versions that will do, or NULL. */
const char *driver_pick_version(const GpuJob *job, const StringList *versions);
/* The first of the AMI's own that will do, or NULL. */
const AmiDriver *driver_pick_carried(const GpuJob *job, const AmiDrivers *carried);
/* Whether that is the one that the AMI would take for this GPU by itself. */
bool driver_is_amis_choice(const GpuJob *job, const AmiDrivers *carried);
/* Says why none of the versions that `place` has will do. */
int driver_explain_none(const GpuJob *job, const StringList *versions, const char *place,
                        Error *err);
