/* The units that make gpuboot the kubelet's image service, for podPulls. */
#pragma once

#include "node/files.h"

void image_service_render(const char *gpuboot_path, NodeFiles *files);
/* Before the kubelet is given the endpoint. Its files have been written. */
int image_service_start(const char *gpuboot_path, int64_t deadline_ms, Error *err);
bool image_service_is_installed(void);
/*
 * A script's version of the kubelet's config can carry the endpoint, or its absence, over from an
 * earlier run. These make it agree with podPulls, before the file is written or afterwards.
 */
void image_service_settle_content(NodeFile *kubelet_config, bool is_wanted);
int image_service_settle_file(const char *root, const char *config_path, bool is_wanted,
                              Error *err);
/* Before the kubelet is restarted without the endpoint. */
int image_service_release_kubelet(const char *root, Error *err);
/* After that. With a deadline of 0 it stops nothing. */
int image_service_remove(const char *root, int64_t deadline_ms, Error *err);
/* All of it, in that order, from the kubelet's config on. */
int image_service_uninstall(const char *root, int64_t deadline_ms, Error *err);
