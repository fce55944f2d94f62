/* What each way of carrying drivers on an AMI has to offer. */
#pragma once

#include "gpu/job.h"

typedef struct AmiDriver AmiDriver;

typedef struct AmiDrivers {
    AmiDriver *items; /* the AMI's own choice first, then the oldest */
    size_t count;
} AmiDrivers;

typedef struct AmiLayout {
    void (*list)(AmiDrivers *ret);
    /* Fails if no driver from elsewhere could last on it. May be NULL. */
    int (*check_replaceable)(Error *err);
    /* Keeps the AMI from putting a driver of its own over the successor, which may be NULL. */
    int (*retire)(const GpuJob *job, const AmiDriver *successor, Error *err);
    int (*install)(const GpuJob *job, const AmiDriver *driver, Error *err);
    /* Does what the AMI leaves undone if it fails once its modules are in place. May be NULL. */
    int (*finish)(const GpuJob *job, const AmiDriver *driver, Error *err);
} AmiLayout;

struct AmiDriver {
    const AmiLayout *layout;
    char *version;
    ModuleFlavour modules;
    char *place;   /* where the layout keeps it */
    bool in_place; /* the AMI, or gpuboot, has recorded that these are the installed modules */
};

extern const AmiLayout ami_archives;
extern const AmiLayout ami_trees;

void ami_drivers_clear(AmiDrivers *drivers);
#define AUTO_AMI_DRIVERS AUTO(ami_drivers_clear)
/* A drop-in that makes systemd skip one of the AMI's units from now on. */
int ami_unit_switch_off(const char *unit, Error *err);
