/* libnvidia-ml: Multi-Instance GPU. */
#include "nvml_device.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    COMPUTE_SLICES = 7,
    MEMORY_SLICES = 8,
};

/* A GPU instance's handle is that of its first MIG device; a compute instance's, its own. */
#define DEVICE_OF(instance) ((nvmlDevice_t)(instance))

#define REQUIRE_MIG_MODE(device, valid)                                                            \
    do {                                                                                           \
        REQUIRE_GPU(device, valid);                                                                \
        REQUIRE((device)->gpu->settings->mig, NVML_ERROR_NOT_SUPPORTED);                           \
    } while (0)

#define REQUIRE_INSTANCE(instance, valid)                                                          \
    REQUIRE_DEVICE(DEVICE_OF(instance), instance_of(DEVICE_OF(instance))->exists && (valid))

/* By NVML_COMPUTE_INSTANCE_PROFILE_*, which for these is also the profile's id. */
static const unsigned compute_profile_slices[] = {1, 2, 3, 4, 7};

static GpuInstance *instance_of(nvmlDevice_t device)
{
    return &device->gpu->settings->instances[device->gpu_instance];
}

static const MigProfile *profile_of(const GpuInstance *instance)
{
    return &driver.profiles[instance->profile];
}

static const MigProfile *profile_by_id(unsigned id)
{
    for (unsigned i = 0; i < driver.profile_count; i++)
        if (driver.profiles[i].id == id)
            return &driver.profiles[i];
    return NULL;
}

static unsigned multiprocessors(unsigned slices)
{
    return slices * (driver.multiprocessors / COMPUTE_SLICES & ~1U);
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned *current, unsigned *pending)
{
    REQUIRE_GPU(device, current && pending);
    REQUIRE(driver.profile_count, NVML_ERROR_NOT_SUPPORTED);
    *current = device->gpu->settings->mig;
    *pending = device->gpu->settings->mig_pending;
    return NVML_SUCCESS;
}

/* An A100 keeps the mode in its InfoROM, and takes it up when it is next reset. */
static nvmlReturn_t store_mode_and_reset(const Gpu *gpu, bool enabled)
{
    char path[PATH_MAX];

    driver_path(path, "inforom/mig.%u", gpu->position);
    if (enabled)
        close(open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644));
    else
        unlink(path);
    REQUIRE(gpu->settings->mig != enabled, NVML_SUCCESS);
    /* A hypervisor may forbid the reset. NVIDIA's MIG guide shows "Not Supported" for that. */
    REQUIRE(!driver_fault("mig-needs-reboot", gpu), NVML_ERROR_NOT_SUPPORTED);
    REQUIRE(!driver_has_other_clients(), NVML_ERROR_IN_USE);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceSetMigMode(nvmlDevice_t device, unsigned mode, nvmlReturn_t *activation)
{
    REQUIRE_GPU(device, activation && mode <= NVML_DEVICE_MIG_ENABLE);
    REQUIRE(driver.profile_count, NVML_ERROR_NOT_SUPPORTED);
    GpuSettings *settings = device->gpu->settings;
    for (unsigned id = 0; id < MAX_GPU_INSTANCES; id++)
        REQUIRE(mode || !settings->instances[id].exists, NVML_ERROR_IN_USE);
    settings->mig_pending = mode;
    *activation =
        driver.capability < HOPPER ? store_mode_and_reset(device->gpu, mode) : NVML_SUCCESS;
    if (*activation == NVML_SUCCESS)
        settings->mig = mode;
    return NVML_SUCCESS;
}

static void describe_profile(const MigProfile *profile, nvmlGpuInstanceProfileInfo_t *info)
{
    bool media = strstr(profile->name, "+me") || profile->compute_slices == COMPUTE_SLICES;

    *info = (nvmlGpuInstanceProfileInfo_t){
        .id = profile->id,
        .sliceCount = profile->compute_slices,
        .instanceCount = profile->max_instances,
        .multiprocessorCount = multiprocessors(profile->compute_slices),
        .copyEngineCount = profile->compute_slices,
        .decoderCount = profile->memory_slices / 2 + media,
        .jpegCount = media,
        .ofaCount = media,
        .memorySizeMB = profile->memory_mib,
    };
}

