/* NVIDIA's kernel modules: what is on the disk, and loading them. */
#pragma once

#include "gpu/job.h"

typedef struct KernelDriver {
    char *version;         /* NULL if there is none */
    ModuleFlavour modules; /* open or proprietary: GRID is a build of one of them */
} KernelDriver;

bool modules_is_loaded(const char *module);
void modules_find_loaded(KernelDriver *ret);
/* The one that modprobe would load for the running kernel. */
void modules_find_on_disk(int64_t deadline_ms, KernelDriver *ret);
void kernel_driver_clear(KernelDriver *driver);
#define AUTO_KERNEL_DRIVER AUTO(kernel_driver_clear)

/* Keeps nouveau away, and sets the options that this GPU wants. */
int modules_configure(const GpuJob *job, ModuleFlavour modules, Error *err);
int modules_unload_rivals(const GpuJob *job, Error *err);
int modules_load(const GpuJob *job, Error *err);
/* For a machine with no GPU: fails if the modules need a symbol that nothing here has. */
int modules_check_symbols(const GpuJob *job, Error *err);
