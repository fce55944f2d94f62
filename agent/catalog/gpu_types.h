/* EC2's instance types with NVIDIA GPUs, and what each kind of GPU needs of its driver. */
#pragma once

#include "types/config.h"

typedef struct GpuModel {
    const char *product;     /* "T4", "A100 40GB": not NVML's name */
    const char *accelerator; /* for the label k8s.amazonaws.com/accelerator */
    uint16_t pci_device;
    uint16_t vgpu_subsystem; /* the PCI subsystem that marks a vGPU guest; 0 for a whole GPU */
    int memory_mib;          /* EC2's figure; NVML's is lower */
    int compute_major;
    int compute_minor;
    int oldest_branch; /* of the driver; 0 if there is no known limit */
    int newest_branch;
    bool mig_capable;
} GpuModel;

typedef enum GpuFabric {
    FABRIC_NONE,
    FABRIC_NVSWITCH,       /* needs fabric manager */
    FABRIC_NVSWITCH_NVLSM, /* and the NVLink subnet manager */
    FABRIC_RACK,           /* the switches are outside the instance */
} GpuFabric;

typedef struct GpuType {
    const char *name;
    const GpuModel *model;
    int count; /* as the guest sees it: 1 for a vGPU, which EC2 counts as 0 */
    GpuFabric fabric;
} GpuType;

/* NULL for NULL, for a type with no NVIDIA GPU, and for one newer than the table. */
const GpuType *gpu_type_find(const char *instance_type);
/* Whether the name has the form of an NVIDIA family's, known or not: "g8.xlarge", not "g4ad". */
bool gpu_type_looks_nvidia(const char *instance_type);
/* The baseline of its network link, if that is 5 Gb/s or less; else 0. */
int gpu_type_slow_link_mbit_s(const char *instance_type);
/* Whether any instance type, with a GPU or not, has an Arm CPU. */
bool instance_type_is_arm(const char *instance_type);
/* NULL for a GPU newer than the table. */
const GpuModel *gpu_model_find(uint16_t pci_device, uint16_t pci_subsystem);

/* Whether the EKS AMI runs this GPU on the proprietary modules with the GSP firmware off. */
bool gpu_model_avoids_gsp(const GpuModel *model);
/* The modules that `auto` stands for on a driver branch, or on any if it is 0. Takes NULL. */
ModuleFlavour gpu_model_modules(const GpuModel *model, long branch);
/* Whether these modules can drive the GPU at all. Takes NULL. */
bool gpu_model_runs_on(const GpuModel *model, ModuleFlavour modules);
const char *module_flavour_name(ModuleFlavour modules);
