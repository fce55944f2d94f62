#include "gpu/cdi.h"

#include "base/file.h"
#include "base/process.h"
#include "gpu/cdi_driver.h"
#include "gpu/cdi_edits.h"
#include "gpu/cdi_models.h"
#include "gpu/device_nodes.h"
#include "gpu/discover.h"
#include "gpu/mps.h"

#define SPEC_PATH "/run/cdi/gpuboot.json"
#define LENT_SPEC_PATH "/run/cdi/gpuboot-lent.json"
#define LENT_KIND "gpuboot/lent"
/* The newest that every containerd from 1.7 on reads. */
#define CDI_VERSION "0.5.0"

/* EGL and Vulkan reach a GPU through these, which it has while nvidia-drm is loaded. */
static void add_drm_nodes(const GpuDevice *gpu, cJSON *edits)
{
    AUTO_LIST StringList entries = {0};
    AUTO_LIST StringList nodes = {0};
    AUTO_LIST StringList by_path = {0};
    AUTO_LIST StringList links = {0};
    file_find(&entries, PCI_DEVICES_DIRECTORY "/%s/drm/{card,renderD}*", gpu->address);
    for (size_t i = 0; i < entries.count; i++)
        file_find(&nodes, "/dev/dri/%s", path_name(entries.items[i]));
    cdi_add_nodes(edits, &nodes);

    file_find(&by_path, "/dev/dri/by-path/pci-%s-*", gpu->address);
    for (size_t i = 0; i < by_path.count; i++) {
        AUTO_FREE char *target = file_link_target(by_path.items[i]);
        if (target)
            cdi_list_link(&links, target, by_path.items[i]);
    }
    if (links.count > 0)
        cdi_add_hook(edits, "create-symlinks", &links);
}

/*
 * The kubelet keeps a claim's CDI names across a reboot and adds those that it is then given, so
 * they follow from the device's name alone. A claim has no other way to get variables or mounts.
 */
static void add_for_claims(cJSON *spec, const GpuConfig *config, const cJSON *device,
                           const char *name)
{
    cJSON *twin = cJSON_Duplicate(device, true), *edits = json_member(twin, "containerEdits");
    json_set_string(twin, "name", name);
    cJSON_AddItemToArray(json_member(spec, "devices"), twin);
    if (!mps_is_wanted(config))
        return;
    AUTO_FREE char *threads = xasprintf("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE=%d",
                                        mps_thread_percent(gpu_sharing_of(config, NULL).replicas));
    json_set(
        edits, "env",
        cJSON_CreateStringArray(ARGV("CUDA_MPS_PIPE_DIRECTORY=" MPS_CONTAINER_PIPE, threads), 2));
    cdi_add_mount(edits, MPS_PIPE_DIRECTORY, MPS_CONTAINER_PIPE, "rw");
    cdi_add_mount(edits, MPS_SHM_DIRECTORY, "/dev/shm", "rw");
}

/* mig is NULL for the whole GPU. */
static int add_device(cJSON *spec, const GpuConfig *config, const GpuDevice *gpu,
                      const MigDevice *mig, Error *err)
{
    AUTO_LIST StringList nodes = {0};
    list_printf(&nodes, "/dev/nvidia%d", gpu->minor);
    if (mig && device_nodes_make_for_mig(gpu->minor, mig->gpu_instance, mig->compute_instance,
                                         &nodes, err) < 0)
        return error_code(err);
    cJSON *device = json_append_object(spec, "devices");
    json_set_string(device, "name", strchr(mig ? mig->cdi_name : gpu->cdi_name, '=') + 1);
    cJSON *edits = json_ensure_object(device, "containerEdits");
    cdi_add_nodes(edits, &nodes);
    if (!mig)
        add_drm_nodes(gpu, edits);
    AUTO_FREE char *name = gpu_device_dra_name(gpu, mig);
    if (config->offerer == OFFERER_DRA)
        add_for_claims(spec, config, device, name);
    return 0;
}

int cdi_write(const Config *config, const GpuInventory *inventory, const char *toolkit_version,
              Error *err)
{
    AUTO_JSON cJSON *spec = cJSON_CreateObject();
    json_set_string(spec, "cdiVersion", CDI_VERSION);
    json_set_string(spec, "kind", GPU_CDI_KIND);
    for (const GpuDevice *gpu = inventory->gpus; gpu < inventory->gpus + inventory->count; gpu++) {
        if (gpu->fault.code == 0 && add_device(spec, &config->gpu, gpu, NULL, err) < 0)
            return error_code(err);
        for (size_t i = 0; i < gpu->mig_count && gpu->fault.code == 0; i++) {
            if (add_device(spec, &config->gpu, gpu, &gpu->mig_devices[i], err) < 0)
                return error_code(err);
        }
    }
    if (!json_member(spec, "devices"))
        return file_remove(SPEC_PATH, err);

    cdi_add_driver(inventory, toolkit_version, json_ensure_object(spec, "containerEdits"));
    cdi_add_models(config, json_member(spec, "containerEdits"));
    return json_write_file(SPEC_PATH, spec, 0644, err);
}

