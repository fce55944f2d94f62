/* libnvidia-ml: start-up, finding devices, what they are, and their modes. */
#include "nvml_device.h"

#include <stdio.h>
#include <string.h>

enum {
    MEMORY_CLOCK_MHZ = 5001,
    GRAPHICS_CLOCK_MHZ = 1590,
    RESERVED_MIB = 256,
};

static unsigned init_count;
static struct nvmlDevice_st gpus[MAX_GPUS];
static struct nvmlDevice_st mig_devices[MAX_GPUS][MAX_GPU_INSTANCES][MAX_COMPUTE_INSTANCES];

nvmlDevice_t device_handle(const Gpu *gpu)
{
    nvmlDevice_t device = &gpus[gpu->position];

    device->gpu = (Gpu *)gpu;
    return device;
}

nvmlDevice_t device_mig_handle(const Gpu *gpu, unsigned gpu_instance, unsigned compute_instance)
{
    nvmlDevice_t device = &mig_devices[gpu->position][gpu_instance][compute_instance];

    *device = (struct nvmlDevice_st){(Gpu *)gpu, true, gpu_instance, compute_instance};
    return device;
}

nvmlReturn_t device_check(nvmlDevice_t device)
{
    REQUIRE(init_count, NVML_ERROR_UNINITIALIZED);
    REQUIRE(device && device->gpu, NVML_ERROR_INVALID_ARGUMENT);
    driver_hang_on("nvml-hang", device->gpu);
    REQUIRE(!driver_fault("gpu-lost", device->gpu), NVML_ERROR_GPU_IS_LOST);
    return NVML_SUCCESS;
}

