/*
 * What the simulated NVML and CUDA libraries know of the machine and its kernel driver.
 * All of it is in one folder, $GPUSIM_DIR or /var/lib/gpusim; guest/state.py lists its files.
 * A container has that folder under a name that CDI mounts with the driver's own files.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>

#define REQUIRE(condition, failure)                                                                \
    do {                                                                                           \
        if (!(condition))                                                                          \
            return (failure);                                                                      \
    } while (0)

#pragma GCC visibility push(hidden)

enum {
    VOLTA = 70,
    AMPERE = 80,
    HOPPER = 90,
    MAX_GPUS = 8,
    MAX_PROFILES = 8,
    MAX_GPU_INSTANCES = 15,
    MAX_COMPUTE_INSTANCES = 7,
    TEXT_SIZE = 96,
};

typedef struct MigProfile {
    char name[TEXT_SIZE];
    unsigned kind; /* NVML_GPU_INSTANCE_PROFILE_* */
    unsigned id;
    unsigned compute_slices;
    unsigned memory_slices;
    unsigned memory_mib;
    unsigned max_instances;
} MigProfile;

typedef struct GpuInstance {
    bool exists;
    unsigned profile; /* index into Driver.profiles */
    unsigned start;
    unsigned compute_slices[MAX_COMPUTE_INSTANCES]; /* by compute instance id; 0 if there is none */
} GpuInstance;

/* What the kernel driver remembers. Processes share it, and unloading the module clears it. */
typedef struct GpuSettings {
    bool persistent;
    bool mig;
    bool mig_pending;
    int compute_mode;
    GpuInstance instances[MAX_GPU_INSTANCES]; /* by GPU instance id */
} GpuSettings;

typedef struct Gpu {
    char uuid[TEXT_SIZE];
    unsigned position; /* among the instance type's GPUs; faults and events name a GPU by it */
    unsigned bus;
    unsigned slot;
    unsigned minor;
    GpuSettings *settings;
} Gpu;

typedef struct Driver {
    char version[TEXT_SIZE];
    int cuda_version; /* 1000 * major + 10 * minor */
    char name[TEXT_SIZE];
    unsigned device_id;
    unsigned subsystem_id;
    unsigned memory_mib;
    unsigned capability; /* 10 * major + minor */
    unsigned multiprocessors;
    unsigned links;
    unsigned lanes;
    bool vgpu;
    bool nvswitch;
    MigProfile profiles[MAX_PROFILES];
    unsigned profile_count;
    Gpu gpus[MAX_GPUS];
    unsigned gpu_count;
    int clients_fd;
} Driver;

typedef enum DriverStatus {
    DRIVER_OPEN,
    DRIVER_NOT_LOADED,
    DRIVER_MISMATCH,
} DriverStatus;

extern Driver driver;

/* Fills in `driver`, and keeps the module in use until driver_close. */
DriverStatus driver_open(void);
void driver_close(void);

/* Whether another process has the driver open. */
bool driver_has_other_clients(void);

/* Writes the full name of one of the simulator's files to `path`, and returns `path`. */
char *driver_path(char path[PATH_MAX], const char *format, ...)
    __attribute__((format(printf, 2, 3)));
bool driver_file_exists(const char *name);

/* Whether a fault is switched on for this GPU. With NULL: for any GPU. */
bool driver_fault(const char *name, const Gpu *gpu);

/* Whether the fault was on, which it no longer is. */
bool driver_fault_once(const char *name);

/* Blocks for as long as the fault is on. */
void driver_hang_on(const char *name, const Gpu *gpu);

/* The UUID of a compute instance. */
void driver_mig_uuid(const Gpu *gpu, unsigned gpu_instance, unsigned compute_instance,
                     char uuid[TEXT_SIZE]);

/* Finds a GPU's nth compute instance. */
bool driver_mig_device(const Gpu *gpu, unsigned index, unsigned *ret_gpu_instance,
                       unsigned *ret_compute_instance);

#pragma GCC visibility pop
