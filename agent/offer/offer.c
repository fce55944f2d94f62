#include "offer/offer.h"

#include "gpu/mps.h"

static Resource *find_or_add(const GpuConfig *config, const MigDevice *mig, Resources *resources)
{
    const char *profile = mig ? mig->profile : NULL;
    AUTO_FREE char *name = gpu_resource_name(config, profile);
    for (size_t i = 0; i < resources->count; i++) {
        if (text_equal(resources->items[i].name, name))
            return &resources->items[i];
    }
    Resource *resource = ARRAY_APPEND(resources->items, resources->count);
    *resource = (Resource){TAKE(name), .sharing = gpu_sharing_of(config, profile)};
    return resource;
}

static void add_replicas(const GpuConfig *config, const GpuInventory *inventory, size_t position,
                         const MigDevice *mig, Resources *resources)
{
    const GpuDevice *gpu = &inventory->gpus[position];
    const char *cdi_name = mig ? mig->cdi_name : gpu->cdi_name;
    Resource *resource = find_or_add(config, mig, resources);
    const char *uuid = mig ? mig->uuid : gpu->uuid;
    int replicas = resource->sharing.replicas;
    resource->is_of_whole_gpus = (resource->count == 0 || resource->is_of_whole_gpus) && !mig &&
                                 replicas == 1 && position < GPU_TOPOLOGY_LIMIT;
    for (int replica = 0; replica < replicas; replica++) {
        OfferedDevice *device = ARRAY_APPEND(resource->devices, resource->count);
        *device = (OfferedDevice){
            .replica = replica,
            .cdi_name = xstrdup(cdi_name),
            .gpu = position,
            .numa_node = gpu->numa_node,
            .memory_limit_mib = mps_memory_mib(gpu, replicas),
            .healthy = gpu->fault.code == 0 && (!mig || mig->fault.code == 0),
        };
        /* As NVIDIA's plugin has them, which is how dcgm-exporter tells whose GPU it is. */
        if (!uuid)
            device->id = offered_id_by_position(device);
        else if (replicas > 1)
            device->id = xasprintf("%s::%d", uuid, replica);
        else
            device->id = xstrdup(uuid);
    }
}

const char *offered_position(const OfferedDevice *device)
{
    return strchr(device->cdi_name, '=') + 1;
}

char *offered_id_by_position(const OfferedDevice *device)
{
    return xasprintf(OFFER_POSITION_PREFIX "%s::%d", offered_position(device), device->replica);
}

void offer_make(const GpuConfig *config, const GpuInventory *inventory, Resources *ret)
{
    for (size_t position = 0; position < inventory->count; position++) {
        const GpuDevice *gpu = &inventory->gpus[position];
        if (gpu->mig_count == 0 && (config->mig.profiles.count == 0 || gpu->fault.code == 0))
            add_replicas(config, inventory, position, NULL, ret);
        for (size_t i = 0; i < gpu->mig_count; i++)
            add_replicas(config, inventory, position, &gpu->mig_devices[i], ret);
    }
    for (size_t i = 0; i < ret->count; i++)
        topology_of(inventory, &ret->items[i].topology);
    if (config->health.withdraws_node && gpu_inventory_has_any_fault(inventory))
        resources_withhold(ret);
}

void resources_withhold(Resources *resources)
{
    for (Resource *each = resources->items; each < resources->items + resources->count; each++) {
        for (size_t i = 0; i < each->count; i++)
            each->devices[i].healthy = false;
    }
}

const OfferedDevice *resource_find(const Resource *resource, const char *id)
{
    const OfferedDevice *renamed = NULL;
    for (size_t i = 0; i < resource->count; i++) {
        if (text_equal(resource->devices[i].id, id))
            return &resource->devices[i];
        if (text_equal(resource->devices[i].former_id, id))
            renamed = &resource->devices[i];
    }
    return renamed;
}

void resource_succeed(Resource *next, const Resource *previous)
{
    for (size_t i = 0; i < next->count && next->count == previous->count; i++) {
        const OfferedDevice *before = &previous->devices[i];
        text_replace(&next->devices[i].former_id,
                     text_equal(before->id, next->devices[i].id) ? before->former_id : before->id);
    }
}

size_t resource_count_healthy(const Resource *resource)
{
    size_t healthy = 0;
    for (size_t i = 0; i < resource->count; i++)
        healthy += resource->devices[i].healthy;
    return healthy;
}

bool resource_equal(const Resource *a, const Resource *b)
{
    bool equal = text_equal(a->name, b->name) && a->count == b->count;
    for (size_t i = 0; i < a->count && equal; i++)
        equal = text_equal(a->devices[i].id, b->devices[i].id) &&
                a->devices[i].healthy == b->devices[i].healthy;
    return equal;
}

void resource_clear(Resource *resource)
{
    for (size_t i = 0; i < resource->count; i++) {
        free(resource->devices[i].id);
        free(resource->devices[i].former_id);
        free(resource->devices[i].cdi_name);
    }
    free(resource->devices);
    free(resource->name);
    *resource = (Resource){0};
}

void resources_clear(Resources *resources)
{
    for (size_t i = 0; i < resources->count; i++)
        resource_clear(&resources->items[i]);
    free(resources->items);
    *resources = (Resources){0};
}

static void choose_whole_gpus(const Resource *resource, const StringList *available, size_t size,
                              StringList *chosen)
{
    const OfferedDevice *end = resource->devices + resource->count;
    GpuSet free_gpus = 0, required = 0;
    for (const OfferedDevice *device = resource->devices; device < end; device++) {
        free_gpus |= (GpuSet)list_contains(available, device->id) << device->gpu;
        required |= (GpuSet)list_contains(chosen, device->id) << device->gpu;
    }
    GpuSet more = topology_choose(&resource->topology, free_gpus, required, (int)size) & ~required;
    for (const OfferedDevice *device = resource->devices; device < end && chosen->count < size;
         device++) {
        if (more >> device->gpu & 1)
            list_add(chosen, device->id);
    }
}

/* The replicas of one GPU or MIG device stand together, so a run of `replicas` is one of those. */
void resource_choose(const Resource *resource, const StringList *available, size_t size,
                     StringList *chosen)
{
    if (resource->is_of_whole_gpus)
        choose_whole_gpus(resource, available, size, chosen);
    size_t replicas = (size_t)resource->sharing.replicas, units = resource->count / replicas;
    AUTO_FREE bool *is_free = xcalloc(resource->count + 1, sizeof(*is_free));
    AUTO_FREE size_t *free_count = xcalloc(units + 1, sizeof(*free_count));
    AUTO_FREE size_t *taken_count = xcalloc(units + 1, sizeof(*taken_count));
    for (size_t i = 0; i < resource->count; i++) {
        bool taken = list_contains(chosen, resource->devices[i].id);
        is_free[i] = !taken && list_contains(available, resource->devices[i].id);
        free_count[i / replicas] += is_free[i];
        taken_count[i / replicas] += taken;
    }
    while (chosen->count < size) {
        size_t best = 0;
        for (size_t unit = 1; unit < units; unit++) {
            if (free_count[unit] > free_count[best] ||
                (free_count[unit] == free_count[best] && taken_count[unit] < taken_count[best]))
                best = unit;
        }
        if (free_count[best] == 0)
            return;
        size_t device = best * replicas;
        while (!is_free[device])
            device++;
        is_free[device] = false;
        free_count[best]--;
        taken_count[best]++;
        list_add(chosen, resource->devices[device].id);
    }
}
