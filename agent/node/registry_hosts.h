/* Keeps containerd reading the hosts.toml files, where mirrors are named. */
#pragma once

#include "format/json.h"

/* As nodeadm has it. */
#define REGISTRY_HOSTS_DIRECTORIES "/etc/containerd/certs.d:/etc/docker/certs.d"

/* Changes finished settings where this containerd would otherwise find none of those files. */
void registry_hosts_keep_readable(cJSON *settings, int schema, const char *containerd_version);
