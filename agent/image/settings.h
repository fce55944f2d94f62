/* What containerd's config file says about reaching it and about its sandbox image. */
#pragma once

#include "base/memory.h"

typedef struct ContainerdSettings {
    char *socket_path;
    char *sandbox_image; /* NULL if the file names none */
} ContainerdSettings;

/* A file that is absent or unreadable gives containerd's defaults. */
void containerd_settings_read(ContainerdSettings *ret);
void containerd_settings_clear(ContainerdSettings *settings);
#define AUTO_CONTAINERD_SETTINGS AUTO(containerd_settings_clear)
