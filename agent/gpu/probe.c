#include "gpu/probe.h"

#include "base/codec.h"
#include "gpu/library.h"
#include "gpu/readings.h"
#include "gpu/smoke.h"
#include "gpu/traits.h"
#include "gpu/xids.h"

#define NVML_COMPUTE_DEFAULT 0

static int read_driver(const Nvml *nvml, GpuInventory *ret, Error *err)
{
    char version[NVML_TEXT_SIZE];
    int cuda = 0;
    NvmlResult r;
    if ((r = nvml->SystemGetDriverVersion(version, sizeof(version))) != NVML_OK ||
        (r = nvml->SystemGetCudaDriverVersion_v2(&cuda)) != NVML_OK)
        return nvml_error(nvml, r, err, "read the driver's version");
    ret->driver_version = xstrdup(version);
    ret->cuda_version = xasprintf("%d.%d", cuda / 1000, cuda % 1000 / 10);
    ret->library_path = xstrdup(library_path(nvml->library));
    return 0;
}

static int read_identity(const Nvml *nvml, NvmlDevice device, GpuDevice *gpu, Error *err)
{
    char uuid[NVML_TEXT_SIZE], name[NVML_TEXT_SIZE];
    unsigned minor = 0, mig = 0, pending = 0;
    NvmlMemory memory = {0};
    NvmlResult r;
    if ((r = nvml->DeviceGetUUID(device, uuid, sizeof(uuid))) != NVML_OK ||
        (r = nvml->DeviceGetName(device, name, sizeof(name))) != NVML_OK ||
        (r = nvml->DeviceGetMinorNumber(device, &minor)) != NVML_OK ||
        (r = nvml->DeviceGetCudaComputeCapability(device, &gpu->compute_major,
                                                  &gpu->compute_minor)) != NVML_OK ||
        ((r = nvml->DeviceGetMemoryInfo(device, &memory)) != NVML_OK && r != NVML_NO_PERMISSION))
        return nvml_error(nvml, r, err, "identify it");
    gpu->uuid = xstrdup(uuid);
    gpu->product = xstrdup(name);
    gpu->minor = (int)minor;
    gpu->memory_mib = (int)(memory.total >> 20);
    gpu->mig_capable = nvml->DeviceGetMigMode(device, &mig, &pending) == NVML_OK;
    gpu->mig_enabled = gpu->mig_capable && mig;
    return 0;
}

/* Those of one MIG device are left to the watch, which withdraws just that. */
static void read_earlier_xids(const char *address, const HealthConfig *health, CheckResult *result)
{
    LoggedXids logged = {0};
    if (xids_read_log(address, &logged))
        result_pass(result, "no fatal one in the kernel's log");
    else
        result_unsupported(result);
    for (size_t i = 0; i < logged.count && result->outcome != OUTCOME_FAILED; i++) {
        if (xid_reach(logged.items[i], health) == XID_REACHES_GPU)
            xid_fail(logged.items[i], result);
    }
    free(logged.items);
}

static int read_health(const Sensor *sensor, const char *address, GpuDevice *gpu, Error *err)
{
    readings_take(sensor, true, &gpu->results);
    readings_take_at_start(sensor, &gpu->results);
    read_earlier_xids(address, sensor->health, &gpu->results.of[CHECK_XIDS]);
    return results_judge(&gpu->results, false, err);
}

/* Only once the fabric is ready do the links say anything. */
static int run_kernel_and_read_links(const Sensor *sensor, ProbeChanges changes, GpuDevice *gpu,
                                     Error *err)
{
    unsigned width = 0;
    CheckResult *result = &gpu->results.of[CHECK_KERNEL];
    int r = smoke_test(gpu->mig_enabled ? gpu->mig_devices[0].uuid : gpu->uuid, err);
    if (r == 0)
        result_pass(result, "compiled, and its results are right");
    else if (r == -EBUSY && changes == PROBE_READ_ONLY)
        result_warn(result, "try again when no pod and no MPS server has the GPU", "%s",
                    err->message);
    else
        result_fail(result, err->fix, "%s", err->message);
    gpu->links = readings_links(sensor);
    if (sensor->nvml->DeviceGetCurrPcieLinkWidth(sensor->device, &width) == NVML_OK)
        gpu->pcie_width = (int)width;
    return result->outcome == OUTCOME_FAILED ? r : 0;
}

