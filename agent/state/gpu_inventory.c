#include "state/gpu_inventory.h"

#include <ctype.h>

#include "state/store.h"

typedef enum MemberKind {
    MEMBER_TEXT,
    MEMBER_INT,
    MEMBER_BOOL,
} MemberKind;

/* Each table ends with a NULL key. */
typedef struct Member {
    const char *key;
    MemberKind kind;
    size_t offset;
} Member;

static const Member inventory_members[] = {
    {"driverVersion", MEMBER_TEXT, offsetof(GpuInventory, driver_version)},
    {"cudaVersion", MEMBER_TEXT, offsetof(GpuInventory, cuda_version)},
    {"libraryPath", MEMBER_TEXT, offsetof(GpuInventory, library_path)},
    {0},
};

static const Member gpu_members[] = {
    {"uuid", MEMBER_TEXT, offsetof(GpuDevice, uuid)},
    {"address", MEMBER_TEXT, offsetof(GpuDevice, address)},
    {"product", MEMBER_TEXT, offsetof(GpuDevice, product)},
    {"cdiName", MEMBER_TEXT, offsetof(GpuDevice, cdi_name)},
    {"clique", MEMBER_TEXT, offsetof(GpuDevice, clique)},
    {"brand", MEMBER_TEXT, offsetof(GpuDevice, brand)},
    {"architecture", MEMBER_TEXT, offsetof(GpuDevice, architecture)},
    {"addressingMode", MEMBER_TEXT, offsetof(GpuDevice, addressing_mode)},
    {"pcieRoot", MEMBER_TEXT, offsetof(GpuDevice, pcie_root)},
    {"links", MEMBER_TEXT, offsetof(GpuDevice, links)},
    {"pcieWidth", MEMBER_INT, offsetof(GpuDevice, pcie_width)},
    {"minor", MEMBER_INT, offsetof(GpuDevice, minor)},
    {"numaNode", MEMBER_INT, offsetof(GpuDevice, numa_node)},
    {"memoryMiB", MEMBER_INT, offsetof(GpuDevice, memory_mib)},
    {"computeMajor", MEMBER_INT, offsetof(GpuDevice, compute_major)},
    {"computeMinor", MEMBER_INT, offsetof(GpuDevice, compute_minor)},
    {"display", MEMBER_BOOL, offsetof(GpuDevice, display)},
    {"vgpu", MEMBER_BOOL, offsetof(GpuDevice, vgpu)},
    {"migCapable", MEMBER_BOOL, offsetof(GpuDevice, mig_capable)},
    {"migEnabled", MEMBER_BOOL, offsetof(GpuDevice, mig_enabled)},
    {0},
};

static const Member mig_members[] = {
    {"uuid", MEMBER_TEXT, offsetof(MigDevice, uuid)},
    {"profile", MEMBER_TEXT, offsetof(MigDevice, profile)},
    {"cdiName", MEMBER_TEXT, offsetof(MigDevice, cdi_name)},
    {"gpuInstance", MEMBER_INT, offsetof(MigDevice, gpu_instance)},
    {"computeInstance", MEMBER_INT, offsetof(MigDevice, compute_instance)},
    {"profileId", MEMBER_INT, offsetof(MigDevice, profile_id)},
    {"firstSlice", MEMBER_INT, offsetof(MigDevice, first_slice)},
    {"sliceCount", MEMBER_INT, offsetof(MigDevice, slice_count)},
    {"memoryMiB", MEMBER_INT, offsetof(MigDevice, memory_mib)},
    {"multiprocessors", MEMBER_INT, offsetof(MigDevice, multiprocessors)},
    {"gpuInstanceSlices", MEMBER_INT, offsetof(MigDevice, gpu_instance_slices)},
    {"computeInstanceSlices", MEMBER_INT, offsetof(MigDevice, compute_instance_slices)},
    {"copyEngines", MEMBER_INT, offsetof(MigDevice, copy_engines)},
    {"decoders", MEMBER_INT, offsetof(MigDevice, decoders)},
    {"encoders", MEMBER_INT, offsetof(MigDevice, encoders)},
    {"jpegEngines", MEMBER_INT, offsetof(MigDevice, jpeg_engines)},
    {"ofaEngines", MEMBER_INT, offsetof(MigDevice, ofa_engines)},
    {0},
};

