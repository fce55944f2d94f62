/* Figures: the instance type reference of aws/karpenter-provider-aws 1.14 (Apache-2.0). */
#include "catalog/instance_labels.h"

#define PREFIX "karpenter.k8s.aws/instance-"

static const struct {
    const char *name;
    const char *gpu;
    const char *cpu_maker;
} families[] = {
    {"g4dn", "t4", "intel"},
    {"g5", "a10g", "amd"},
    {"g5g", "t4g", "aws"},
    {"g6", "l4", "amd"},
    {"g6e", "l40s", "amd"},
    {"g6f", "l4", "amd"},
    {"g7", "rtx-pro-4500", "intel"},
    {"g7e", "rtx-pro-server-6000", "intel"},
    {"gr6", "l4", "amd"},
    {"gr6f", "l4", "amd"},
    {"p3dn", "v100", "intel"},
    {"p4d", "a100", "intel"},
    {"p4de", "a100", "intel"},
    {"p5", "h100", "amd"},
    {"p5e", "h200", "amd"},
    {"p5en", "h200", "intel"},
    {"p6-b200", "b200", "intel"},
    {"p6-b300", "b300", "intel"},
};

/* In vCPUs, MiB, GB, Mb/s and Mb/s. */
static const char *const figure_labels[] = {PREFIX "cpu", PREFIX "memory", PREFIX "local-nvme",
                                            PREFIX "network-bandwidth", PREFIX "ebs-bandwidth"};

static const struct {
    const char *name;
    int figures[ARRAY_SIZE(figure_labels)];
} sizes[] = {
    {"g4dn.xlarge", {4, 16384, 125, 5000, 3500}},
    {"g4dn.2xlarge", {8, 32768, 225, 10000, 3500}},
    {"g4dn.4xlarge", {16, 65536, 225, 20000, 4750}},
    {"g4dn.8xlarge", {32, 131072, 900, 50000, 9500}},
    {"g4dn.12xlarge", {48, 196608, 900, 50000, 9500}},
    {"g4dn.16xlarge", {64, 262144, 900, 50000, 9500}},
    {"g4dn.metal", {96, 393216, 1800, 100000, 19000}},
    {"g5.xlarge", {4, 16384, 250, 2500, 3500}},
    {"g5.2xlarge", {8, 32768, 450, 5000, 3500}},
    {"g5.4xlarge", {16, 65536, 600, 10000, 4750}},
    {"g5.8xlarge", {32, 131072, 900, 25000, 16000}},
    {"g5.12xlarge", {48, 196608, 3800, 40000, 16000}},
    {"g5.16xlarge", {64, 262144, 1900, 25000, 16000}},
    {"g5.24xlarge", {96, 393216, 3800, 50000, 19000}},
    {"g5.48xlarge", {192, 786432, 7600, 100000, 19000}},
    {"g5g.xlarge", {4, 8192, 0, 1250, 4750}},
    {"g5g.2xlarge", {8, 16384, 0, 2500, 4750}},
    {"g5g.4xlarge", {16, 32768, 0, 5000, 4750}},
    {"g5g.8xlarge", {32, 65536, 0, 12000, 9500}},
    {"g5g.16xlarge", {64, 131072, 0, 25000, 19000}},
    {"g5g.metal", {64, 131072, 0, 25000, 19000}},
    {"g6.xlarge", {4, 16384, 250, 2500, 5000}},
    {"g6.2xlarge", {8, 32768, 450, 5000, 5000}},
    {"g6.4xlarge", {16, 65536, 600, 10000, 8000}},
    {"g6.8xlarge", {32, 131072, 900, 25000, 16000}},
    {"g6.12xlarge", {48, 196608, 3760, 40000, 20000}},
    {"g6.16xlarge", {64, 262144, 1880, 25000, 20000}},
    {"g6.24xlarge", {96, 393216, 3760, 50000, 30000}},
    {"g6.48xlarge", {192, 786432, 7520, 100000, 60000}},
    {"g6e.xlarge", {4, 32768, 250, 2500, 5000}},
    {"g6e.2xlarge", {8, 65536, 450, 5000, 5000}},
    {"g6e.4xlarge", {16, 131072, 600, 20000, 8000}},
    {"g6e.8xlarge", {32, 262144, 900, 25000, 16000}},
    {"g6e.12xlarge", {48, 393216, 3800, 100000, 20000}},
    {"g6e.16xlarge", {64, 524288, 1900, 35000, 20000}},
    {"g6e.24xlarge", {96, 786432, 3800, 200000, 30000}},
    {"g6e.48xlarge", {192, 1572864, 7600, 400000, 60000}},
    {"g6f.large", {2, 8192, 100, 1500, 5000}},
    {"g6f.xlarge", {4, 16384, 100, 2500, 5000}},
    {"g6f.2xlarge", {8, 32768, 200, 5000, 5000}},
    {"g6f.4xlarge", {16, 65536, 450, 10000, 6000}},
    {"g7.2xlarge", {8, 32768, 440, 60000, 8000}},
    {"g7.4xlarge", {16, 65536, 875, 60000, 8000}},
    {"g7.8xlarge", {32, 131072, 930, 80000, 16000}},
    {"g7.12xlarge", {48, 196608, 1900, 175000, 20000}},
    {"g7.24xlarge", {96, 393216, 3800, 350000, 40000}},
    {"g7.48xlarge", {192, 786432, 7600, 700000, 80000}},
    {"g7e.2xlarge", {8, 65536, 1900, 50000, 5000}},
    {"g7e.4xlarge", {16, 131072, 1900, 50000, 8000}},
    {"g7e.8xlarge", {32, 262144, 1900, 100000, 16000}},
    {"g7e.12xlarge", {48, 524288, 3800, 400000, 25000}},
    {"g7e.24xlarge", {96, 1048576, 7600, 800000, 50000}},
    {"g7e.48xlarge", {192, 2097152, 15200, 1600000, 100000}},
    {"gr6.4xlarge", {16, 131072, 600, 10000, 8000}},
    {"gr6.8xlarge", {32, 262144, 900, 25000, 16000}},
    {"gr6f.4xlarge", {16, 131072, 450, 10000, 8000}},
    {"p3dn.24xlarge", {96, 786432, 1800, 100000, 19000}},
    {"p4d.24xlarge", {96, 1179648, 8000, 400000, 19000}},
    {"p4de.24xlarge", {96, 1179648, 8000, 400000, 19000}},
    {"p5.4xlarge", {16, 262144, 3800, 100000, 10000}},
    {"p5.48xlarge", {192, 2097152, 30400, 3200000, 80000}},
    {"p5e.48xlarge", {192, 2097152, 30400, 3200000, 80000}},
    {"p5en.48xlarge", {192, 2097152, 30400, 3200000, 100000}},
    {"p6-b200.48xlarge", {192, 2097152, 30400, 3200000, 100000}},
    {"p6-b300.48xlarge", {192, 4194304, 30400, 6400000, 100000}},
};

