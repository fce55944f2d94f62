#include "gpu/mig_layout.h"

#include "catalog/mig_profiles.h"
#include "gpu/nvml.h"

/* NVML numbers the kinds of profile from 0, and refuses those that a GPU or a driver lacks. */
#define PROFILE_KINDS 24
#define COMPUTE_KINDS 8
#define MAX_PLACES 16

typedef struct Profiles {
    MigCatalogue catalogue;
    unsigned ids[PROFILE_KINDS]; /* in the catalogue's order */
} Profiles;

static int set_mode(const Nvml *nvml, NvmlDevice device, unsigned wanted, Error *err)
{
    unsigned current = 0, pending = 0;
    NvmlResult activation = NVML_OK;
    NvmlResult r = nvml->DeviceGetMigMode(device, &current, &pending);
    if (r == NVML_NOT_SUPPORTED && !wanted)
        return 0;
    if (r == NVML_NOT_SUPPORTED) {
        (void)error_set(err, -ENOTSUP, "this GPU has no MIG");
        return error_fix(err, "remove gpu.mig, and share it by time-slicing or mps");
    }
    if (r == NVML_OK && (current != wanted || pending != wanted))
        r = nvml->DeviceSetMigMode(device, wanted, &activation);
    if (r == NVML_OK && (r = activation) == NVML_OK)
        return 0;
    (void)nvml_error(nvml, r, err, wanted ? "turn MIG on" : "turn MIG off");
    if (r == NVML_IN_USE)
        return err->code = -EBUSY;
    /* A refused reset has many codes, "not supported" among them. The pending mode is the sign. */
    bool is_pending =
        nvml->DeviceGetMigMode(device, &current, &pending) == NVML_OK && pending == wanted;
    if (is_pending && current == wanted)
        return 0;
    return err->code = is_pending || r == NVML_RESET_REQUIRED ? -ERESTART : -EIO;
}

static void read_profiles(const Nvml *nvml, NvmlDevice device, Profiles *ret)
{
    for (unsigned kind = 0; kind < PROFILE_KINDS; kind++) {
        NvmlMigProfile info = {.version = NVML_STRUCT_VERSION(NvmlMigProfile, 2)};
        NvmlPlacement places[MAX_PLACES];
        unsigned count = MAX_PLACES;
        if (nvml->DeviceGetGpuInstanceProfileInfoV(device, kind, &info) != NVML_OK ||
            nvml->DeviceGetGpuInstancePossiblePlacements_v2(device, info.id, places, &count) !=
                NVML_OK ||
            count == 0)
            continue;
        MigProfile profile = {(int)info.slices, (int)info.max_instances, (int)places[0].size, 0};
        for (unsigned i = 0; i < count; i++)
            profile.starts |= 1U << places[i].start;
        ret->ids[ret->catalogue.count] = info.id;
        mig_catalogue_add(&ret->catalogue,
                          text_after(info.name, "MIG ") ? info.name + 4 : info.name, profile);
    }
}

static NvmlResult destroy_instance(const Nvml *nvml, NvmlInstance instance)
{
    for (unsigned kind = 0; kind < COMPUTE_KINDS; kind++) {
        NvmlComputeProfile info;
        NvmlInstance parts[MAX_PLACES];
        unsigned count = 0;
        if (nvml->GpuInstanceGetComputeInstanceProfileInfo(instance, kind, 0, &info) == NVML_OK)
            (void)nvml->GpuInstanceGetComputeInstances(instance, info.id, parts, &count);
        for (unsigned i = 0; i < count; i++)
            (void)nvml->ComputeInstanceDestroy(parts[i]);
    }
    return nvml->GpuInstanceDestroy(instance);
}

