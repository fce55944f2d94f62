#include "gpu/pairs.h"

#include "gpu/nvml.h"

/* The weights of NVIDIA's go-gpuallocator: 10 to 60 for the way over PCIe, and this for a link. */
#define LINK_SCORE 100
#define PCIE_SCORE_STEP 10

/* A link to an NVSwitch brings every GPU equally near, so it is left out. */
static int count_direct_links(const Nvml *nvml, NvmlDevice device, NvmlDevice other)
{
    NvmlPci far, wanted;
    unsigned count = 0, state = 0;
    int found = 0;
    if (!nvml_field(nvml, device, NVML_FIELD_LINK_COUNT, &count) ||
        nvml->DeviceGetPciInfo_v3(other, &wanted) != NVML_OK)
        return 0;
    for (unsigned link = 0; link < count && link < NVML_LINK_LIMIT; link++)
        found += nvml->DeviceGetNvLinkState(device, link, &state) == NVML_OK && state &&
                 nvml->DeviceGetNvLinkRemotePciInfo_v2(device, link, &far) == NVML_OK &&
                 far.domain == wanted.domain && far.bus == wanted.bus &&
                 far.device == wanted.device;
    return found;
}

static void read_pair(const Nvml *nvml, NvmlDevice device, NvmlDevice other, cJSON *ret)
{
    unsigned level = 0, status = 0;
    if (nvml->DeviceGetTopologyCommonAncestor(device, other, &level) == NVML_OK &&
        level <= NVML_TOPOLOGY_ACROSS_CPUS)
        json_set_int(ret, "closeness",
                     NVML_TOPOLOGY_ACROSS_CPUS - (int)level + PCIE_SCORE_STEP +
                         LINK_SCORE * count_direct_links(nvml, device, other));
    if (nvml->DeviceGetP2PStatus(device, other, NVML_PEERS_BY_NVLINK, &status) == NVML_OK)
        json_set(ret, "overNvlink", cJSON_CreateBool(status == 0));
}

int pairs_read(const StringList *addresses, cJSON *ret, Error *err)
{
    AUTO_NVML Nvml nvml = {0};
    AUTO_FREE NvmlDevice *devices = xcalloc(addresses->count, sizeof(NvmlDevice));
    if (nvml_open(&nvml, err) < 0)
        return error_code(err);
    for (size_t i = 0; i < addresses->count; i++) {
        NvmlResult r = nvml.DeviceGetHandleByPciBusId_v2(addresses->items[i], &devices[i]);
        if (r != NVML_OK)
            return nvml_error(&nvml, r, err, "the driver has lost %s", addresses->items[i]);
    }
    cJSON *rows = cJSON_AddArrayToObject(ret, "pairs");
    for (size_t i = 0; i < addresses->count; i++) {
        cJSON *row = cJSON_CreateArray();
        cJSON_AddItemToArray(rows, row);
        for (size_t j = 0; j < addresses->count; j++) {
            cJSON *pair = cJSON_CreateObject();
            cJSON_AddItemToArray(row, pair);
            if (i != j)
                read_pair(&nvml, devices[i], devices[j], pair);
        }
    }
    return 0;
}