static void add_figures(const char *instance_type, cJSON *labels)
{
    for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
        if (!text_equal(sizes[i].name, instance_type))
            continue;
        for (size_t j = 0; j < ARRAY_SIZE(figure_labels); j++) {
            if (sizes[i].figures[j])
                json_set_printf(labels, figure_labels[j], "%d", sizes[i].figures[j]);
            else
                cJSON_AddNullToObject(labels, figure_labels[j]);
        }
    }
}

static void add_gpu(const GpuType *type, cJSON *labels)
{
    json_set_string(labels, GPU_MAKER_LABEL, "nvidia");
    json_set_printf(labels, GPU_COUNT_LABEL, "%d", type->model->vgpu_subsystem ? 0 : type->count);
    json_set_printf(labels, PREFIX "gpu-memory", "%d", type->model->memory_mib);
    cJSON_AddNullToObject(labels, PREFIX "accelerator-name");
    cJSON_AddNullToObject(labels, PREFIX "accelerator-manufacturer");
    cJSON_AddNullToObject(labels, PREFIX "accelerator-count");
}

cJSON *instance_labels(const char *instance_type)
{
    cJSON *labels = cJSON_CreateObject();
    AUTO_FREE char *family = xstrndup(instance_type, strcspn(instance_type, "."));
    const char *size = instance_type + strlen(family) + (instance_type[strlen(family)] != '\0');
    const char *generation = family + strcspn(family, "0123456789");
    json_set_string(labels, INSTANCE_TYPE_LABEL, instance_type);
    json_set_string(labels, "kubernetes.io/os", "linux");
    json_set_string(labels, "kubernetes.io/arch",
                    instance_type_is_arm(instance_type) ? "arm64" : "amd64");
    json_set_printf(labels, PREFIX "category", "%.*s", (int)strcspn(family, "-0123456789"), family);
    json_set_printf(labels, PREFIX "generation", "%.*s", (int)strspn(generation, "0123456789"),
                    generation);
    json_set_string(labels, PREFIX "family", family);
    json_set_string(labels, PREFIX "size", size);

    for (size_t i = 0; i < ARRAY_SIZE(families); i++) {
        if (!text_equal(families[i].name, family))
            continue;
        json_set_string(labels, PREFIX "gpu-name", families[i].gpu);
        json_set_string(labels, PREFIX "cpu-manufacturer", families[i].cpu_maker);
        json_set_string(labels, PREFIX "hypervisor", text_after(size, "metal") ? "" : "nitro");
    }
    add_figures(instance_type, labels);
    if (gpu_type_find(instance_type))
        add_gpu(gpu_type_find(instance_type), labels);
    return labels;
}

void instance_labels_list_types(StringList *ret)
{
    for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
        list_add(ret, sizes[i].name);
}