static NvmlResult clear(const Nvml *nvml, NvmlDevice device, const Profiles *profiles)
{
    NvmlResult r = NVML_OK;
    for (size_t i = 0; i < profiles->catalogue.count && r == NVML_OK; i++) {
        NvmlInstance instances[MAX_PLACES];
        unsigned count = 0;
        r = nvml->DeviceGetGpuInstances(device, profiles->ids[i], instances, &count);
        for (unsigned j = 0; j < count && r == NVML_OK; j++)
            r = destroy_instance(nvml, instances[j]);
    }
    return r;
}

/* A GPU instance is of use only with a compute instance in it, here one that fills it. */
static NvmlResult create(const Nvml *nvml, NvmlDevice device, unsigned id,
                         const MigProfile *profile, int start)
{
    NvmlInstance instance = NULL, compute = NULL;
    NvmlPlacement place = {(unsigned)start, (unsigned)profile->memory_slices};
    NvmlResult r = nvml->DeviceCreateGpuInstanceWithPlacement(device, id, &place, &instance);
    NvmlComputeProfile best = {0};
    for (unsigned kind = 0; kind < COMPUTE_KINDS && r == NVML_OK; kind++) {
        NvmlComputeProfile info;
        if (nvml->GpuInstanceGetComputeInstanceProfileInfo(instance, kind, 0, &info) == NVML_OK &&
            (int)info.slices == profile->compute_slices &&
            info.engine_counts[0] > best.engine_counts[0])
            best = info;
    }
    if (r != NVML_OK || best.slices == 0)
        return r != NVML_OK ? r : NVML_NOT_SUPPORTED;
    return nvml->GpuInstanceCreateComputeInstance(instance, best.id, &compute);
}

static int lay_out(const Nvml *nvml, NvmlDevice device, const MigConfig *config, Error *err)
{
    Profiles profiles = {0};
    MigLayout layout;
    if (set_mode(nvml, device, 1, err) < 0)
        return error_code(err);
    read_profiles(nvml, device, &profiles);
    AUTO_CATALOGUE MigCatalogue catalogue = profiles.catalogue;
    if (mig_arrange(&catalogue, config, &layout, err) < 0)
        return error_code(err);

    NvmlResult r = clear(nvml, device, &profiles);
    for (size_t i = 0; i < layout.count && r == NVML_OK; i++) {
        const MigProfile *profile =
            mig_catalogue_find(&catalogue, config->profiles.items[layout.kinds[i]]);
        r = create(nvml, device, profiles.ids[profile - catalogue.profiles], profile,
                   layout.starts[i]);
    }
    return r == NVML_OK ? 0 : nvml_error(nvml, r, err, "create its MIG instances");
}

static int turn_off(const Nvml *nvml, NvmlDevice device, Error *err)
{
    Profiles profiles = {0};
    read_profiles(nvml, device, &profiles);
    NvmlResult r = clear(nvml, device, &profiles);
    mig_catalogue_clear(&profiles.catalogue);
    if (r != NVML_OK && r != NVML_NOT_SUPPORTED)
        return nvml_error(nvml, r, err, "remove its MIG instances");
    return set_mode(nvml, device, 0, err);
}

int mig_lay_out(const StringList *addresses, const MigConfig *config, Error *err)
{
    AUTO_NVML Nvml nvml = {0};
    if (nvml_open(&nvml, err) < 0)
        return error_code(err);

    /* Every GPU is asked, so that one reboot turns them all on. */
    int first = 0;
    for (size_t i = 0; i < addresses->count; i++) {
        NvmlDevice device = NULL;
        Error failure = {0};
        /* One that cannot be reached is left to its check, which withdraws only that GPU. */
        if (nvml.DeviceGetHandleByPciBusId_v2(addresses->items[i], &device) != NVML_OK)
            continue;
        int r = config->profiles.count > 0 ? lay_out(&nvml, device, config, &failure)
                                           : turn_off(&nvml, device, &failure);
        if (r < 0 && first == 0) {
            *err = failure;
            first = error_wrap(err, "GPU %zu", i);
        }
    }
    return first;
}