static nvmlReturn_t copy_text(char *buffer, unsigned size, const char *text)
{
    REQUIRE(init_count, NVML_ERROR_UNINITIALIZED);
    REQUIRE(buffer, NVML_ERROR_INVALID_ARGUMENT);
    REQUIRE(strlen(text) < size, NVML_ERROR_INSUFFICIENT_SIZE);
    memcpy(buffer, text, strlen(text) + 1);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlInit_v2(void)
{
    if (init_count == 0) {
        DriverStatus status = driver_open();
        REQUIRE(status != DRIVER_NOT_LOADED, NVML_ERROR_DRIVER_NOT_LOADED);
        REQUIRE(status != DRIVER_MISMATCH, NVML_ERROR_LIB_RM_VERSION_MISMATCH);
    }
    driver_hang_on("nvml-hang", NULL);
    init_count++;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlShutdown(void)
{
    REQUIRE(init_count, NVML_ERROR_UNINITIALIZED);
    if (--init_count == 0)
        driver_close();
    return NVML_SUCCESS;
}

const char *nvmlErrorString(nvmlReturn_t result)
{
    static const char *const messages[] = {
        [NVML_SUCCESS] = "Success",
        [NVML_ERROR_UNINITIALIZED] = "Uninitialized",
        [NVML_ERROR_INVALID_ARGUMENT] = "Invalid Argument",
        [NVML_ERROR_NOT_SUPPORTED] = "Not Supported",
        [NVML_ERROR_NOT_FOUND] = "Not Found",
        [NVML_ERROR_INSUFFICIENT_SIZE] = "Insufficient Size",
        [NVML_ERROR_DRIVER_NOT_LOADED] = "Driver Not Loaded",
        [NVML_ERROR_TIMEOUT] = "Timeout",
        [NVML_ERROR_CORRUPTED_INFOROM] = "Corrupted infoROM",
        [NVML_ERROR_GPU_IS_LOST] = "GPU is lost",
        [NVML_ERROR_RESET_REQUIRED] = "GPU requires reset",
        [NVML_ERROR_LIB_RM_VERSION_MISMATCH] = "Driver/library version mismatch",
        [NVML_ERROR_IN_USE] = "In use by another client",
        [NVML_ERROR_INSUFFICIENT_RESOURCES] = "Insufficient Resources",
    };
    bool known = result < sizeof messages / sizeof *messages && messages[result];

    return known ? messages[result] : "Unknown Error";
}

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned length)
{
    return copy_text(version, length, driver.version);
}

nvmlReturn_t nvmlSystemGetNVMLVersion(char *version, unsigned length)
{
    char text[2 * TEXT_SIZE];

    snprintf(text, sizeof text, "%d.%s", driver.cuda_version / 1000, driver.version);
    return copy_text(version, length, text);
}

nvmlReturn_t nvmlSystemGetCudaDriverVersion_v2(int *version)
{
    REQUIRE(init_count, NVML_ERROR_UNINITIALIZED);
    REQUIRE(version, NVML_ERROR_INVALID_ARGUMENT);
    *version = driver.cuda_version;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count)
{
    REQUIRE(init_count, NVML_ERROR_UNINITIALIZED);
    REQUIRE(count, NVML_ERROR_INVALID_ARGUMENT);
    *count = driver.gpu_count;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device)
{
    REQUIRE(init_count, NVML_ERROR_UNINITIALIZED);
    REQUIRE(device && index < driver.gpu_count, NVML_ERROR_INVALID_ARGUMENT);
    REQUIRE_DEVICE(device_handle(&driver.gpus[index]), true);
    *device = device_handle(&driver.gpus[index]);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char *bus_id, nvmlDevice_t *device)
{
    unsigned domain, bus, slot;

    REQUIRE(init_count, NVML_ERROR_UNINITIALIZED);
    REQUIRE(bus_id && sscanf(bus_id, "%x:%x:%x", &domain, &bus, &slot) == 3,
            NVML_ERROR_INVALID_ARGUMENT);
    for (unsigned i = 0; i < driver.gpu_count; i++)
        if (domain == 0 && driver.gpus[i].bus == bus && driver.gpus[i].slot == slot)
            return nvmlDeviceGetHandleByIndex_v2(i, device);
    return NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char *uuid, nvmlDevice_t *device)
{
    REQUIRE(init_count, NVML_ERROR_UNINITIALIZED);
    REQUIRE(uuid && device, NVML_ERROR_INVALID_ARGUMENT);
    for (unsigned i = 0; i < driver.gpu_count; i++) {
        const Gpu *gpu = &driver.gpus[i];
        char mig_uuid[TEXT_SIZE];
        unsigned gi, ci;

        if (strcmp(uuid, gpu->uuid) == 0)
            return nvmlDeviceGetHandleByIndex_v2(i, device);
        for (unsigned index = 0; driver_mig_device(gpu, index, &gi, &ci); index++) {
            driver_mig_uuid(gpu, gi, ci, mig_uuid);
            if (strcmp(uuid, mig_uuid) == 0)
                return nvmlDeviceGetMigDeviceHandleByIndex(device_handle(gpu), index, device);
        }
    }
    return NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetIndex(nvmlDevice_t device, unsigned *index)
{
    REQUIRE_GPU(device, index);
    *index = (unsigned)(device->gpu - driver.gpus);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned length)
{
    char mig_uuid[TEXT_SIZE];

    REQUIRE_DEVICE(device, uuid);
    driver_mig_uuid(device->gpu, device->gpu_instance, device->compute_instance, mig_uuid);
    return copy_text(uuid, length, device->is_mig ? mig_uuid : device->gpu->uuid);
}

nvmlReturn_t nvmlDeviceIsMigDeviceHandle(nvmlDevice_t device, unsigned *is_mig)
{
    REQUIRE_DEVICE(device, is_mig);
    *is_mig = device->is_mig;
    return NVML_SUCCESS;
}

static const MigProfile *profile_of(nvmlDevice_t device)
{
    return &driver.profiles[device->gpu->settings->instances[device->gpu_instance].profile];
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned length)
{
    char mig_name[3 * TEXT_SIZE];

    REQUIRE_DEVICE(device, name);
    snprintf(mig_name, sizeof mig_name, "%s MIG %s", driver.name, profile_of(device)->name);
    return copy_text(name, length, device->is_mig ? mig_name : driver.name);
}

nvmlReturn_t nvmlDeviceGetMinorNumber(nvmlDevice_t device, unsigned *minor)
{
    REQUIRE_GPU(device, minor);
    *minor = device->gpu->minor;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t *pci)
{
    REQUIRE_GPU(device, pci);
    *pci = (nvmlPciInfo_t){
        .bus = device->gpu->bus,
        .device = device->gpu->slot,
        .pciDeviceId = driver.device_id << 16 | 0x10de,
        .pciSubSystemId = driver.subsystem_id << 16 | 0x10de,
    };
    snprintf(pci->busId, sizeof pci->busId, NVML_DEVICE_PCI_BUS_ID_FMT,
             NVML_DEVICE_PCI_BUS_ID_FMT_ARGS(pci));
    snprintf(pci->busIdLegacy, sizeof pci->busIdLegacy, NVML_DEVICE_PCI_BUS_ID_LEGACY_FMT,
             NVML_DEVICE_PCI_BUS_ID_FMT_ARGS(pci));
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory)
{
    REQUIRE_DEVICE(device, memory);
    REQUIRE(memory->version == nvmlMemory_v2, NVML_ERROR_ARGUMENT_VERSION_MISMATCH);
    unsigned mib = device->is_mig ? profile_of(device)->memory_mib : driver.memory_mib;
    mib -= driver_fault("less-memory", device->gpu) ? mib / 5 : 0;
    memory->total = (unsigned long long)mib << 20;
    memory->reserved = device->is_mig ? 0 : (unsigned long long)RESERVED_MIB << 20;
    memory->used = 0;
    memory->free = memory->total - memory->reserved;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory)
{
    nvmlMemory_v2_t full = {.version = nvmlMemory_v2};

    REQUIRE_DEVICE(device, memory);
    nvmlReturn_t result = nvmlDeviceGetMemoryInfo_v2(device, &full);
    *memory = (nvmlMemory_t){.total = full.total, .free = full.free, .used = full.reserved};
    return result;
}

nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t device, int *major, int *minor)
{
    REQUIRE_GPU(device, major && minor);
    *major = (int)driver.capability / 10;
    *minor = (int)driver.capability % 10;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetBrand(nvmlDevice_t device, nvmlBrandType_t *brand)
{
    REQUIRE_GPU(device, brand);
    *brand = driver.vgpu                  ? NVML_BRAND_NVIDIA_VWS
             : driver.capability == VOLTA ? NVML_BRAND_TESLA
                                          : NVML_BRAND_NVIDIA;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetArchitecture(nvmlDevice_t device, nvmlDeviceArchitecture_t *architecture)
{
    static const unsigned from[][2] = {
        {130, NVML_DEVICE_ARCH_UNKNOWN},   {100, NVML_DEVICE_ARCH_BLACKWELL},
        {HOPPER, NVML_DEVICE_ARCH_HOPPER}, {89, NVML_DEVICE_ARCH_ADA},
        {AMPERE, NVML_DEVICE_ARCH_AMPERE}, {75, NVML_DEVICE_ARCH_TURING},
        {0, NVML_DEVICE_ARCH_VOLTA}};
    unsigned row = 0;

    REQUIRE_GPU(device, architecture);
    while (driver.capability < from[row][0])
        row++;
    *architecture = from[row][1];
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetAddressingMode(nvmlDevice_t device, nvmlDeviceAddressingMode_t *mode)
{
    REQUIRE_GPU(device, mode);
    REQUIRE(mode->version == nvmlDeviceAddressingMode_v1, NVML_ERROR_ARGUMENT_VERSION_MISMATCH);
    REQUIRE(driver.capability >= HOPPER, NVML_ERROR_NOT_SUPPORTED);
    mode->value = NVML_DEVICE_ADDRESSING_MODE_HMM;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetVirtualizationMode(nvmlDevice_t device, nvmlGpuVirtualizationMode_t *mode)
{
    REQUIRE_GPU(device, mode);
    *mode =
        driver.vgpu ? NVML_GPU_VIRTUALIZATION_MODE_VGPU : NVML_GPU_VIRTUALIZATION_MODE_PASSTHROUGH;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetGridLicensableFeatures_v4(nvmlDevice_t device,
                                                    nvmlGridLicensableFeatures_t *features)
{
    REQUIRE_GPU(device, features);
    *features = (nvmlGridLicensableFeatures_t){
        .isGridLicenseSupported = driver.vgpu,
        .licensableFeaturesCount = driver.vgpu,
        .gridLicensableFeatures = {{
            .featureCode = NVML_GRID_LICENSE_FEATURE_CODE_NVIDIA_RTX,
            .featureState = driver_file_exists("boot/daemons/nvidia-gridd"),
            .productName = "NVIDIA RTX Virtual Workstation",
            .featureEnabled = 1,
        }},
    };
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPersistenceMode(nvmlDevice_t device, nvmlEnableState_t *mode)
{
    REQUIRE_GPU(device, mode);
    *mode = device->gpu->settings->persistent;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceSetPersistenceMode(nvmlDevice_t device, nvmlEnableState_t mode)
{
    REQUIRE_GPU(device, mode <= NVML_FEATURE_ENABLED);
    device->gpu->settings->persistent = mode;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeMode(nvmlDevice_t device, nvmlComputeMode_t *mode)
{
    REQUIRE_GPU(device, mode);
    *mode = device->gpu->settings->compute_mode;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceSetComputeMode(nvmlDevice_t device, nvmlComputeMode_t mode)
{
    REQUIRE_GPU(device, mode < NVML_COMPUTEMODE_COUNT);
    REQUIRE(mode != NVML_COMPUTEMODE_EXCLUSIVE_THREAD && !device->gpu->settings->mig,
            NVML_ERROR_NOT_SUPPORTED);
    device->gpu->settings->compute_mode = mode;
    return NVML_SUCCESS;
}

static nvmlReturn_t list_clock(unsigned mhz, unsigned *count, unsigned *clocks)
{
    unsigned room = *count;

    REQUIRE(!driver.vgpu, NVML_ERROR_NOT_SUPPORTED);
    *count = 1;
    REQUIRE(room >= 1 && clocks, NVML_ERROR_INSUFFICIENT_SIZE);
    clocks[0] = mhz;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetSupportedMemoryClocks(nvmlDevice_t device, unsigned *count,
                                                unsigned *clocks)
{
    REQUIRE_GPU(device, count);
    return list_clock(MEMORY_CLOCK_MHZ, count, clocks);
}

nvmlReturn_t nvmlDeviceGetSupportedGraphicsClocks(nvmlDevice_t device, unsigned memory_mhz,
                                                  unsigned *count, unsigned *clocks)
{
    REQUIRE_GPU(device, count);
    REQUIRE(memory_mhz == MEMORY_CLOCK_MHZ, NVML_ERROR_NOT_FOUND);
    return list_clock(GRAPHICS_CLOCK_MHZ, count, clocks);
}

nvmlReturn_t nvmlDeviceSetApplicationsClocks(nvmlDevice_t device, unsigned memory_mhz,
                                             unsigned graphics_mhz)
{
    REQUIRE_GPU(device, memory_mhz == MEMORY_CLOCK_MHZ && graphics_mhz == GRAPHICS_CLOCK_MHZ);
    return driver.vgpu ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS;
}

/* Auto boost ended with Maxwell. */
nvmlReturn_t nvmlDeviceSetAutoBoostedClocksEnabled(nvmlDevice_t device, nvmlEnableState_t enabled)
{
    REQUIRE_GPU(device, enabled <= NVML_FEATURE_ENABLED);
    return NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned *count,
                                                     nvmlProcessInfo_t *processes)
{
    REQUIRE_DEVICE(device, count);
    unsigned room = *count;
    *count = driver_fault("busy", device->gpu);
    REQUIRE(room >= *count, NVML_ERROR_INSUFFICIENT_SIZE);
    if (*count)
        *processes = (nvmlProcessInfo_t){.pid = 1};
    return NVML_SUCCESS;
}
