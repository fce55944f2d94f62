/* What the settings of containerd and of the kubelet say about pulling images. */
#pragma once

#include "image/space.h"
#include "net/proxies.h"
#include "types/config.h"

typedef struct ContainerdSettings {
    char *socket_path;
    char *sandbox_image; /* NULL if the file names none */
    char *snapshotter;   /* NULL for overlayfs */
} ContainerdSettings;

/* A file that is absent or unreadable gives containerd's defaults. */
void containerd_settings_read(ContainerdSettings *ret);
void containerd_settings_clear(ContainerdSettings *settings);
#define AUTO_CONTAINERD_SETTINGS AUTO(containerd_settings_clear)

/* What the kubelet has sent with a pod's pull. Both are NULL if it has sent none. */
typedef struct PodLogin {
    const char *username;
    const char *password;
} PodLogin;

typedef struct PullSettings {
    char *hosts_directories;
    cJSON *registry_configs; /* containerd's own logins, by host; or NULL */
    Proxies proxies;
    const char *obstacle; /* a setting that only containerd can follow, or NULL */
    char *kubelet_directory;
    char *provider_config;
    char *provider_directory;
    SpaceReserve reserve;
    StringList pinned_images;  /* those that containerd pins when it pulls them */
    const PodLogin *pod_login; /* NULL unless the kubelet asks */
} PullSettings;

/*
 * For the containerd that listens at socket_path. The kubelet's settings come from config, since
 * its files are written later in the boot; if config is NULL, from those files.
 */
void pull_settings_read(const char *socket_path, const Config *config, PullSettings *ret);
void pull_settings_read_for_pod(const char *socket_path, const PodLogin *login, PullSettings *ret);
void pull_settings_clear(PullSettings *settings);
#define AUTO_PULL_SETTINGS AUTO(pull_settings_clear)

/* What must stay free if the kubelet is to evict no pod. config is as for pull_settings_read. */
void settings_read_reserve(const Config *config, SpaceReserve *ret);
