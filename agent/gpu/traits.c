#include "gpu/traits.h"

#include "gpu/discover.h"

/* By NVML's numbers, in the spelling of NVIDIA's go-nvlib. */
static const char *const brands[] = {
    "Unknown",   "Quadro",      "Tesla",     "NVS",        "Grid",      "GeForce",
    "Titan",     "NvidiaVApps", "NvidiaVPC", "NvidiaVCS",  "NvidiaVWS", "NvidiaCloudGaming",
    "QuadroRTX", "NvidiaRTX",   "Nvidia",    "GeForceRTX", "TitanRTX"};
static const char *const architectures[] = {
    "Unknown", "Unknown",      "Kepler", "Maxwell",   "Pascal",  "Volta",   "Turing",
    "Ampere",  "Ada Lovelace", "Hopper", "Blackwell", "Unknown", "Unknown", "Rubin"};
static const char *const addressing_modes[] = {"None", "HMM", "ATS"};

static char *find_pcie_root(const char *address)
{
    AUTO_FREE char *link = xasprintf(PCI_DEVICES_DIRECTORY "/%s", address);
    AUTO_FREE char *path = realpath(link, NULL);
    const char *root = path ? strstr(path, "/devices/pci") : NULL;
    root = root ? root + strlen("/devices/") : NULL;
    return root ? xstrndup(root, strcspn(root, "/")) : NULL;
}

void traits_read(const Nvml *nvml, NvmlDevice device, const char *address, GpuDevice *gpu)
{
    unsigned brand = 0, architecture = 0;
    NvmlAddressing addressing = {.version = NVML_STRUCT_VERSION(NvmlAddressing, 1)};
    (void)nvml->DeviceGetBrand(device, &brand);
    (void)nvml->DeviceGetArchitecture(device, &architecture);
    gpu->brand = xstrdup(brands[brand < ARRAY_SIZE(brands) ? brand : 0]);
    gpu->architecture =
        xstrdup(architectures[architecture < ARRAY_SIZE(architectures) ? architecture : 0]);
    if (nvml->DeviceGetAddressingMode &&
        nvml->DeviceGetAddressingMode(device, &addressing) == NVML_OK &&
        addressing.mode < ARRAY_SIZE(addressing_modes))
        gpu->addressing_mode = xstrdup(addressing_modes[addressing.mode]);
    gpu->pcie_root = find_pcie_root(address);

    for (MigDevice *mig = gpu->mig_devices; mig < gpu->mig_devices + gpu->mig_count; mig++) {
        NvmlInstance instance = NULL;
        NvmlInstanceInfo info;
        if (nvml->DeviceGetGpuInstanceById(device, (unsigned)mig->gpu_instance, &instance) !=
                NVML_OK ||
            nvml->GpuInstanceGetInfo(instance, &info) != NVML_OK)
            continue;
        mig->profile_id = (int)info.profile_id;
        mig->first_slice = (int)info.placement.start;
        mig->slice_count = (int)info.placement.size;
    }
}
