/* What the kubelet needs of the machine, beside its own files. */
#pragma once

#include "types/config.h"
#include "types/facts.h"

/* Pins the API server's addresses in /etc/hosts, for when an Outpost's link to AWS is down. */
int host_pin_endpoint(const char *endpoint, int64_t deadline_ms, Error *err);
/* Kernel settings, the BPF file system, and the marker that leaves new interfaces to the CNI. */
int host_prepare_for_kubelet(const Config *config, Error *err);
