#include "gpu/discover.h"

#include <limits.h>
#include <stdio.h>

#include "base/file.h"

#define NVIDIA_VENDOR 0x10de
#define CLASS_VGA 0x0300
#define CLASS_3D 0x0302
#define CLASS_OTHER_BRIDGE 0x0680

static long read_number(const char *device, const char *name, long fallback)
{
    AUTO_FREE char *path = xasprintf("%s/%s", device, name);
    AUTO_FREE char *text = file_read_text(path);

    return text_is_empty(text) ? fallback : strtol(text, NULL, 0);
}

static void read_gpu(const char *device, long class, PciGpu *ret)
{
    AUTO_FREE char *link = xasprintf("%s/driver", device);
    char target[PATH_MAX] = "";

    snprintf(ret->address, sizeof(ret->address), "%s", path_name(device));
    ret->device = (uint16_t)read_number(device, "device", 0);
    ret->subsystem = (uint16_t)read_number(device, "subsystem_device", 0);
    ret->numa_node = (int)read_number(device, "numa_node", -1);
    ret->display = class == CLASS_VGA;
    if (readlink(link, target, sizeof(target) - 1) > 0)
        snprintf(ret->driver, sizeof(ret->driver), "%s", path_name(target));
}

void gpu_discover(const char *directory, GpuHardware *ret)
{
    AUTO_LIST StringList addresses = {0};
    Error ignored = {0};

    *ret = (GpuHardware){0};
    (void)file_list_directory(directory, &addresses, &ignored);
    for (size_t i = 0; i < addresses.count; i++) {
        AUTO_FREE char *device = xasprintf("%s/%s", directory, addresses.items[i]);
        if (read_number(device, "vendor", 0) != NVIDIA_VENDOR)
            continue;

        long class = read_number(device, "class", 0) >> 8;
        if (class == CLASS_VGA || class == CLASS_3D)
            read_gpu(device, class, ARRAY_APPEND(ret->gpus, ret->count));
        else if (class == CLASS_OTHER_BRIDGE)
            ret->switch_count++;
    }
}

void gpu_hardware_clear(GpuHardware *hardware)
{
    free(hardware->gpus);
    *hardware = (GpuHardware){0};
}
