/* What an XID means for a GPU, and the XIDs in the kernel's log. */
#pragma once

#include <limits.h>

#include "state/gpu_results.h"
#include "types/health.h"

/* The driver's notice that it wants another recovery action. */
#define XID_RECOVERY_ACTION 154
#define XID_NO_INSTANCE UINT_MAX

typedef struct Xid {
    unsigned long long number;
    unsigned gpu_instance;
    unsigned compute_instance;
} Xid;

typedef enum XidReach {
    XID_REACHES_ITS_PROCESS,
    XID_REACHES_WHAT_THE_DRIVER_SAYS, /* by its recovery action */
    XID_REACHES_INSTANCE,
    XID_REACHES_GPU,
} XidReach;

XidReach xid_reach(Xid xid, const HealthConfig *health);
void xid_fail(Xid xid, CheckResult *result);

typedef struct LoggedXids {
    Xid *items;
    size_t count;
} LoggedXids;

/* Takes one record of /dev/kmsg into those of the GPU at this PCI address. No I/O. */
void xids_take_record(LoggedXids *xids, const char *address, const char *record);
/* Those since the driver was last loaded. Returns false if the log cannot be read. */
bool xids_read_log(const char *address, LoggedXids *ret);