static int read_fabric(const Nvml *nvml, NvmlDevice device, GpuDevice *gpu, Error *err)
{
    NvmlFabricInfo fabric = {.version = NVML_STRUCT_VERSION(NvmlFabricInfo, 2)};
    if (!nvml->DeviceGetGpuFabricInfoV ||
        nvml->DeviceGetGpuFabricInfoV(device, &fabric) != NVML_OK ||
        fabric.state == NVML_FABRIC_UNSUPPORTED)
        return 0;
    if (fabric.state != NVML_FABRIC_COMPLETED || fabric.status != NVML_OK) {
        bool training = fabric.state != NVML_FABRIC_COMPLETED;
        (void)error_set(err, training ? -EAGAIN : -EIO, "the NVSwitch fabric is not ready: %s",
                        training ? "it is still being set up" : nvml->ErrorString(fabric.status));
        return error_fix(err, "see 'journalctl -u nvidia-fabricmanager'; replace the instance if "
                              "it has no cause");
    }
    char hex[2 * sizeof(fabric.cluster_uuid) + 1];
    hex_encode(fabric.cluster_uuid, sizeof(fabric.cluster_uuid), hex);
    if (hex[strspn(hex, "0")])
        gpu->clique = xasprintf("%.8s-%.4s-%.4s-%.4s-%.12s.%u", hex, hex + 8, hex + 12, hex + 16,
                                hex + 20, fabric.clique_id);
    return 0;
}

static NvmlResult read_mig_device(const Nvml *nvml, NvmlDevice handle, GpuDevice *gpu)
{
    char uuid[NVML_TEXT_SIZE], name[NVML_TEXT_SIZE];
    unsigned gpu_instance = 0, compute_instance = 0;
    NvmlAttributes has;
    NvmlResult r;
    if ((r = nvml->DeviceGetUUID(handle, uuid, sizeof(uuid))) != NVML_OK ||
        (r = nvml->DeviceGetName(handle, name, sizeof(name))) != NVML_OK ||
        (r = nvml->DeviceGetGpuInstanceId(handle, &gpu_instance)) != NVML_OK ||
        (r = nvml->DeviceGetComputeInstanceId(handle, &compute_instance)) != NVML_OK ||
        (r = nvml->DeviceGetAttributes_v2(handle, &has)) != NVML_OK)
        return r;
    /* The name reads like "NVIDIA A100-SXM4-40GB MIG 1g.5gb". */
    *ARRAY_APPEND(gpu->mig_devices, gpu->mig_count) = (MigDevice){
        .uuid = xstrdup(uuid),
        .profile = xstrdup(strrchr(name, ' ') ? strrchr(name, ' ') + 1 : name),
        .gpu_instance = (int)gpu_instance,
        .compute_instance = (int)compute_instance,
        .memory_mib = (int)has.memory_mib,
        .multiprocessors = (int)has.multiprocessors,
        .gpu_instance_slices = (int)has.gpu_instance_slices,
        .compute_instance_slices = (int)has.compute_instance_slices,
        .copy_engines = (int)has.copy_engines,
        .decoders = (int)has.decoders,
        .encoders = (int)has.encoders,
        .jpeg_engines = (int)has.jpeg_engines,
        .ofa_engines = (int)has.ofa_engines,
    };
    return NVML_OK;
}

static int read_mig_devices(const Nvml *nvml, NvmlDevice device, GpuDevice *gpu, Error *err)
{
    unsigned count = 0;
    NvmlResult r = nvml->DeviceGetMaxMigDeviceCount(device, &count);
    for (unsigned i = 0; i < count && (r == NVML_OK || r == NVML_NOT_FOUND); i++) {
        NvmlDevice handle = NULL;
        if ((r = nvml->DeviceGetMigDeviceHandleByIndex(device, i, &handle)) == NVML_OK)
            r = read_mig_device(nvml, handle, gpu);
    }
    if (r != NVML_OK && r != NVML_NOT_FOUND)
        return nvml_error(nvml, r, err, "list its MIG devices");
    if (gpu->mig_count > 0)
        return 0;
    (void)error_set(err, -EINVAL, "it is in MIG mode with no instances, so nothing can run on it");
    return error_fix(err, "set gpu.mig.profile");
}

