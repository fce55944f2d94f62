/* The instance store's disks: one array under the node's busy folders, or each mounted alone. */
#pragma once

#include "types/config.h"

/* Runs on every boot. Returns 0 if the instance has no such disks, else 1. */
int disks_set_up(const InstanceConfig *instance, int64_t deadline_ms, Error *err);
/* Fails unless the disks are enough for the strategy, and blank, as after a stop and start. */
int disks_check_fresh(DiskStrategy strategy, int64_t deadline_ms, Error *err);
/* Where the array, or the first disk, is mounted; NULL if it is not. The caller frees it. */
char *disks_first_mount(const InstanceConfig *instance);
/* Whether path is on the instance store, whoever has mounted that. */
bool disks_hold(const char *path);
