/* The devices of the node's ResourceSlice, with the names of NVIDIA's DRA driver. No I/O. */
#pragma once

#include "offer/outlet.h"

/* With shares and taints. ret_faults gets, by name, why a device's own GPU is unfit. */
cJSON *dra_devices_make(const Offer *offer, cJSON *ret_faults);
/* Whether any needs what only some clusters have. */
bool dra_devices_use_gates(const cJSON *devices);
bool dra_devices_are_shared(const cJSON *devices);
/*
 * Cuts them down to what the cluster can do, given the same devices as it would store them. Without
 * taints, a tainted device is left out. Without shares it is whole, or left out if must_share.
 */
void dra_devices_fit(cJSON *devices, const cJSON *stored, bool must_share);
