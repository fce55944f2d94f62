/* Keeps every resource registered, and learns from the kubelet what it has taken up. */
#pragma once

#include "offer/device_ids.h"
#include "offer/outlet.h"
#include "offer/plugin.h"

typedef struct PluginSlot {
    Plugin *plugin;
    int64_t next_try_ms;
} PluginSlot;

typedef struct Plugins {
    PluginSlot *slots;
    size_t count;
    int change_fd;
    int directory_fd;
    const char *kubelet_root;
    cJSON *positions; /* see device_ids.h */
    bool positions_unsaved;
    StringList old_ids; /* listed, or listed as healthy, only because pods hold them */
    int64_t next_release_ms;
    bool confirmed; /* the kubelet lists exactly the healthy devices */
    int64_t unconfirmed_since_ms;
    int64_t rival_watch_ends_ms;
    int64_t next_look_ms;
} Plugins;

int plugins_open(Plugins *ret, Error *err);
OfferState plugins_offer(Plugins *plugins, const Offer *offer, int64_t *wake_ms);
/* Closes every socket at once. */
void plugins_close(Plugins *plugins);
/* Keeps up the last offer. plugins_offer does that too. */
void plugins_tend(Plugins *plugins, int64_t *wake_ms);
/* Whether another plugin offers NVIDIA GPUs to this kubelet. Lowers *wake_ms as well. */
bool plugins_find_rival(Plugins *plugins, const char *instance_id, int64_t *wake_ms);
