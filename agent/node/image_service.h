/* The units that make gpuboot the kubelet's image service, for podPulls. */
#pragma once

#include "node/files.h"

void image_service_render(const char *gpuboot_path, NodeFiles *files);
/* Before the kubelet is given the endpoint. Its files have been written. */
int image_service_start(const char *gpuboot_path, int64_t deadline_ms, Error *err);
bool image_service_is_installed(void);
/* Before the kubelet is restarted without the endpoint. */
int image_service_release_kubelet(const char *root, Error *err);
/* After that. With a deadline of 0 it stops nothing. */
int image_service_remove(const char *root, int64_t deadline_ms, Error *err);
/* All of it, in that order, from the kubelet's config on. */
int image_service_uninstall(const char *root, int64_t deadline_ms, Error *err);
