#include "gpu/siblings.h"

#define GPUS_OF_A_BOARD 8
#define LINK_FIX                                                                                   \
    "see 'nvidia-smi nvlink -s' and 'journalctl -u nvidia-fabricmanager', and replace the "        \
    "instance if it stays so"
#define UNLIKE_FIX                                                                                 \
    "replace the instance, since a job on several GPUs runs at the pace of the slowest"

/* 0 if the GPU has no such figure. */
typedef double Measure(const GpuDevice *gpu, CheckId id);

bool siblings_include(const GpuDevice *gpu)
{
    return gpu->results.of[CHECK_KERNEL].outcome != OUTCOME_NOT_RUN;
}

/* The median, and of two the higher. */
static double typical(const GpuInventory *inventory, Measure *measure, CheckId id)
{
    const GpuDevice *end = inventory->gpus + inventory->count;
    double best = 0;
    for (const GpuDevice *gpu = inventory->gpus; gpu < end; gpu++) {
        int balance = 0;
        for (const GpuDevice *other = inventory->gpus; other < end; other++)
            balance += measure(other, id) <= 0                  ? 0
                       : measure(other, id) >= measure(gpu, id) ? 1
                                                                : -1;
        if (balance >= 0 && measure(gpu, id) > best)
            best = measure(gpu, id);
    }
    return best;
}

static double width_of(const GpuDevice *gpu, CheckId id)
{
    (void)id;
    return gpu->pcie_width;
}

static double memory_of(const GpuDevice *gpu, CheckId id)
{
    (void)id;
    return gpu->memory_mib;
}

static double links_of(const GpuDevice *gpu, CheckId id)
{
    (void)id;
    return gpu_device_links_up(gpu);
}

static double rate_of(const GpuDevice *gpu, CheckId id)
{
    return gpu->mig_enabled ? 0 : gpu->results.of[id].figure;
}

static bool has_switches(const GpuType *type)
{
    return type && type->fabric != FABRIC_NONE;
}

/*
 * The counts by type are those of aws/aws-k8s-tester for p4d and p5. An instance with a part of a
 * board lacks the links to the rest, and not as many on each GPU.
 */
static int expected_links(const GpuType *type, const GpuInventory *inventory, const GpuDevice *gpu)
{
    if (has_switches(type))
        return gpu->compute_major == 8 ? 12 : 18;
    return inventory->count >= GPUS_OF_A_BOARD ? (int)typical(inventory, links_of, CHECK_NVLINK)
                                               : 0;
}

/* MIG turns the links off. */
static void judge_links(const GpuType *type, const GpuInventory *inventory, GpuDevice *gpu)
{
    CheckResult *result = &gpu->results.of[CHECK_NVLINK];
    int up = gpu_device_links_up(gpu);
    int expected = expected_links(type, inventory, gpu);
    if (gpu->mig_enabled || !gpu->links || !strpbrk(gpu->links, "01") || (up == 0 && expected == 0))
        result_unsupported(result);
    else if (up < expected)
        result_warn(result, LINK_FIX, "only %d of its %d NVLinks are up", up, expected);
    else
        result_pass(result, "%d links are up", up);
}

static void judge_likeness(const GpuInventory *inventory, GpuDevice *gpu)
{
    CheckResult *result = &gpu->results.of[CHECK_SIBLINGS];
    int width = (int)typical(inventory, width_of, CHECK_SIBLINGS),
        memory = (int)typical(inventory, memory_of, CHECK_SIBLINGS);
    size_t alike = 0, all = 0;
    for (const GpuDevice *other = inventory->gpus; other < inventory->gpus + inventory->count;
         other++) {
        all += siblings_include(other);
        alike += siblings_include(other) && text_equal(other->product, gpu->product);
    }
    if (all < 2)
        result_unsupported(result);
    else if (2 * alike < all)
        result_warn(result, UNLIKE_FIX, "it is a %s, unlike the other GPUs", gpu->product);
    else if (gpu->pcie_width > 0 && gpu->pcie_width < width)
        result_warn(result, UNLIKE_FIX, "its PCIe link has %d lanes, and the other GPUs' have %d",
                    gpu->pcie_width, width);
    else if (gpu->memory_mib > 0 && gpu->memory_mib < memory)
        result_warn(result, UNLIKE_FIX, "it has %d MiB of memory, and the other GPUs have %d",
                    gpu->memory_mib, memory);
    else
        result_pass(result, "alike, with %d PCIe lanes", gpu->pcie_width);
}

