#include "gpu/node.h"

bool gpu_node_has_work(const GpuNode *node)
{
    const char *type = node->facts->instance_type;
    return node->config->enabled && (node->facts->gpu_count > 0 || gpu_type_find(type) ||
                                     (node->preparing && gpu_type_looks_nvidia(type)));
}

void gpu_node_look(GpuNode *node, GpuHardware *ret_hardware)
{
    gpu_discover(PCI_DEVICES_DIRECTORY, ret_hardware);
    const PciGpu *first = ret_hardware->gpus;
    node->hardware = ret_hardware;
    node->type = gpu_type_find(node->facts->instance_type);
    if (first && !(node->preparing && node->type))
        node->model = gpu_model_find(first->device, first->subsystem);
    else
        node->model = node->type ? node->type->model : NULL;
}

int gpu_node_check_count(const GpuNode *node, Error *err)
{
    if (!node->type || node->hardware->count >= (size_t)node->type->count)
        return 0;
    (void)error_set(err, -ENODEV, "a GPU is missing: a %s has %d, but the PCI bus shows %zu",
                    node->type->name, node->type->count, node->hardware->count);
    return error_fix(err, "replace the instance, or stop and start it to get other hardware");
}

bool gpu_node_needs_fabric_manager(const GpuNode *node)
{
    GpuFabric fabric = node->type ? node->type->fabric : FABRIC_NONE;
    return fabric == FABRIC_NVSWITCH || fabric == FABRIC_NVSWITCH_NVLSM ||
           (!node->type && node->hardware->switch_count > 0);
}