nvmlReturn_t nvmlDeviceGetGpuInstanceProfileInfo(nvmlDevice_t device, unsigned kind,
                                                 nvmlGpuInstanceProfileInfo_t *info)
{
    REQUIRE_MIG_MODE(device, info && kind < NVML_GPU_INSTANCE_PROFILE_COUNT);
    for (unsigned i = 0; i < driver.profile_count; i++)
        if (driver.profiles[i].kind == kind) {
            describe_profile(&driver.profiles[i], info);
            return NVML_SUCCESS;
        }
    return NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlDeviceGetGpuInstanceProfileInfoV(nvmlDevice_t device, unsigned kind,
                                                  nvmlGpuInstanceProfileInfo_v2_t *info)
{
    nvmlGpuInstanceProfileInfo_t plain;

    REQUIRE_MIG_MODE(device, info);
    REQUIRE(info->version == nvmlGpuInstanceProfileInfo_v2, NVML_ERROR_ARGUMENT_VERSION_MISMATCH);
    nvmlReturn_t result = nvmlDeviceGetGpuInstanceProfileInfo(device, kind, &plain);
    REQUIRE(result == NVML_SUCCESS, result);
    *info = (nvmlGpuInstanceProfileInfo_v2_t){
        .version = info->version,
        .id = plain.id,
        .sliceCount = plain.sliceCount,
        .instanceCount = plain.instanceCount,
        .multiprocessorCount = plain.multiprocessorCount,
        .copyEngineCount = plain.copyEngineCount,
        .decoderCount = plain.decoderCount,
        .jpegCount = plain.jpegCount,
        .ofaCount = plain.ofaCount,
        .memorySizeMB = plain.memorySizeMB,
    };
    snprintf(info->name, sizeof info->name, "MIG %.80s", profile_by_id(plain.id)->name);
    return NVML_SUCCESS;
}

/* An instance starts at a multiple of its size, where there are compute slices to go with it. */
static bool may_start_at(const MigProfile *profile, unsigned start)
{
    return start % profile->memory_slices == 0 && start + profile->compute_slices <= COMPUTE_SLICES;
}

static bool has_room(const GpuSettings *settings, const MigProfile *profile, unsigned start)
{
    unsigned alike = 0;

    for (unsigned id = 0; id < MAX_GPU_INSTANCES; id++) {
        const GpuInstance *other = &settings->instances[id];
        if (!other->exists)
            continue;
        if (start < other->start + profile_of(other)->memory_slices &&
            other->start < start + profile->memory_slices)
            return false;
        alike += profile_of(other) == profile;
    }
    return alike < profile->max_instances;
}

nvmlReturn_t nvmlDeviceGetGpuInstancePossiblePlacements_v2(nvmlDevice_t device, unsigned profile_id,
                                                           nvmlGpuInstancePlacement_t *placements,
                                                           unsigned *count)
{
    const MigProfile *profile = profile_by_id(profile_id);

    REQUIRE_MIG_MODE(device, profile && count);
    *count = 0;
    for (unsigned start = 0; start < MEMORY_SLICES; start++) {
        if (!may_start_at(profile, start))
            continue;
        if (placements)
            placements[*count] = (nvmlGpuInstancePlacement_t){start, profile->memory_slices};
        ++*count;
    }
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceCreateGpuInstanceWithPlacement(nvmlDevice_t device, unsigned profile_id,
                                                      const nvmlGpuInstancePlacement_t *placement,
                                                      nvmlGpuInstance_t *instance)
{
    const MigProfile *profile = profile_by_id(profile_id);

    REQUIRE_MIG_MODE(device, profile && placement && instance &&
                                 placement->size == profile->memory_slices &&
                                 may_start_at(profile, placement->start));
    GpuSettings *settings = device->gpu->settings;
    REQUIRE(has_room(settings, profile, placement->start), NVML_ERROR_INSUFFICIENT_RESOURCES);
    /* Ids number the nodes of a binary tree over the memory slices: 0; 1, 2; 3 to 6; 7 to 14. */
    unsigned id = MEMORY_SLICES / placement->size - 1 + placement->start / placement->size;
    settings->instances[id] = (GpuInstance){
        .exists = true,
        .profile = (unsigned)(profile - driver.profiles),
        .start = placement->start,
    };
    return nvmlDeviceGetGpuInstanceById(device, id, instance);
}

/* Takes the last free place, so a layout made smallest first can fail, as on the real GPU. */
nvmlReturn_t nvmlDeviceCreateGpuInstance(nvmlDevice_t device, unsigned profile_id,
                                         nvmlGpuInstance_t *instance)
{
    const MigProfile *profile = profile_by_id(profile_id);

    REQUIRE_MIG_MODE(device, profile && instance);
    for (unsigned start = MEMORY_SLICES; start-- > 0;)
        if (may_start_at(profile, start) && has_room(device->gpu->settings, profile, start))
            return nvmlDeviceCreateGpuInstanceWithPlacement(
                device, profile_id, &(nvmlGpuInstancePlacement_t){start, profile->memory_slices},
                instance);
    return NVML_ERROR_INSUFFICIENT_RESOURCES;
}

nvmlReturn_t nvmlDeviceGetGpuInstanceById(nvmlDevice_t device, unsigned id,
                                          nvmlGpuInstance_t *instance)
{
    REQUIRE_MIG_MODE(device, instance);
    REQUIRE(id < MAX_GPU_INSTANCES && device->gpu->settings->instances[id].exists,
            NVML_ERROR_NOT_FOUND);
    *instance = (nvmlGpuInstance_t)device_mig_handle(device->gpu, id, 0);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetGpuInstances(nvmlDevice_t device, unsigned profile_id,
                                       nvmlGpuInstance_t *instances, unsigned *count)
{
    REQUIRE_MIG_MODE(device, profile_by_id(profile_id) && instances && count);
    *count = 0;
    for (unsigned id = 0; id < MAX_GPU_INSTANCES; id++) {
        const GpuInstance *instance = &device->gpu->settings->instances[id];
        if (instance->exists && profile_of(instance)->id == profile_id)
            instances[(*count)++] = (nvmlGpuInstance_t)device_mig_handle(device->gpu, id, 0);
    }
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpuInstanceGetInfo(nvmlGpuInstance_t handle, nvmlGpuInstanceInfo_t *info)
{
    REQUIRE_INSTANCE(handle, info);
    const GpuInstance *instance = instance_of(DEVICE_OF(handle));
    *info = (nvmlGpuInstanceInfo_t){
        .device = device_handle(DEVICE_OF(handle)->gpu),
        .id = DEVICE_OF(handle)->gpu_instance,
        .profileId = profile_of(instance)->id,
        .placement = {instance->start, profile_of(instance)->memory_slices},
    };
    return NVML_SUCCESS;
}

static unsigned slices_in_use(const GpuInstance *instance)
{
    unsigned used = 0;

    for (unsigned id = 0; id < MAX_COMPUTE_INSTANCES; id++)
        used += instance->compute_slices[id];
    return used;
}

nvmlReturn_t nvmlGpuInstanceDestroy(nvmlGpuInstance_t handle)
{
    REQUIRE_INSTANCE(handle, true);
    REQUIRE(slices_in_use(instance_of(DEVICE_OF(handle))) == 0, NVML_ERROR_IN_USE);
    instance_of(DEVICE_OF(handle))->exists = false;
    return NVML_SUCCESS;
}

/* 0 if the GPU instance has no such profile. */
static unsigned compute_slices(nvmlGpuInstance_t handle, unsigned profile)
{
    if (profile >= sizeof compute_profile_slices / sizeof *compute_profile_slices)
        return 0;
    unsigned slices = compute_profile_slices[profile];
    return slices <= profile_of(instance_of(DEVICE_OF(handle)))->compute_slices ? slices : 0;
}

nvmlReturn_t nvmlGpuInstanceGetComputeInstanceProfileInfo(nvmlGpuInstance_t handle,
                                                          unsigned profile, unsigned engines,
                                                          nvmlComputeInstanceProfileInfo_t *info)
{
    REQUIRE_INSTANCE(handle, info && profile < NVML_COMPUTE_INSTANCE_PROFILE_COUNT &&
                                 engines == NVML_COMPUTE_INSTANCE_ENGINE_PROFILE_SHARED);
    unsigned slices = compute_slices(handle, profile);
    REQUIRE(slices, NVML_ERROR_NOT_SUPPORTED);
    *info = (nvmlComputeInstanceProfileInfo_t){
        .id = profile,
        .sliceCount = slices,
        .instanceCount = profile_of(instance_of(DEVICE_OF(handle)))->compute_slices / slices,
        .multiprocessorCount = multiprocessors(slices),
    };
    return NVML_SUCCESS;
}

static nvmlComputeInstance_t compute_handle(nvmlGpuInstance_t handle, unsigned id)
{
    nvmlDevice_t first = DEVICE_OF(handle);

    return (nvmlComputeInstance_t)device_mig_handle(first->gpu, first->gpu_instance, id);
}

nvmlReturn_t nvmlGpuInstanceCreateComputeInstance(nvmlGpuInstance_t handle, unsigned profile_id,
                                                  nvmlComputeInstance_t *created)
{
    REQUIRE_INSTANCE(handle, created);
    GpuInstance *instance = instance_of(DEVICE_OF(handle));
    unsigned slices = compute_slices(handle, profile_id);
    unsigned id = 0;

    REQUIRE(slices, NVML_ERROR_NOT_SUPPORTED);
    REQUIRE(slices_in_use(instance) + slices <= profile_of(instance)->compute_slices,
            NVML_ERROR_INSUFFICIENT_RESOURCES);
    while (instance->compute_slices[id])
        id++;
    instance->compute_slices[id] = slices;
    *created = compute_handle(handle, id);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpuInstanceGetComputeInstances(nvmlGpuInstance_t handle, unsigned profile_id,
                                                nvmlComputeInstance_t *instances, unsigned *count)
{
    REQUIRE_INSTANCE(handle, instances && count);
    unsigned slices = compute_slices(handle, profile_id);
    REQUIRE(slices, NVML_ERROR_NOT_SUPPORTED);
    *count = 0;
    for (unsigned id = 0; id < MAX_COMPUTE_INSTANCES; id++)
        if (instance_of(DEVICE_OF(handle))->compute_slices[id] == slices)
            instances[(*count)++] = compute_handle(handle, id);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlComputeInstanceDestroy(nvmlComputeInstance_t handle)
{
    REQUIRE_INSTANCE(handle, true);
    instance_of(DEVICE_OF(handle))->compute_slices[DEVICE_OF(handle)->compute_instance] = 0;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t device, unsigned *count)
{
    REQUIRE_GPU(device, count);
    *count = driver.profile_count ? COMPUTE_SLICES : 0;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t device, unsigned index,
                                                 nvmlDevice_t *mig_device)
{
    unsigned gi, ci;

    REQUIRE_GPU(device, mig_device && index < COMPUTE_SLICES);
    REQUIRE(driver.profile_count, NVML_ERROR_NOT_SUPPORTED);
    REQUIRE(driver_mig_device(device->gpu, index, &gi, &ci), NVML_ERROR_NOT_FOUND);
    *mig_device = device_mig_handle(device->gpu, gi, ci);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetDeviceHandleFromMigDeviceHandle(nvmlDevice_t device, nvmlDevice_t *parent)
{
    REQUIRE_DEVICE(device, device->is_mig && parent);
    *parent = device_handle(device->gpu);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetGpuInstanceId(nvmlDevice_t device, unsigned *id)
{
    REQUIRE_DEVICE(device, id);
    REQUIRE(device->is_mig, NVML_ERROR_NOT_SUPPORTED);
    *id = device->gpu_instance;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeInstanceId(nvmlDevice_t device, unsigned *id)
{
    REQUIRE_DEVICE(device, id);
    REQUIRE(device->is_mig, NVML_ERROR_NOT_SUPPORTED);
    *id = device->compute_instance;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetAttributes_v2(nvmlDevice_t device, nvmlDeviceAttributes_t *attributes)
{
    nvmlGpuInstanceProfileInfo_t info;

    REQUIRE_DEVICE(device, attributes);
    REQUIRE(device->is_mig, NVML_ERROR_NOT_SUPPORTED);
    unsigned slices = instance_of(device)->compute_slices[device->compute_instance];
    describe_profile(profile_of(instance_of(device)), &info);
    *attributes = (nvmlDeviceAttributes_t){
        .multiprocessorCount = multiprocessors(slices),
        .sharedCopyEngineCount = info.copyEngineCount,
        .sharedDecoderCount = info.decoderCount,
        .sharedJpegCount = info.jpegCount,
        .sharedOfaCount = info.ofaCount,
        .gpuInstanceSliceCount = info.sliceCount,
        .computeInstanceSliceCount = slices,
        .memorySizeMB = info.memorySizeMB,
    };
    return NVML_SUCCESS;
}
