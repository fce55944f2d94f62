/*
 * Counts and memory: the instance tables of aws/karpenter-provider-aws and
 * aws/eks-node-monitoring-agent (Apache-2.0). PCI ids, modules and driver branches:
 * awslabs/amazon-eks-ami (MIT-0). Accelerator names follow the cluster autoscaler's.
 */
#include "catalog/gpu_types.h"

#include <ctype.h>

#include "base/spelling.h"

/* The open modules are complete from this branch on, and the only ones from the last. */
#define FIRST_OPEN_BRANCH 560
#define FIRST_OPEN_ONLY_BRANCH 620

enum {
    K80,
    M60,
    V100_16GB,
    V100_32GB,
    T4,
    T4G,
    A100_40GB,
    A100_80GB,
    A10G,
    L4,
    L40S,
    L4_EIGHTH,
    L4_QUARTER,
    L4_HALF,
    H100,
    H200,
    B200,
    GB200,
    B300,
    RTX_PRO_4500,
    RTX_PRO_6000,
};

static const GpuModel models[] = {
    [K80] = {"K80", "nvidia-tesla-k80", 0x102d, 0, 12288, 3, 7, 0, 470, false},
    [M60] = {"M60", "nvidia-tesla-m60", 0x13f2, 0, 8192, 5, 2, 0, 580, false},
    [V100_16GB] = {"V100 16GB", "nvidia-tesla-v100", 0x1db1, 0, 16384, 7, 0, 0, 580, false},
    [V100_32GB] = {"V100 32GB", "nvidia-tesla-v100", 0x1db5, 0, 32768, 7, 0, 0, 580, false},
    [T4] = {"T4", "nvidia-tesla-t4", 0x1eb8, 0, 16384, 7, 5, 0, 0, false},
    [T4G] = {"T4G", "nvidia-t4g", 0x1eb4, 0, 16384, 7, 5, 0, 0, false},
    [A100_40GB] = {"A100 40GB", "nvidia-tesla-a100", 0x20b0, 0, 40960, 8, 0, 0, 0, true},
    [A100_80GB] = {"A100 80GB", "nvidia-tesla-a100", 0x20b2, 0, 81920, 8, 0, 0, 0, true},
    [A10G] = {"A10G", "nvidia-a10g", 0x2237, 0, 22888, 8, 6, 0, 0, false},
    [L4] = {"L4", "nvidia-l4", 0x27b8, 0, 22888, 8, 9, 0, 0, false},
    [L40S] = {"L40S", "nvidia-l40s", 0x26b9, 0, 45776, 8, 9, 0, 0, false},
    [L4_EIGHTH] = {"L4", "nvidia-l4", 0x27b8, 0x1733, 2861, 8, 9, 570, 580, false},
    [L4_QUARTER] = {"L4", "nvidia-l4", 0x27b8, 0x1735, 5722, 8, 9, 570, 580, false},
    [L4_HALF] = {"L4", "nvidia-l4", 0x27b8, 0x1737, 11444, 8, 9, 570, 580, false},
    [H100] = {"H100", "nvidia-h100", 0x2330, 0, 81920, 9, 0, 0, 0, true},
    [H200] = {"H200", "nvidia-h200", 0x2335, 0, 144384, 9, 0, 0, 0, true},
    [B200] = {"B200", "nvidia-b200", 0x2901, 0, 183359, 10, 0, 570, 0, true},
    [GB200] = {"GB200", "nvidia-gb200", 0x2941, 0, 189440, 10, 0, 570, 0, true},
    [B300] = {"B300", "nvidia-b300", 0x3182, 0, 275040, 10, 3, 580, 0, true},
    [RTX_PRO_4500] = {"RTX PRO 4500", "nvidia-rtx-pro-4500", 0x2c3a, 0, 32768, 12, 0, 595, 0, true},
    [RTX_PRO_6000] = {"RTX PRO 6000", "nvidia-rtx-pro-6000", 0x2bb5, 0, 98304, 12, 0, 580, 0, true},
};