static cJSON *members_to_json(const Member *members, const void *record)
{
    cJSON *json = cJSON_CreateObject();

    for (const Member *member = members; member->key; member++) {
        const void *value = (const char *)record + member->offset;
        if (member->kind == MEMBER_TEXT)
            json_set_string(json, member->key, *(char *const *)value);
        else if (member->kind == MEMBER_INT)
            json_set(json, member->key, cJSON_CreateNumber(*(const int *)value));
        else
            json_set(json, member->key, cJSON_CreateBool(*(const bool *)value));
    }
    return json;
}

static void members_from_json(const Member *members, const cJSON *json, void *record)
{
    for (const Member *member = members; member->key; member++) {
        void *value = (char *)record + member->offset;
        if (!json_member(json, member->key))
            continue;
        if (member->kind == MEMBER_TEXT)
            text_replace(value, json_string(json, member->key));
        else if (member->kind == MEMBER_INT)
            *(int *)value = (int)json_int(json, member->key, 0);
        else
            *(bool *)value = json_bool(json, member->key, false);
    }
}

static void members_free(const Member *members, void *record)
{
    for (const Member *member = members; member->key; member++) {
        if (member->kind == MEMBER_TEXT)
            free_ref((char *)record + member->offset);
    }
}

static void clear_mig_devices(GpuDevice *gpu)
{
    for (size_t i = 0; i < gpu->mig_count; i++)
        members_free(mig_members, &gpu->mig_devices[i]);
    free(TAKE(gpu->mig_devices));
    gpu->mig_count = 0;
}

cJSON *gpu_device_to_json(const GpuDevice *gpu)
{
    cJSON *json = members_to_json(gpu_members, gpu);
    cJSON *slices = cJSON_AddArrayToObject(json, "migDevices");

    for (size_t i = 0; i < gpu->mig_count; i++)
        cJSON_AddItemToArray(slices, members_to_json(mig_members, &gpu->mig_devices[i]));
    int known = GPU_TOPOLOGY_LIMIT;
    while (known > 0 && gpu->closeness[known - 1] == 0)
        known--;
    json_set(json, "closeness", cJSON_CreateIntArray(gpu->closeness, known));
    json_set(json, "checks", results_to_json(&gpu->results));
    if (gpu->fault.code < 0) {
        cJSON *fault = json_ensure_object(json, "fault");
        json_set_string(fault, "message", gpu->fault.message);
        json_set_string(fault, "fix", error_remedy(&gpu->fault));
    }
    return json;
}

void gpu_device_from_json(const cJSON *json, GpuDevice *gpu)
{
    const cJSON *slice = NULL;
    const char *message = json_string(json, "fault.message");
    const char *fix = json_string(json, "fault.fix");

    members_from_json(gpu_members, json, gpu);
    results_merge(&gpu->results, json_member(json, "checks"));
    for (int i = 0; i < GPU_TOPOLOGY_LIMIT; i++) {
        const cJSON *score = cJSON_GetArrayItem(json_member(json, "closeness"), i);
        if (score && score->valueint >= 0 && score->valueint <= UINT16_MAX)
            gpu->closeness[i] = score->valueint;
    }
    if (json_member(json, "migDevices"))
        clear_mig_devices(gpu);
    cJSON_ArrayForEach (slice, json_member(json, "migDevices"))
        members_from_json(mig_members, slice, ARRAY_APPEND(gpu->mig_devices, gpu->mig_count));
    if (message && fix) {
        (void)error_set(&gpu->fault, -EIO, "%s", message);
        (void)error_fix(&gpu->fault, "%s", fix);
    }
}

