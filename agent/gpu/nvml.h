/*
 * The part of NVML that gpuboot calls, loaded by dlopen. Any call can hang on a sick GPU, so only
 * a child process with a deadline may use this.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"

#define NVML_LIBRARY "libnvidia-ml.so.1"
#define NVML_RESET_FIX "reboot the instance to reset the GPU, and replace it if the fault returns"
/* Room for a name, a UUID or a version. */
#define NVML_TEXT_SIZE 96
#define NVML_STRUCT_VERSION(type, number) ((unsigned)sizeof(type) | (number) << 24)

typedef enum NvmlResult {
    NVML_OK = 0,
    NVML_INVALID_ARGUMENT = 2,
    NVML_NOT_SUPPORTED = 3,
    NVML_NO_PERMISSION = 4,
    NVML_NOT_FOUND = 6,
    NVML_INSUFFICIENT_SIZE = 7,
    NVML_DRIVER_NOT_LOADED = 9,
    NVML_TIMEOUT = 10,
    NVML_CORRUPTED_INFOROM = 14,
    NVML_GPU_IS_LOST = 15,
    NVML_RESET_REQUIRED = 16,
    NVML_VERSION_MISMATCH = 18,
    NVML_IN_USE = 19,
    NVML_NO_RESOURCES = 23,
} NvmlResult;

typedef struct NvmlDeviceHandle *NvmlDevice;
typedef struct NvmlEventSetHandle *NvmlEventSet;

typedef struct NvmlMemory {
    unsigned long long total;
    unsigned long long free;
    unsigned long long used;
} NvmlMemory;

typedef struct NvmlAttributes {
    unsigned multiprocessors;
    unsigned copy_engines;
    unsigned decoders;
    unsigned encoders;
    unsigned jpeg_engines;
    unsigned ofa_engines;
    unsigned gpu_instance_slices;
    unsigned compute_instance_slices;
    unsigned long long memory_mib;
} NvmlAttributes;

/* A GPU instance or a compute instance. */
typedef struct NvmlInstanceHandle *NvmlInstance;

/* Version 2. */
typedef struct NvmlMigProfile {
    unsigned version;
    unsigned id;
    unsigned peer_to_peer;
    unsigned slices;
    unsigned max_instances;
    unsigned engine_counts[6];
    unsigned long long memory_mib;
    char name[NVML_TEXT_SIZE]; /* "MIG 1g.5gb" */
} NvmlMigProfile;

typedef struct NvmlComputeProfile {
    unsigned id;
    unsigned slices;
    unsigned max_instances;
    unsigned engine_counts[6];
} NvmlComputeProfile;

typedef struct NvmlPlacement {
    unsigned start;
    unsigned size;
} NvmlPlacement;

typedef struct NvmlInstanceInfo {
    NvmlDevice device;
    unsigned id;
    unsigned profile_id;
    NvmlPlacement placement;
} NvmlInstanceInfo;

/* Version 1. */
typedef struct NvmlAddressing {
    unsigned version;
    unsigned mode;
} NvmlAddressing;

#define NVML_EXCLUSIVE_PROCESS 3

#define NVML_FABRIC_UNSUPPORTED 0
#define NVML_FABRIC_COMPLETED 3

/* Version 2. */
typedef struct NvmlFabricInfo {
    unsigned version;
    unsigned char cluster_uuid[16];
    NvmlResult status;
    unsigned clique_id;
    unsigned char state;
    unsigned health_mask;
} NvmlFabricInfo;

typedef struct NvmlPci {
    char legacy_name[16];
    unsigned domain;
    unsigned bus;
    unsigned device;
    unsigned ids[2];
    char name[32];
} NvmlPci;

#define NVML_FIELD_PAGES_RETIRED_FOR_SINGLE_BITS 29
#define NVML_FIELD_PAGES_RETIRED_FOR_DOUBLE_BITS 30
#define NVML_FIELD_LINK_COUNT 91
#define NVML_FIELD_LINK_STATE 165
#define NVML_FIELD_RECOVERY_ACTION 230

typedef struct NvmlField {
    unsigned id;
    unsigned scope;
    long long times[2];
    unsigned type;
    NvmlResult result;
    union {
        unsigned low; /* all that a count needs, whatever its type */
        unsigned long long whole;
    } value;
} NvmlField;

