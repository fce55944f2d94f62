/* The NVIDIA devices on the PCI bus, read from sysfs: this needs no driver. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/memory.h"

#define PCI_DEVICES_DIRECTORY "/sys/bus/pci/devices"

typedef struct PciGpu {
    char address[32]; /* "0000:00:1e.0" */
    uint16_t device;
    uint16_t subsystem;
    int numa_node;   /* -1 if there is none */
    bool display;    /* a VGA controller, not a 3D one */
    char driver[32]; /* the kernel driver bound to it, or "" */
} PciGpu;

typedef struct GpuHardware {
    PciGpu *gpus; /* by address, which gives each GPU its position */
    size_t count;
    size_t switch_count; /* NVSwitches */
} GpuHardware;

/* directory is PCI_DEVICES_DIRECTORY or a tree like it. One that is absent has no GPUs. */
void gpu_discover(const char *directory, GpuHardware *ret);
void gpu_hardware_clear(GpuHardware *hardware);
#define AUTO_HARDWARE AUTO(gpu_hardware_clear)
