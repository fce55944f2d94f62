/* The devices that the node offers, by resource, as a pure function of its GPUs and its config. */
#pragma once

#include "offer/topology.h"
#include "types/config.h"

/* Before the position, in the ID of a device whose UUID is unknown or taken. */
#define OFFER_POSITION_PREFIX "gpuboot-"

typedef struct OfferedDevice {
    char *id;        /* "UUID", or "UUID::REPLICA" if it is shared; but see device_ids.h */
    char *former_id; /* that the kubelet may still ask for, or NULL */
    int replica;
    char *cdi_name; /* replicas of one GPU or MIG device share it */
    size_t gpu;     /* its GPU's position */
    int numa_node;
    int memory_limit_mib; /* under MPS */
    bool healthy;
} OfferedDevice;

typedef struct Resource {
    char *name;
    SharingConfig sharing;
    bool is_of_whole_gpus; /* each device is one, and shared by no pods */
    Topology topology;
    OfferedDevice *devices;
    size_t count;
} Resource;

typedef struct Resources {
    Resource *items;
    size_t count;
} Resources;

void offer_make(const GpuConfig *config, const GpuInventory *inventory, Resources *ret);
/* Keeps them listed, for the pods that hold them, but lets no other pod have one. */
void resources_withhold(Resources *resources);
/* "0", or "0:2" for a MIG device. It is the same on every boot. */
const char *offered_position(const OfferedDevice *device);
/* The caller frees it. */
char *offered_id_by_position(const OfferedDevice *device);
/* By its ID or its former one. */
const OfferedDevice *resource_find(const Resource *resource, const char *id);
size_t resource_count_healthy(const Resource *resource);
bool resource_equal(const Resource *a, const Resource *b);
/* Notes in next the IDs that its devices had before. */
void resource_succeed(Resource *next, const Resource *previous);
void resource_clear(Resource *resource);
void resources_clear(Resources *resources);
#define AUTO_RESOURCES AUTO(resources_clear)

/* Adds to chosen until it has `size`: whole GPUs by topology, and shares from the least used GPU.
 */
void resource_choose(const Resource *resource, const StringList *available, size_t size,
                     StringList *chosen);