/* Version 1, as is the next. */
typedef struct NvmlSramStatus {
    unsigned version;
    unsigned long long counts[11];
    unsigned exceeds_threshold;
} NvmlSramStatus;

typedef struct NvmlRepairStatus {
    unsigned version;
    unsigned channel_is_pending;
    unsigned tpc_is_pending;
} NvmlRepairStatus;

#define NVML_SLOWED_BY_HARDWARE 0x8
#define NVML_SLOWED_BY_DRIVER_FOR_HEAT 0x20
#define NVML_SLOWED_BY_HARDWARE_FOR_HEAT 0x40
#define NVML_SLOWED_BY_POWER_BRAKE 0x80

#define NVML_LINK_LIMIT 36
#define NVML_LINK_ASLEEP 2
#define NVML_PEERS_BY_NVLINK 2
#define NVML_TOPOLOGY_ACROSS_CPUS 50

#define NVML_UNCORRECTED_ERRORS 1
#define NVML_SINCE_DRIVER_LOAD 0

#define NVML_EVENT_DOUBLE_BIT_ECC 2ULL
#define NVML_EVENT_XID 8ULL

typedef struct NvmlEvent {
    NvmlDevice device;
    unsigned long long type;
    unsigned long long data; /* the XID */
    unsigned gpu_instance;   /* UINT_MAX if there is none */
    unsigned compute_instance;
} NvmlEvent;

/* Each symbol without its "nvml", and its parameters. A name without its suffix is an older ABI. */
#define NVML_FUNCTIONS(X)                                                                          \
    X(Init_v2, void)                                                                               \
    X(Shutdown, void)                                                                              \
    X(SystemGetDriverVersion, char *, unsigned)                                                    \
    X(SystemGetCudaDriverVersion_v2, int *)                                                        \
    X(DeviceGetHandleByPciBusId_v2, const char *, NvmlDevice *)                                    \
    X(DeviceGetCount_v2, unsigned *)                                                               \
    X(DeviceGetHandleByIndex_v2, unsigned, NvmlDevice *)                                           \
    X(DeviceGetPciInfo_v3, NvmlDevice, NvmlPci *)                                                  \
    X(DeviceGetFieldValues, NvmlDevice, int, NvmlField *)                                          \
    X(DeviceValidateInforom, NvmlDevice)                                                           \
    X(DeviceGetCurrPcieLinkWidth, NvmlDevice, unsigned *)                                          \
    X(DeviceGetNvLinkState, NvmlDevice, unsigned, unsigned *)                                      \
    X(DeviceGetNvLinkRemotePciInfo_v2, NvmlDevice, unsigned, NvmlPci *)                            \
    X(DeviceGetP2PStatus, NvmlDevice, NvmlDevice, unsigned, unsigned *)                            \
    X(DeviceGetTopologyCommonAncestor, NvmlDevice, NvmlDevice, unsigned *)                         \
    X(DeviceGetComputeRunningProcesses_v3, NvmlDevice, unsigned *, void *)                         \
    X(DeviceGetHandleByUUID, const char *, NvmlDevice *)                                           \
    X(DeviceGetUUID, NvmlDevice, char *, unsigned)                                                 \
    X(DeviceGetName, NvmlDevice, char *, unsigned)                                                 \
    X(DeviceGetBrand, NvmlDevice, unsigned *)                                                      \
    X(DeviceGetArchitecture, NvmlDevice, unsigned *)                                               \
    X(DeviceGetGpuInstanceById, NvmlDevice, unsigned, NvmlInstance *)                              \
    X(GpuInstanceGetInfo, NvmlInstance, NvmlInstanceInfo *)                                        \
    X(DeviceGetMinorNumber, NvmlDevice, unsigned *)                                                \
    X(DeviceGetMemoryInfo, NvmlDevice, NvmlMemory *)                                               \
    X(DeviceGetCudaComputeCapability, NvmlDevice, int *, int *)                                    \
    X(DeviceGetTotalEccErrors, NvmlDevice, int, int, unsigned long long *)                         \
    X(DeviceGetRetiredPagesPendingStatus, NvmlDevice, unsigned *)                                  \
    X(DeviceGetRemappedRows, NvmlDevice, unsigned *, unsigned *, unsigned *, unsigned *)           \
    X(DeviceSetPersistenceMode, NvmlDevice, unsigned)                                              \
    X(DeviceSetComputeMode, NvmlDevice, unsigned)                                                  \
    X(DeviceSetMigMode, NvmlDevice, unsigned, NvmlResult *)                                        \
    X(DeviceGetGpuInstanceProfileInfoV, NvmlDevice, unsigned, NvmlMigProfile *)                    \
    X(DeviceGetGpuInstancePossiblePlacements_v2, NvmlDevice, unsigned, NvmlPlacement *,            \
      unsigned *)                                                                                  \
    X(DeviceGetGpuInstances, NvmlDevice, unsigned, NvmlInstance *, unsigned *)                     \
    X(DeviceCreateGpuInstanceWithPlacement, NvmlDevice, unsigned, const NvmlPlacement *,           \
      NvmlInstance *)                                                                              \
    X(GpuInstanceDestroy, NvmlInstance)                                                            \
    X(GpuInstanceGetComputeInstanceProfileInfo, NvmlInstance, unsigned, unsigned,                  \
      NvmlComputeProfile *)                                                                        \
    X(GpuInstanceGetComputeInstances, NvmlInstance, unsigned, NvmlInstance *, unsigned *)          \
    X(GpuInstanceCreateComputeInstance, NvmlInstance, unsigned, NvmlInstance *)                    \
    X(ComputeInstanceDestroy, NvmlInstance)                                                        \
    X(DeviceGetMigMode, NvmlDevice, unsigned *, unsigned *)                                        \
    X(DeviceGetMaxMigDeviceCount, NvmlDevice, unsigned *)                                          \
    X(DeviceGetMigDeviceHandleByIndex, NvmlDevice, unsigned, NvmlDevice *)                         \
    X(DeviceGetGpuInstanceId, NvmlDevice, unsigned *)                                              \
    X(DeviceGetComputeInstanceId, NvmlDevice, unsigned *)                                          \
    X(DeviceGetAttributes_v2, NvmlDevice, NvmlAttributes *)                                        \
    X(EventSetCreate, NvmlEventSet *)                                                              \
    X(DeviceGetSupportedEventTypes, NvmlDevice, unsigned long long *)                              \
    X(DeviceRegisterEvents, NvmlDevice, unsigned long long, NvmlEventSet)                          \
    X(EventSetWait_v2, NvmlEventSet, NvmlEvent *, unsigned)

