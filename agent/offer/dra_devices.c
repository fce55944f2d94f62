#include "offer/dra_devices.h"

#include "base/version.h"

#define STANDARD "resource.kubernetes.io/"
#define TEXT_LIMIT 64

static void set_text(cJSON *attributes, const char *name, const char *text)
{
    if (!text)
        return;
    json_set(attributes, name, cJSON_CreateObject());
    json_set_printf(json_member(attributes, name), "string", "%.*s", TEXT_LIMIT, text);
}

/* The API server takes only three parts, and no leading zero as in 580.95.05. */
static void set_version(cJSON *attributes, const char *name, const char *version)
{
    if (version)
        json_set_printf(json_ensure_object(attributes, name), "version", "%ld.%ld.%ld",
                        version_part(version, 0), version_part(version, 1),
                        version_part(version, 2));
}

static void set_attributes(const GpuInventory *inventory, const GpuDevice *gpu,
                           const MigDevice *mig, cJSON *ret)
{
    AUTO_FREE char *capability = xasprintf("%d.%d", gpu->compute_major, gpu->compute_minor);
    set_text(ret, "type", mig ? "mig" : "gpu");
    set_text(ret, "uuid", mig ? mig->uuid : gpu->uuid);
    set_text(ret, "parentUUID", mig ? gpu->uuid : NULL);
    set_text(ret, "profile", mig ? mig->profile : NULL);
    set_text(ret, "productName", gpu->product);
    set_text(ret, "brand", gpu->brand);
    set_text(ret, "architecture", gpu->architecture);
    set_text(ret, "addressingMode", gpu->addressing_mode);
    set_version(ret, "cudaComputeCapability", capability);
    set_version(ret, "driverVersion", inventory->driver_version);
    set_version(ret, "cudaDriverVersion", inventory->cuda_version);
    set_text(ret, STANDARD "pciBusID", gpu->address);
    set_text(ret, STANDARD "pcieRoot", gpu->pcie_root);
    if (gpu->numa_node >= 0)
        cJSON_AddNumberToObject(cJSON_AddObjectToObject(ret, STANDARD "numaNode"), "int",
                                gpu->numa_node);
}

static void set_count(cJSON *capacity, const char *name, int count)
{
    json_set_printf(json_ensure_object(capacity, name), "value", "%d", count);
}

static void set_capacity(const GpuDevice *gpu, const MigDevice *mig, cJSON *ret)
{
    json_set_printf(json_ensure_object(ret, "memory"), "value", "%dMi",
                    mig ? mig->memory_mib : gpu->memory_mib);
    if (!mig)
        return;
    set_count(ret, "multiprocessors", mig->multiprocessors);
    set_count(ret, "copyEngines", mig->copy_engines);
    set_count(ret, "decoders", mig->decoders);
    set_count(ret, "encoders", mig->encoders);
    set_count(ret, "jpegEngines", mig->jpeg_engines);
    set_count(ret, "ofaEngines", mig->ofa_engines);
    for (int i = 0; i < mig->slice_count; i++) {
        AUTO_FREE char *name = xasprintf("memorySlice%d", mig->first_slice + i);
        set_count(ret, name, 1);
    }
}

/* A claim takes all of any capacity that has no default, so only the shares may count. */
static void set_shares(const SharingConfig *sharing, int memory_mib, cJSON *device)
{
    bool uses_mps = sharing->mode == SHARING_MPS;
    cJSON *capacity = json_member(device, "capacity"), *each = NULL;
    cJSON_AddTrueToObject(device, "allowMultipleAllocations");
    set_count(capacity, "shares", sharing->replicas);
    cJSON_ArrayForEach (each, capacity) {
        bool is_shares = text_equal(each->string, "shares");
        cJSON *policy = json_ensure_object(each, "requestPolicy"),
              *range = json_ensure_object(policy, "validRange");
        json_set_string(policy, "default", is_shares ? "1" : "0");
        json_set_string(range, "min", is_shares ? "1" : "0");
        json_set_string(range, "max", json_string(each, "value"));
        /* MPS holds each client to one share's threads and memory, whatever it has claimed. */
        if (is_shares && (uses_mps || sharing->fail_requests_greater_than_one))
            json_set_string(range, "max", "1");
        if (uses_mps && text_equal(each->string, "memory"))
            json_set_printf(range, "max", "%dMi", memory_mib / sharing->replicas);
        if (is_shares || text_equal(each->string, "memory"))
            json_set_string(range, "step", is_shares ? "1" : "1Mi");
    }
}