static const GpuType types[] = {
    {"g3.4xlarge", &models[M60], 1, FABRIC_NONE},
    {"g3.8xlarge", &models[M60], 2, FABRIC_NONE},
    {"g3.16xlarge", &models[M60], 4, FABRIC_NONE},
    {"g3s.xlarge", &models[M60], 1, FABRIC_NONE},
    {"g4dn.xlarge", &models[T4], 1, FABRIC_NONE},
    {"g4dn.2xlarge", &models[T4], 1, FABRIC_NONE},
    {"g4dn.4xlarge", &models[T4], 1, FABRIC_NONE},
    {"g4dn.8xlarge", &models[T4], 1, FABRIC_NONE},
    {"g4dn.12xlarge", &models[T4], 4, FABRIC_NONE},
    {"g4dn.16xlarge", &models[T4], 1, FABRIC_NONE},
    {"g4dn.metal", &models[T4], 8, FABRIC_NONE},
    {"g5.xlarge", &models[A10G], 1, FABRIC_NONE},
    {"g5.2xlarge", &models[A10G], 1, FABRIC_NONE},
    {"g5.4xlarge", &models[A10G], 1, FABRIC_NONE},
    {"g5.8xlarge", &models[A10G], 1, FABRIC_NONE},
    {"g5.12xlarge", &models[A10G], 4, FABRIC_NONE},
    {"g5.16xlarge", &models[A10G], 1, FABRIC_NONE},
    {"g5.24xlarge", &models[A10G], 4, FABRIC_NONE},
    {"g5.48xlarge", &models[A10G], 8, FABRIC_NONE},
    {"g5g.xlarge", &models[T4G], 1, FABRIC_NONE},
    {"g5g.2xlarge", &models[T4G], 1, FABRIC_NONE},
    {"g5g.4xlarge", &models[T4G], 1, FABRIC_NONE},
    {"g5g.8xlarge", &models[T4G], 1, FABRIC_NONE},
    {"g5g.16xlarge", &models[T4G], 2, FABRIC_NONE},
    {"g5g.metal", &models[T4G], 2, FABRIC_NONE},
    {"g6.xlarge", &models[L4], 1, FABRIC_NONE},
    {"g6.2xlarge", &models[L4], 1, FABRIC_NONE},
    {"g6.4xlarge", &models[L4], 1, FABRIC_NONE},
    {"g6.8xlarge", &models[L4], 1, FABRIC_NONE},
    {"g6.12xlarge", &models[L4], 4, FABRIC_NONE},
    {"g6.16xlarge", &models[L4], 1, FABRIC_NONE},
    {"g6.24xlarge", &models[L4], 4, FABRIC_NONE},
    {"g6.48xlarge", &models[L4], 8, FABRIC_NONE},
    {"g6e.xlarge", &models[L40S], 1, FABRIC_NONE},
    {"g6e.2xlarge", &models[L40S], 1, FABRIC_NONE},
    {"g6e.4xlarge", &models[L40S], 1, FABRIC_NONE},
    {"g6e.8xlarge", &models[L40S], 1, FABRIC_NONE},
    {"g6e.12xlarge", &models[L40S], 4, FABRIC_NONE},
    {"g6e.16xlarge", &models[L40S], 1, FABRIC_NONE},
    {"g6e.24xlarge", &models[L40S], 4, FABRIC_NONE},
    {"g6e.48xlarge", &models[L40S], 8, FABRIC_NONE},
    {"g6f.large", &models[L4_EIGHTH], 1, FABRIC_NONE},
    {"g6f.xlarge", &models[L4_EIGHTH], 1, FABRIC_NONE},
    {"g6f.2xlarge", &models[L4_QUARTER], 1, FABRIC_NONE},
    {"g6f.4xlarge", &models[L4_HALF], 1, FABRIC_NONE},
    {"g7.2xlarge", &models[RTX_PRO_4500], 1, FABRIC_NONE},
    {"g7.4xlarge", &models[RTX_PRO_4500], 1, FABRIC_NONE},
    {"g7.8xlarge", &models[RTX_PRO_4500], 1, FABRIC_NONE},
    {"g7.12xlarge", &models[RTX_PRO_4500], 2, FABRIC_NONE},
    {"g7.24xlarge", &models[RTX_PRO_4500], 4, FABRIC_NONE},
    {"g7.48xlarge", &models[RTX_PRO_4500], 8, FABRIC_NONE},
    {"g7e.2xlarge", &models[RTX_PRO_6000], 1, FABRIC_NONE},
    {"g7e.4xlarge", &models[RTX_PRO_6000], 1, FABRIC_NONE},
    {"g7e.8xlarge", &models[RTX_PRO_6000], 1, FABRIC_NONE},
    {"g7e.12xlarge", &models[RTX_PRO_6000], 2, FABRIC_NONE},
    {"g7e.24xlarge", &models[RTX_PRO_6000], 4, FABRIC_NONE},
    {"g7e.48xlarge", &models[RTX_PRO_6000], 8, FABRIC_NONE},
    {"gr6.4xlarge", &models[L4], 1, FABRIC_NONE},
    {"gr6.8xlarge", &models[L4], 1, FABRIC_NONE},
    {"gr6f.4xlarge", &models[L4_HALF], 1, FABRIC_NONE},
    {"p2.xlarge", &models[K80], 1, FABRIC_NONE},
    {"p2.8xlarge", &models[K80], 8, FABRIC_NONE},
    {"p2.16xlarge", &models[K80], 16, FABRIC_NONE},
    {"p3.2xlarge", &models[V100_16GB], 1, FABRIC_NONE},
    {"p3.8xlarge", &models[V100_16GB], 4, FABRIC_NONE},
    {"p3.16xlarge", &models[V100_16GB], 8, FABRIC_NONE},
    {"p3dn.24xlarge", &models[V100_32GB], 8, FABRIC_NONE},
    {"p4d.24xlarge", &models[A100_40GB], 8, FABRIC_NVSWITCH},
    {"p4de.24xlarge", &models[A100_80GB], 8, FABRIC_NVSWITCH},
    {"p5.4xlarge", &models[H100], 1, FABRIC_NONE},
    {"p5.48xlarge", &models[H100], 8, FABRIC_NVSWITCH},
    {"p5e.48xlarge", &models[H200], 8, FABRIC_NVSWITCH},
    {"p5en.48xlarge", &models[H200], 8, FABRIC_NVSWITCH},
    {"p6-b200.48xlarge", &models[B200], 8, FABRIC_NVSWITCH_NVLSM},
    {"p6-b300.48xlarge", &models[B300], 8, FABRIC_NVSWITCH_NVLSM},
    {"p6e-gb200.36xlarge", &models[GB200], 4, FABRIC_RACK},
};

