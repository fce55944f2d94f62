/*
 * The IDs under which devices are listed. A free device has its UUID. One that a pod holds keeps
 * the ID that the pod was given, since the kubelet would reject the pod once that was gone: after a
 * stop and start that is another GPU's UUID, and after an upgrade 0.1.0's
 * "gpuboot-POSITION::REPLICA".
 */
#pragma once

#include "format/json.h"
#include "offer/offer.h"

/* Each UUID that has been listed on this instance, to its device's position. Never NULL. */
cJSON *device_ids_load(const char *instance_id);
int device_ids_save(const char *instance_id, const cJSON *positions, Error *err);
/* Whether gpuboot has listed this ID. */
bool device_id_is_ours(const cJSON *positions, const char *id);
/* Appends gpuboot's IDs in the kubelet's checkpoint, where a deleted pod's stay until it is saved.
 */
void device_ids_read_held(const cJSON *positions, StringList *ret);

/*
 * Gives the devices that pods hold their old IDs, which it appends to ret_old, and brings positions
 * up to date. Returns whether those have changed.
 */
bool device_ids_keep_held(Resources *resources, const StringList *held, cJSON *positions,
                          StringList *ret_old);