static void add_taint(const GpuDevice *gpu, cJSON *device)
{
    const CheckResult *xids = &gpu->results.of[CHECK_XIDS];
    cJSON *taint = json_append_object(device, "taints");
    json_set_string(taint, "key",
                    xids->outcome == OUTCOME_FAILED ? DRA_DRIVER "/xid" : DRA_DRIVER "/unhealthy");
    if (xids->outcome == OUTCOME_FAILED)
        json_set_printf(taint, "value", "%.0f", xids->figure);
    json_set_string(taint, "effect", "NoSchedule");
}

static void add_device(const Offer *offer, const GpuDevice *gpu, const MigDevice *mig,
                       bool is_withheld, cJSON *devices, cJSON *faults)
{
    AUTO_FREE char *name = gpu_device_dra_name(gpu, mig);
    const Error *fault = mig && gpu->fault.code == 0 ? &mig->fault : &gpu->fault;
    SharingConfig sharing = gpu_sharing_of(&offer->config->gpu, mig ? mig->profile : NULL);
    cJSON *device = cJSON_CreateObject();
    cJSON_AddItemToArray(devices, device);
    json_set_string(device, "name", name);
    set_attributes(offer->inventory, gpu, mig, json_ensure_object(device, "attributes"));
    set_capacity(gpu, mig, json_ensure_object(device, "capacity"));
    if (sharing.replicas > 1)
        set_shares(&sharing, gpu->memory_mib, device);
    if (fault->code < 0)
        json_set(faults, name, json_from_error(fault));
    if (fault->code < 0 || is_withheld)
        add_taint(gpu, device);
}

cJSON *dra_devices_make(const Offer *offer, cJSON *ret_faults)
{
    const GpuDevice *gpus = offer->inventory->gpus, *end = gpus + offer->inventory->count;
    const GpuConfig *config = &offer->config->gpu;
    cJSON *devices = cJSON_CreateArray();
    bool is_withheld = offer->is_withheld || (config->health.withdraws_node &&
                                              gpu_inventory_has_any_fault(offer->inventory));
    for (const GpuDevice *gpu = gpus; gpu < end; gpu++) {
        /* It has no CDI device, and a claim that tests an attribute which it lacks is an error. */
        if (offer->checked->gpus[gpu - gpus].fault.code < 0)
            continue;
        if (gpu->mig_count == 0 && config->mig.profiles.count == 0)
            add_device(offer, gpu, NULL, is_withheld, devices, ret_faults);
        for (size_t i = 0; i < gpu->mig_count; i++)
            add_device(offer, gpu, &gpu->mig_devices[i], is_withheld, devices, ret_faults);
    }
    return devices;
}

static bool any_has(const cJSON *devices, const char *key)
{
    const cJSON *device = NULL;
    cJSON_ArrayForEach (device, devices) {
        if (json_member(device, key))
            return true;
    }
    return false;
}

bool dra_devices_are_shared(const cJSON *devices)
{
    return any_has(devices, "allowMultipleAllocations");
}

bool dra_devices_use_gates(const cJSON *devices)
{
    return dra_devices_are_shared(devices) || any_has(devices, "taints");
}

static void make_whole(cJSON *device)
{
    cJSON *capacity = json_member(device, "capacity"), *each = NULL;
    cJSON_DeleteItemFromObjectCaseSensitive(device, "allowMultipleAllocations");
    cJSON_DeleteItemFromObjectCaseSensitive(capacity, "shares");
    cJSON_ArrayForEach (each, capacity)
        cJSON_DeleteItemFromObjectCaseSensitive(each, "requestPolicy");
}

void dra_devices_fit(cJSON *devices, const cJSON *stored, bool must_share)
{
    bool has_taints = any_has(stored, "taints"), has_shares = dra_devices_are_shared(stored);
    for (cJSON *device = devices->child, *next; device; device = next) {
        next = device->next;
        if ((!has_taints && json_member(device, "taints")) || (!has_shares && must_share))
            cJSON_Delete(cJSON_DetachItemViaPointer(devices, device));
        else if (!has_shares)
            make_whole(device);
    }
}