static bool has_every_path(const cJSON *entries)
{
    const cJSON *entry = NULL;
    cJSON_ArrayForEach (entry, entries) {
        if (!json_string(entry, "path") || !file_exists(json_string(entry, "path")))
            return false;
    }
    return true;
}

static bool has_each_devices_nodes(const cJSON *spec)
{
    const cJSON *devices = json_member(spec, "devices"), *device = NULL;
    cJSON_ArrayForEach (device, devices) {
        if (!has_every_path(json_at(device, "containerEdits.deviceNodes")))
            return false;
    }
    return true;
}

/* Those that CUDA cannot do without. */
static int require_nodes(const GpuInventory *inventory, Error *err)
{
    AUTO_LIST StringList nodes = {0};
    list_split(&nodes, "/dev/nvidiactl /dev/nvidia-uvm", " ");
    for (size_t i = 0; i < inventory->count; i++) {
        if (inventory->gpus[i].fault.code == 0)
            list_printf(&nodes, "/dev/nvidia%d", inventory->gpus[i].minor);
    }
    for (size_t i = 0; i < nodes.count; i++) {
        if (file_exists(nodes.items[i]))
            continue;
        (void)error_set(err, -ENOENT, "the driver's device file %s is gone", nodes.items[i]);
        return error_fix(err, "run 'gpuboot init' to make it again");
    }
    return 0;
}

static bool mounts_library(const cJSON *edits, const char *name, const char *version)
{
    AUTO_FREE char *ending = xasprintf("/%s.so.%s", name, version);
    const cJSON *mounts = json_member(edits, "mounts"), *mount = NULL;
    cJSON_ArrayForEach (mount, mounts) {
        if (text_ends_with(json_string(mount, "hostPath"), ending))
            return true;
    }
    return false;
}

int cdi_check(const Config *config, const GpuInventory *inventory, Error *err)
{
    AUTO_JSON cJSON *spec = NULL;
    AUTO_JSON cJSON *edits = cJSON_CreateObject();
    Error absent = {0};
    bool any_has_passed = false;
    for (size_t i = 0; i < inventory->count; i++)
        any_has_passed |= inventory->gpus[i].fault.code == 0;
    if (!any_has_passed || !inventory->library_path)
        return 0;
    if (require_nodes(inventory, err) < 0)
        return error_code(err);
    cdi_add_driver(inventory, "0", edits);
    if (!mounts_library(edits, "libcuda", inventory->driver_version) ||
        !mounts_library(edits, "libnvidia-ml", inventory->driver_version)) {
        (void)error_set(err, -ENOENT, "the libraries of the loaded driver, %s, are gone",
                        inventory->driver_version);
        return error_fix(err, "reboot if the driver has been upgraded, else install it again");
    }
    if (cdi_check_models(config, err) < 0)
        return error_code(err);
    cdi_add_models(config, edits);
    (void)json_read_file(SPEC_PATH, &spec, &absent);
    bool is_current =
        json_equal(json_member(edits, "mounts"), json_at(spec, "containerEdits.mounts")) &&
        json_equal(json_member(edits, "deviceNodes"),
                   json_at(spec, "containerEdits.deviceNodes")) &&
        has_every_path(json_at(spec, "containerEdits.hooks")) && has_each_devices_nodes(spec);
    return is_current ? 0 : CDI_OUTDATED;
}

int cdi_lend(const Config *config, const char *device, char **ret, Error *err)
{
    AUTO_JSON cJSON *spec = NULL;
    *ret =
        config->model_count == 0 ? xstrdup(device) : xasprintf(LENT_KIND "%s", strchr(device, '='));
    if (config->model_count == 0)
        return 0;
    if (json_read_file(SPEC_PATH, &spec, err) < 0)
        return error_code(err);
    json_set_string(spec, "kind", LENT_KIND);
    cdi_drop_models(json_member(spec, "containerEdits"));
    return json_write_file(LENT_SPEC_PATH, spec, 0644, err);
}

void cdi_take_back(void)
{
    (void)unlink(LENT_SPEC_PATH);
}