/* A GPU that tells of no links answers "not supported" for every peer. */
static void judge_peers(const GpuType *type, const cJSON *row, GpuInventory *inventory,
                        GpuDevice *gpu)
{
    CheckResult *result = &gpu->results.of[CHECK_PEERS];
    AUTO_LIST StringList cut_off = {0};
    const cJSON *pair = row ? row->child : NULL;
    int asked = 0;
    for (size_t i = 0; i < inventory->count && pair; i++) {
        if (!siblings_include(&inventory->gpus[i]))
            continue;
        if (i < GPU_TOPOLOGY_LIMIT)
            gpu->closeness[i] = (int)json_int(pair, "closeness", 0);
        if (json_member(pair, "overNvlink") && !inventory->gpus[i].mig_enabled) {
            asked++;
            if (!json_bool(pair, "overNvlink", true))
                list_printf(&cut_off, "%zu", i);
        }
        pair = pair->next;
    }
    AUTO_FREE char *names = list_join(&cut_off, ", ");
    if (!has_switches(type) || gpu->results.of[CHECK_NVLINK].outcome == OUTCOME_UNSUPPORTED ||
        asked == 0)
        result_unsupported(result);
    else if (cut_off.count > 0)
        result_warn(result, LINK_FIX, "it cannot reach GPU %s over NVLink", names);
    else
        result_pass(result, "it reaches %d GPUs over NVLink", asked);
}

void siblings_judge(const GpuType *type, const cJSON *pairs, GpuInventory *inventory)
{
    const cJSON *row = pairs ? pairs->child : NULL;
    for (GpuDevice *gpu = inventory->gpus; gpu < inventory->gpus + inventory->count; gpu++) {
        if (!siblings_include(gpu))
            continue;
        judge_links(type, inventory, gpu);
        judge_likeness(inventory, gpu);
        judge_peers(type, row, inventory, gpu);
        row = row ? row->next : NULL;
    }
}

void siblings_judge_rates(GpuInventory *inventory)
{
    /* Healthy GPUs differ by their power limits, and their copies by where the host's memory is. */
    static const struct {
        CheckId id;
        double least_share;
        const char *what;
    } rates[] = {{CHECK_MEMORY, 0.7, "reads and writes its memory"},
                 {CHECK_COMPUTE, 0.8, "computes"},
                 {CHECK_HOST_COPY, 0.5, "copies to and from the host"},
                 {CHECK_PEER_COPY, 0.5, "copies to the next GPU"}};
    for (size_t i = 0; i < ARRAY_SIZE(rates); i++) {
        double usual = typical(inventory, rate_of, rates[i].id);
        for (GpuDevice *gpu = inventory->gpus; gpu < inventory->gpus + inventory->count; gpu++) {
            CheckResult *result = &gpu->results.of[rates[i].id];
            double rate = rate_of(gpu, rates[i].id);
            /* Without a switch some pairs are simply farther apart. */
            bool is_comparable = rates[i].id != CHECK_PEER_COPY ||
                                 gpu->results.of[CHECK_PEERS].outcome >= OUTCOME_PASSED;
            if (is_comparable && result->outcome == OUTCOME_PASSED && rate > 0 &&
                rate < usual * rates[i].least_share)
                result_warn(result, UNLIKE_FIX, "it %s at %.0f%% of the other GPUs' rate",
                            rates[i].what, 100 * rate / usual);
        }
    }
}
