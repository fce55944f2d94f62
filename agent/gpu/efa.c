#include "gpu/efa.h"

#include "base/clock.h"
#include "base/file.h"
#include "gpu/discover.h"

#define AMAZON_VENDOR "0x1d0f"
#define EFA_DEVICE_START "0xefa"

/* The limits for a second are those of aws/eks-node-monitoring-agent. */
static const struct {
    const char *name;
    int64_t limit;
} counters_of_trouble[EFA_COUNTER_COUNT] = {
    {"rx_drops", 100},
    {"rdma_read_wr_err", 100},
    {"rdma_write_wr_err", 100},
    {"retrans_timeout_events", 100},
    {"unresponsive_remote_events", 100},
    {"impaired_remote_conn_events", 100},
    {"retrans_pkts", 1000},
    {"retrans_bytes", 1000000},
};

static char *read_attribute(const char *address, const char *name)
{
    AUTO_FREE char *path = xasprintf(PCI_DEVICES_DIRECTORY "/%s/%s", address, name);
    return file_read_text(path);
}

/* The entries of /sys/class are links to these directories below the device. */
static char *find_entry(const char *address, const char *kind)
{
    AUTO_LIST StringList entries = {0};
    file_find(&entries, PCI_DEVICES_DIRECTORY "/%s/%s/*", address, kind);
    return entries.count > 0 ? xstrdup(path_name(entries.items[0])) : NULL;
}

static int check(Efa *efa, Error *err)
{
    AUTO_FREE char *link = xasprintf(PCI_DEVICES_DIRECTORY "/%s/driver", efa->address);
    AUTO_FREE char *driver = file_link_target(link);
    efa->name = find_entry(efa->address, "infiniband");
    if (!driver || !text_equal(path_name(driver), "efa") || !efa->name) {
        (void)error_set(err, -ENODEV, "the driver efa has not taken it");
        return error_fix(err, "use an AMI with the EFA driver, and see 'dmesg | grep efa'");
    }
    AUTO_FREE char *port = xasprintf("infiniband/%s/ports/1/state", efa->name);
    AUTO_FREE char *state = read_attribute(efa->address, port);
    if (state && !text_ends_with(state, ": ACTIVE")) {
        (void)error_set(err, -ENETDOWN, "its port is in the state '%.40s'", state);
        return error_fix(err, "replace the instance if it stays so");
    }
    AUTO_FREE char *verbs = find_entry(efa->address, "infiniband_verbs");
    AUTO_FREE char *node = xasprintf("/dev/infiniband/%s", verbs ? verbs : "");
    if (!verbs || !file_exists(node)) {
        (void)error_set(err, -ENOENT, "it has no device in /dev/infiniband, so no pod can use it");
        return error_fix(err, "load the module ib_uverbs");
    }
    return 0;
}

void efas_examine(int attached, Efas *ret)
{
    AUTO_LIST StringList addresses = {0};
    Error no_bus = {0};
    (void)file_list_directory(PCI_DEVICES_DIRECTORY, &addresses, &no_bus);
    for (size_t i = 0; i < addresses.count; i++) {
        const char *address = addresses.items[i];
        AUTO_FREE char *vendor = read_attribute(address, "vendor");
        AUTO_FREE char *device =
            text_equal(vendor, AMAZON_VENDOR) ? read_attribute(address, "device") : NULL;
        if (!device || !text_after(device, EFA_DEVICE_START))
            continue;
        Efa *efa = ARRAY_APPEND(ret->items, ret->count);
        /* The driver fills this in only once a GPU's memory has been registered. */
        AUTO_FREE char *provider = read_attribute(address, "p2p");
        efa->address = xstrdup(address);
        efa->has_gpu_direct = !text_is_empty(provider) || file_exists("/sys/module/efa_nv_peermem");
        if (check(efa, &efa->fault) < 0)
            (void)error_wrap(&efa->fault, "EFA %s", address);
    }
    if (ret->count >= (size_t)attached)
        return;
    size_t found = ret->count;
    Error *fault = &ARRAY_APPEND(ret->items, ret->count)->fault;
    (void)error_set(fault, -ENODEV,
                    "an EFA is missing: EC2 has attached %d, but the PCI bus shows %zu", attached,
                    found);
    (void)error_fix(fault, "replace the instance, or stop and start it");
}

const Error *efas_first_fault(const Efas *efas)
{
    for (size_t i = 0; i < efas->count; i++) {
        if (efas->items[i].fault.code < 0)
            return &efas->items[i].fault;
    }
    return NULL;
}

void efas_clear(Efas *efas)
{
    for (size_t i = 0; i < efas->count; i++) {
        free(efas->items[i].address);
        free(efas->items[i].name);
    }
    free(efas->items);
    *efas = (Efas){0};
}

const char *efa_sample(const Efa *efa, EfaCounters *counters)
{
    const char *rising = NULL;
    int64_t now_ms = clock_now_ms();
    for (size_t i = 0; i < EFA_COUNTER_COUNT && efa->name; i++) {
        AUTO_FREE char *name = xasprintf("infiniband/%s/ports/1/hw_counters/%s", efa->name,
                                         counters_of_trouble[i].name);
        AUTO_FREE char *text = read_attribute(efa->address, name);
        int64_t value = 0;
        if (!text_to_int(text, &value) || value < 0)
            continue;
        if (counters->taken_ms && !rising &&
            value - counters->values[i] >
                counters_of_trouble[i].limit * (now_ms - counters->taken_ms) / SECOND_MS)
            rising = counters_of_trouble[i].name;
        counters->values[i] = value;
    }
    counters->taken_ms = efa->name ? now_ms : 0;
    return rising;
}
