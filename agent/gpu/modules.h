/* NVIDIA's kernel modules: what is on the disk, loading and unloading. */
#pragma once

#include "gpu/node.h"

typedef struct KernelDriver {
    char *version; /* NULL if there is none */
    ModuleFlavour modules;
} KernelDriver;

void modules_find_loaded(KernelDriver *ret);
/* The one that modprobe would load for the running kernel. */
void modules_find_on_disk(int64_t deadline_ms, KernelDriver *ret);
void kernel_driver_clear(KernelDriver *driver);
#define AUTO_KERNEL_DRIVER AUTO(kernel_driver_clear)

/* Keeps nouveau away, and sets the options that this GPU wants. */
int modules_configure(const GpuNode *node, ModuleFlavour modules, Error *err);
int modules_load(const GpuNode *node, Error *err);
/* Fails with -EBUSY, naming the programs that have a GPU open. */
int modules_unload(const GpuNode *node, Error *err);