int probe_gpu(const char *address, ProbeChanges changes, const HealthConfig *health,
              GpuInventory *ret, Error *err)
{
    AUTO_NVML Nvml nvml = {0};
    NvmlDevice device = NULL;
    GpuDevice *gpu = ARRAY_APPEND(ret->gpus, ret->count);
    if (nvml_open(&nvml, err) < 0 || read_driver(&nvml, ret, err) < 0)
        return error_code(err);
    NvmlResult r = nvml.DeviceGetHandleByPciBusId_v2(address, &device);
    if (r != NVML_OK)
        return nvml_error(&nvml, r, err, "it is on the PCI bus, but missing from the driver");
    if (changes != PROBE_READ_ONLY)
        (void)nvml.DeviceSetPersistenceMode(device, 1);

    const Sensor sensor = {&nvml, device, health};
    if (read_identity(&nvml, device, gpu, err) < 0 || read_health(&sensor, address, gpu, err) < 0 ||
        read_fabric(&nvml, device, gpu, err) < 0 ||
        (gpu->mig_enabled && read_mig_devices(&nvml, device, gpu, err) < 0) ||
        run_kernel_and_read_links(&sensor, changes, gpu, err) < 0)
        return error_code(err);
    traits_read(&nvml, device, address, gpu);
    if (changes == PROBE_SET_UP_MPS &&
        (r = nvml.DeviceSetComputeMode(device, NVML_EXCLUSIVE_PROCESS)) != NVML_OK &&
        r != NVML_NOT_SUPPORTED)
        return nvml_error(&nvml, r, err, "give it to the MPS server alone");
    return 0;
}

int probe_undo_mps(const char *address, Error *err)
{
    AUTO_NVML Nvml nvml = {0};
    NvmlDevice device = NULL;
    if (nvml_open(&nvml, err) < 0)
        return error_code(err);
    NvmlResult r = nvml.DeviceGetHandleByPciBusId_v2(address, &device);
    if (r == NVML_OK)
        r = nvml.DeviceSetComputeMode(device, NVML_COMPUTE_DEFAULT);
    if (r == NVML_OK || r == NVML_NOT_SUPPORTED)
        return 0;
    return nvml_error(&nvml, r, err, "take it back from the MPS server");
}

int probe_list(cJSON *ret, Error *err)
{
    AUTO_NVML Nvml nvml = {0};
    AUTO_LIST StringList addresses = {0};
    AUTO_LIST StringList busy = {0};
    unsigned count = 0;
    if (nvml_open(&nvml, err) < 0)
        return error_code(err);
    (void)nvml.DeviceGetCount_v2(&count);
    for (unsigned i = 0; i < count; i++) {
        NvmlDevice device = NULL;
        NvmlPci pci;
        unsigned processes = 0;
        if (nvml.DeviceGetHandleByIndex_v2(i, &device) != NVML_OK ||
            nvml.DeviceGetPciInfo_v3(device, &pci) != NVML_OK)
            continue;
        list_printf(&addresses, "%04x:%02x:%02x.0", pci.domain, pci.bus, pci.device);
        NvmlResult r = nvml.DeviceGetComputeRunningProcesses_v3(device, &processes, NULL);
        /* Under MIG only root is told. */
        if (r == NVML_INSUFFICIENT_SIZE || r == NVML_NO_PERMISSION)
            list_add(&busy, addresses.items[addresses.count - 1]);
    }
    list_sort(&addresses);
    json_set_int(ret, "count", count);
    json_set(ret, "addresses", json_from_list(&addresses));
    json_set(ret, "busy", json_from_list(&busy));
    return 0;
}
