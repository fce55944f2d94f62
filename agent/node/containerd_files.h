/* containerd's files, as a pure function of the config and the facts. */
#pragma once

#include "node/files.h"
#include "types/config.h"
#include "types/facts.h"

#define CONTAINERD_BASE_SPEC_PATH "/etc/containerd/base-runtime-spec.json"

#define SOCI_SOCKET_PATH "/run/soci-snapshotter-grpc/soci-snapshotter-grpc.sock"

/* FastImagePull is asked for, and the machine has SOCI and is large enough for it. */
bool containerd_uses_soci(const Config *config, const Facts *facts);
/* base is TOML that stands in for the defaults, or NULL. Fails with -EINVAL if it is not valid. */
int containerd_render(const Config *config, const Facts *facts, const char *base, NodeFiles *files,
                      Error *err);