cJSON *gpu_inventory_to_json(const GpuInventory *inventory)
{
    cJSON *json = members_to_json(inventory_members, inventory);
    cJSON *gpus = cJSON_AddArrayToObject(json, "gpus");

    json_set(json, "version", cJSON_CreateNumber(STORE_VERSION));
    for (size_t i = 0; i < inventory->count; i++)
        cJSON_AddItemToArray(gpus, gpu_device_to_json(&inventory->gpus[i]));
    return json;
}

void gpu_inventory_from_json(const cJSON *json, GpuInventory *ret)
{
    const cJSON *gpu = NULL;

    *ret = (GpuInventory){0};
    members_from_json(inventory_members, json, ret);
    cJSON_ArrayForEach (gpu, json_member(json, "gpus"))
        gpu_device_from_json(gpu, ARRAY_APPEND(ret->gpus, ret->count));
}

int gpu_inventory_publish(const GpuInventory *inventory, Error *err)
{
    AUTO_JSON cJSON *json = gpu_inventory_to_json(inventory);

    return store_write(GPU_INVENTORY_PATH, json, 0644, err);
}

int gpu_inventory_read(GpuInventory *ret, Error *err)
{
    AUTO_JSON cJSON *json = NULL;

    if (store_read(GPU_INVENTORY_PATH, &json, err) < 0)
        return error_code(err);
    gpu_inventory_from_json(json, ret);
    return 0;
}

const GpuDevice *gpu_inventory_first_fault(const GpuInventory *inventory)
{
    for (size_t i = 0; i < inventory->count; i++) {
        if (inventory->gpus[i].fault.code < 0)
            return &inventory->gpus[i];
    }
    return NULL;
}

const Error *gpu_device_any_fault(const GpuDevice *gpu)
{
    for (size_t i = 0; i < gpu->mig_count && gpu->fault.code == 0; i++) {
        if (gpu->mig_devices[i].fault.code < 0)
            return &gpu->mig_devices[i].fault;
    }
    return gpu->fault.code < 0 ? &gpu->fault : NULL;
}

bool gpu_inventory_has_any_fault(const GpuInventory *inventory)
{
    for (size_t i = 0; i < inventory->count; i++) {
        if (gpu_device_any_fault(&inventory->gpus[i]))
            return true;
    }
    return false;
}

bool gpu_inventory_any_has_passed(const GpuInventory *inventory)
{
    for (size_t i = 0; i < inventory->count; i++) {
        if (inventory->gpus[i].fault.code == 0)
            return true;
    }
    return false;
}

char *gpu_device_dra_name(const GpuDevice *gpu, const MigDevice *mig)
{
    Buffer name = {0};
    buffer_printf(&name, "gpu-%d", gpu->minor);
    if (mig) {
        buffer_add(&name, "-mig-");
        for (const char *c = mig->profile; c && *c; c++) {
            if (*c != '.')
                buffer_add_char(&name, isalnum((unsigned char)*c) ? *c : (char)'-');
        }
        buffer_printf(&name, "-%d-%d", mig->profile_id,
                      mig->slice_count > 0 ? mig->first_slice : mig->gpu_instance);
    }
    return buffer_take(&name);
}

int gpu_device_links_up(const GpuDevice *gpu)
{
    int count = 0;
    for (const char *link = gpu->links; link && *link; link++)
        count += *link == '1';
    return count;
}

void gpu_device_clear(GpuDevice *gpu)
{
    results_clear(&gpu->results);
    clear_mig_devices(gpu);
    members_free(gpu_members, gpu);
    *gpu = (GpuDevice){0};
}

void gpu_inventory_clear(GpuInventory *inventory)
{
    for (size_t i = 0; i < inventory->count; i++)
        gpu_device_clear(&inventory->gpus[i]);
    free(inventory->gpus);
    members_free(inventory_members, inventory);
    *inventory = (GpuInventory){0};
}
