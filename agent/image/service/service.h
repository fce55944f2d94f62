/* The kubelet's CRI image service: pulls go through gpuboot's puller, and all else to containerd.
 */
#pragma once

#include "base/error.h"

/* Serves the socket that systemd has passed, until SIGTERM. */
int image_service_run(Error *err);