const GpuType *gpu_type_find(const char *instance_type)
{
    for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
        if (text_equal(types[i].name, instance_type))
            return &types[i];
    }
    return NULL;
}

bool gpu_type_looks_nvidia(const char *instance_type)
{
    if (!instance_type || (instance_type[0] != 'g' && instance_type[0] != 'p'))
        return false;
    const char *generation = instance_type + (instance_type[1] == 'r' ? 2 : 1);
    return isdigit((unsigned char)*generation) && !text_after(instance_type, "g4ad.");
}

/* From the bandwidth table of aws/karpenter-provider-aws. These sizes burst higher for a while. */
int gpu_type_slow_link_mbit_s(const char *instance_type)
{
    static const struct {
        int mbit_s;
        const char *names;
    } links[] = {
        {1250, "g5g.xlarge"},
        {1500, "g6f.large"},
        {2500, "g5.xlarge g5g.2xlarge g6.xlarge g6e.xlarge g6f.xlarge p3.2xlarge"},
        {5000, "g3.4xlarge g4dn.xlarge g5.2xlarge g5g.4xlarge g6.2xlarge g6e.2xlarge g6f.2xlarge"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(links); i++) {
        if (spelling_is_listed(links[i].names, instance_type))
            return links[i].mbit_s;
    }
    return 0;
}

bool instance_type_is_arm(const char *instance_type)
{
    const char *generation = instance_type + strcspn(instance_type, "0123456789");
    return generation[strspn(generation, "0123456789")] == 'g' || strstr(instance_type, "-gb") ||
           text_after(instance_type, "a1.");
}

const GpuModel *gpu_model_find(uint16_t pci_device, uint16_t pci_subsystem)
{
    const GpuModel *whole = NULL;

    for (size_t i = 0; i < ARRAY_SIZE(models); i++) {
        if (models[i].pci_device != pci_device)
            continue;
        if (models[i].vgpu_subsystem == 0)
            whole = &models[i];
        else if (models[i].vgpu_subsystem == pci_subsystem)
            return &models[i];
    }
    return whole;
}

bool gpu_model_avoids_gsp(const GpuModel *model)
{
    return model == &models[T4] || model == &models[T4G] || model == &models[A10G];
}

bool gpu_model_runs_on(const GpuModel *model, ModuleFlavour modules)
{
    if (!model || modules == MODULES_GRID)
        return true;
    if (model->vgpu_subsystem)
        return false;
    /* The open modules start with Turing; the proprietary ones end before Blackwell. */
    if (modules == MODULES_OPEN)
        return model->compute_major * 10 + model->compute_minor >= 75;
    return model->compute_major < 10;
}

ModuleFlavour gpu_model_modules(const GpuModel *model, long branch)
{
    if (!model)
        return MODULES_OPEN;
    if (model->vgpu_subsystem)
        return MODULES_GRID;
    if (!gpu_model_runs_on(model, MODULES_OPEN))
        return MODULES_PROPRIETARY;
    if (!gpu_model_runs_on(model, MODULES_PROPRIETARY) || branch >= FIRST_OPEN_ONLY_BRANCH)
        return MODULES_OPEN;
    if (gpu_model_avoids_gsp(model) || (branch > 0 && branch < FIRST_OPEN_BRANCH))
        return MODULES_PROPRIETARY;
    return MODULES_OPEN;
}

const char *module_flavour_name(ModuleFlavour modules)
{
    static const char *const names[] = {
        [MODULES_AUTO] = "auto",
        [MODULES_OPEN] = "open",
        [MODULES_PROPRIETARY] = "proprietary",
        [MODULES_GRID] = "grid",
    };
    return names[modules];
}
