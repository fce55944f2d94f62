/* This boot's GPUs and the result of their checks: what the gpus step publishes for `serve`. */
#pragma once

#include "state/gpu_results.h"

/* Not nvidia.com/gpu, which NVIDIA's own nvidia-cdi-refresh writes. */
#define GPU_CDI_KIND "gpuboot/gpu"
/* No instance has more. Any beyond are handed out with no regard to topology. */
#define GPU_TOPOLOGY_LIMIT 16

typedef struct MigDevice {
    char *uuid;
    char *profile;  /* "1g.5gb" */
    char *cdi_name; /* GPU_CDI_KIND "=0:2": by position, so the same on every boot */
    int gpu_instance;
    int compute_instance;
    int profile_id;
    int first_slice; /* of the GPU's memory */
    int slice_count; /* 0 if these three are unknown */
    int memory_mib;
    int multiprocessors;
    int gpu_instance_slices;
    int compute_instance_slices;
    int copy_engines;
    int decoders;
    int encoders;
    int jpeg_engines;
    int ofa_engines;
    Error fault; /* one of its own since the checks; see gpu_faults.h */
} MigDevice;

/* Of a GPU with a fault only the position and cdi_name are certain: other strings may be NULL. */
typedef struct GpuDevice {
    char *uuid;
    char *address;  /* on the PCI bus: "0000:00:1e.0" */
    char *product;  /* NVML's name: "Tesla T4" */
    char *cdi_name; /* GPU_CDI_KIND "=0" */
    char *clique;   /* "CLUSTER-UUID.ID" on an NVLink fabric that reports one, else NULL */
    char *links;    /* a character for each NVLink, '1' if it was up at the check; may be NULL */
    char *brand;    /* these three in the words of NVIDIA's DRA driver; may be NULL */
    char *architecture;
    char *addressing_mode;
    char *pcie_root; /* "pci0000:10", or NULL */
    int minor;
    int numa_node; /* -1 if there is none */
    int memory_mib;
    int compute_major;
    int compute_minor;
    int pcie_width;                    /* 0 if unknown */
    int closeness[GPU_TOPOLOGY_LIMIT]; /* to the GPU at each position; 0 if unknown */
    bool display;                      /* a VGA controller, not a 3D one */
    bool vgpu;
    bool mig_capable;
    bool mig_enabled;
    MigDevice *mig_devices;
    size_t mig_count;
    CheckResults results;
    Error fault; /* code 0 if it passed */
} GpuDevice;

typedef struct GpuInventory {
    char *driver_version; /* "580.95.05"; these three are NULL if NVML did not start */
    char *cuda_version;   /* the newest that the driver runs: "13.0" */
    char *library_path;   /* of NVML, which shows where the driver's libraries are */
    GpuDevice *gpus;      /* by position */
    size_t count;
} GpuInventory;

cJSON *gpu_inventory_to_json(const GpuInventory *inventory);
void gpu_inventory_from_json(const cJSON *json, GpuInventory *ret);
/* One GPU's entry. Reading sets the members that json holds and leaves the rest. */
cJSON *gpu_device_to_json(const GpuDevice *gpu);
void gpu_device_from_json(const cJSON *json, GpuDevice *gpu);

int gpu_inventory_publish(const GpuInventory *inventory, Error *err);
/* Fails with -ENOENT until the gpus step has published, just before it ends. */
int gpu_inventory_read(GpuInventory *ret, Error *err);

/* The first GPU with a fault, or NULL. A fault's message names the GPU. */
const GpuDevice *gpu_inventory_first_fault(const GpuInventory *inventory);
/* The fault of the GPU, or else the first of its MIG devices'; or NULL. */
const Error *gpu_device_any_fault(const GpuDevice *gpu);
/* Of a GPU or of a MIG device. */
bool gpu_inventory_has_any_fault(const GpuInventory *inventory);
bool gpu_inventory_any_has_passed(const GpuInventory *inventory);
/* As NVIDIA's DRA driver has it: "gpu-3" or "gpu-3-mig-1g5gb-19-0". mig may be NULL. Free it. */
char *gpu_device_dra_name(const GpuDevice *gpu, const MigDevice *mig);
int gpu_device_links_up(const GpuDevice *gpu);
void gpu_device_clear(GpuDevice *gpu);
void gpu_inventory_clear(GpuInventory *inventory);
#define AUTO_INVENTORY AUTO(gpu_inventory_clear)
