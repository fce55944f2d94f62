/* libnvidia-ml: how the GPUs are joined, by PCIe and by NVLink. */
#include "nvml_device.h"

#include <stddef.h>

enum {
    FAULTY_LINK = 3,
    V100_LINKS = 6,
    FIRST_SWITCH_BUS = 0xe0,
    SWITCHES = 6,
};

/* Where each link of a V100 leads, on the board of eight. An instance may have only part of it. */
static const unsigned cube_mesh[MAX_GPUS][V100_LINKS] = {
    {1, 2, 3, 3, 4, 4}, {0, 2, 2, 3, 5, 5}, {0, 1, 1, 3, 3, 6}, {0, 0, 1, 2, 2, 7},
    {0, 0, 5, 6, 7, 7}, {1, 1, 4, 6, 6, 7}, {2, 4, 5, 5, 7, 7}, {3, 4, 4, 5, 6, 6},
};

static const Gpu *far_end(const Gpu *gpu, unsigned link)
{
    for (unsigned i = 0; i < driver.gpu_count && driver.capability == VOLTA; i++)
        if (driver.gpus[i].position == cube_mesh[gpu->position][link])
            return &driver.gpus[i];
    return NULL;
}

/* A link to a switch of the instance's own is down until fabric manager has trained it. */
static bool is_up(const Gpu *gpu, unsigned link)
{
    if (gpu->settings->mig || (link == FAULTY_LINK && driver_fault("link-down", gpu)))
        return false;
    if (driver.capability == VOLTA)
        return far_end(gpu, link);
    return driver.nvswitch ? driver_file_exists("boot/links-trained") : driver.gpu_count > 1;
}

nvmlReturn_t nvmlDeviceGetNvLinkState(nvmlDevice_t device, unsigned link, nvmlEnableState_t *active)
{
    REQUIRE_GPU(device, link < NVML_NVLINK_MAX_LINKS && active);
    REQUIRE(link < driver.links, NVML_ERROR_NOT_SUPPORTED);
    *active = is_up(device->gpu, link) && !driver_fault("links-asleep", device->gpu);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetNvLinkRemotePciInfo_v2(nvmlDevice_t device, unsigned link,
                                                 nvmlPciInfo_t *pci)
{
    REQUIRE_GPU(device, link < NVML_NVLINK_MAX_LINKS && pci);
    REQUIRE(link < driver.links && is_up(device->gpu, link), NVML_ERROR_NOT_SUPPORTED);
    if (far_end(device->gpu, link))
        return nvmlDeviceGetPciInfo_v3(device_handle(far_end(device->gpu, link)), pci);
    *pci = (nvmlPciInfo_t){.bus = FIRST_SWITCH_BUS + link % SWITCHES, .device = device->gpu->slot};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetP2PStatus(nvmlDevice_t device, nvmlDevice_t other,
                                    nvmlGpuP2PCapsIndex_t way, nvmlGpuP2PStatus_t *status)
{
    REQUIRE_GPU(other, true);
    REQUIRE_GPU(device, status && way < NVML_P2P_CAPS_INDEX_UNKNOWN);
    bool is_joined = false;
    for (unsigned link = 0; link < driver.links; link++)
        is_joined |= is_up(device->gpu, link) &&
                     (driver.capability > VOLTA || far_end(device->gpu, link) == other->gpu);
    is_joined &= !other->gpu->settings->mig && !driver_fault("no-peers", device->gpu) &&
                 !driver_fault("no-peers", other->gpu);
    *status = is_joined ? NVML_P2P_STATUS_OK : NVML_P2P_STATUS_NOT_SUPPORTED;
    return NVML_SUCCESS;
}

/* Of eight GPUs, two share a host bridge and four a CPU. */
nvmlReturn_t nvmlDeviceGetTopologyCommonAncestor(nvmlDevice_t device, nvmlDevice_t other,
                                                 nvmlGpuTopologyLevel_t *level)
{
    REQUIRE_GPU(other, true);
    REQUIRE_GPU(device, level);
    unsigned apart = driver.gpu_count > 4 ? device->gpu->position ^ other->gpu->position : 0;
    *level = apart < 2   ? NVML_TOPOLOGY_HOSTBRIDGE
             : apart < 4 ? NVML_TOPOLOGY_NODE
                         : NVML_TOPOLOGY_SYSTEM;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCurrPcieLinkWidth(nvmlDevice_t device, unsigned *width)
{
    REQUIRE_GPU(device, width);
    REQUIRE(!driver.vgpu, NVML_ERROR_NOT_SUPPORTED);
    *width = driver.lanes >> driver_fault("narrow-pcie", device->gpu);
    return NVML_SUCCESS;
}