/* Those that a supported driver may lack. They are NULL then. */
#define NVML_NEWER_FUNCTIONS(X)                                                                    \
    X(DeviceGetGpuFabricInfoV, NvmlDevice, NvmlFabricInfo *)                                       \
    X(DeviceGetCurrentClocksEventReasons, NvmlDevice, unsigned long long *)                        \
    X(DeviceGetCurrentClocksThrottleReasons, NvmlDevice, unsigned long long *)                     \
    X(DeviceGetAddressingMode, NvmlDevice, NvmlAddressing *)                                       \
    X(DeviceGetSramEccErrorStatus, NvmlDevice, NvmlSramStatus *)                                   \
    X(DeviceGetRepairStatus, NvmlDevice, NvmlRepairStatus *)

#define NVML_MEMBER(name, ...) NvmlResult (*name)(__VA_ARGS__); /* NOLINT(bugprone-macro-*) */

typedef struct Nvml {
    void *library;
    const char *(*ErrorString)(NvmlResult);
    NVML_FUNCTIONS(NVML_MEMBER)
    NVML_NEWER_FUNCTIONS(NVML_MEMBER)
} Nvml;

/* Loads and initialises NVML. An error has the fix that its result calls for. */
int nvml_open(Nvml *ret, Error *err);
void nvml_close(Nvml *nvml);
#define AUTO_NVML AUTO(nvml_close)

/* Returns false if the GPU or the driver does not have it. */
bool nvml_field(const Nvml *nvml, NvmlDevice device, unsigned id, unsigned *ret);
/* The same, for a field that each NVLink has. */
bool nvml_link_field(const Nvml *nvml, NvmlDevice device, unsigned id, unsigned link,
                     unsigned *ret);

/* Starts an error of "what was being done: NVML's words", with the usual fix for that result. */
int nvml_error(const Nvml *nvml, NvmlResult result, Error *err, const char *format, ...)
    PRINTF_LIKE(4, 5);
