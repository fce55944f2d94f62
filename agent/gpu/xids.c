#include "gpu/xids.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/spelling.h"
#include "gpu/nvml.h"

/*
 * Those that aws/eks-node-monitoring-agent holds fatal, less two that NVIDIA does not: 63 only
 * reports a remapped row, and 109 is an application's timeout.
 */
#define FATAL_XIDS "46 48 54 62 64 74 79 95 110 119 120 136 140 142 143 151 155 156 158"
/* The bus, the links, the firmware, and an error that was not contained: no MIG device is spared.
 */
#define WHOLE_GPU_XIDS "62 64 74 79 95 119 120"
/* An NVLink error, whose gravity depends on a subcode; and XID_RECOVERY_ACTION. */
#define CONDITIONAL_XIDS "149 154"
/* A read of /dev/kmsg fails unless a whole record fits. */
#define RECORD_LIMIT 8192
#define FIRST_USER_PRIORITY 8

XidReach xid_reach(Xid xid, const HealthConfig *health)
{
    AUTO_FREE char *number = xasprintf("%llu", xid.number);
    if (health_ignores_xid(health, xid.number))
        return XID_REACHES_ITS_PROCESS;
    if (!spelling_is_listed(FATAL_XIDS, number))
        return spelling_is_listed(CONDITIONAL_XIDS, number) ? XID_REACHES_WHAT_THE_DRIVER_SAYS
                                                            : XID_REACHES_ITS_PROCESS;
    return xid.gpu_instance == XID_NO_INSTANCE || spelling_is_listed(WHOLE_GPU_XIDS, number)
               ? XID_REACHES_GPU
               : XID_REACHES_INSTANCE;
}

void xid_fail(Xid xid, CheckResult *result)
{
    result_fail(result, NVML_RESET_FIX, "the driver reports the fatal XID %llu", xid.number);
    result->figure = (double)xid.number;
}

static unsigned instance_after(const char *place, const char *label)
{
    const char *at = strstr(place, label);
    return at ? (unsigned)strtoul(at + strlen(label), NULL, 10) : XID_NO_INSTANCE;
}

/* "4,812,90112,-;NVRM: Xid (PCI:0000:10:1c GPU-I:05 GPU-CI:00): 48, pid=..." */
void xids_take_record(LoggedXids *xids, const char *address, const char *record)
{
    const char *text = strchr(record, ';');
    if (!text || *record == ' ' || strtol(record, NULL, 10) >= FIRST_USER_PRIORITY)
        return;
    if (text_after(text + 1, "NVRM: loading "))
        xids->count = 0;
    const char *rest = text_after(text + 1, "NVRM: Xid (PCI:");
    const char *end = rest ? strstr(rest, "): ") : NULL;
    /* The driver leaves the function out. */
    size_t length = strcspn(address, ".");
    if (!end || strncasecmp(rest, address, length) != 0 || !strchr(" ).", rest[length]))
        return;
    AUTO_FREE char *place = xstrndup(rest, (size_t)(end - rest));
    *ARRAY_APPEND(xids->items, xids->count) =
        (Xid){strtoull(end + strlen("): "), NULL, 10), instance_after(place, "GPU-I:"),
              instance_after(place, "GPU-CI:")};
}

bool xids_read_log(const char *address, LoggedXids *ret)
{
    char buffer[RECORD_LIMIT], record[RECORD_LIMIT];
    int fd = open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    FILE *log = fd < 0 ? NULL : fdopen(fd, "r");
    if (!log)
        return false;
    (void)setvbuf(log, buffer, _IOFBF, sizeof(buffer));
    /* EPIPE says that records were overwritten meanwhile. */
    do {
        clearerr(log);
        while (fgets(record, sizeof(record), log))
            xids_take_record(ret, address, record);
    } while (ferror(log) && errno == EPIPE);
    (void)fclose(log);
    return true;
}
