#include "image/settings.h"

#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/file.h"
#include "image/containerd/config_file.h"
#include "net/unit_environment.h"
#include "types/containerd_schema.h"
#include "types/paths.h"

#define DEFAULT_HOSTS_DIRECTORIES "/etc/containerd/certs.d:/etc/docker/certs.d"
#define DEFAULT_VERIFIER_DIRECTORY "/opt/containerd/image-verifier/bin"
#define KUBELET_DROP_INS KUBELET_CONFIG_PATH ".d/*.conf"
#define PROC_FILE_LIMIT ((size_t)1 << 20)

static void merge_files(cJSON *base, const char *pattern)
{
    AUTO_LIST StringList paths = {0};
    file_find(&paths, "%s", pattern);
    for (size_t i = 0; i < paths.count; i++) {
        AUTO_JSON cJSON *over = NULL;
        Error ignored = {0};
        if (json_read_file(paths.items[i], &over, &ignored) == 0 && cJSON_IsObject(over))
            json_merge(base, over);
    }
}

void containerd_settings_read(ContainerdSettings *ret)
{
    AUTO_JSON cJSON *table = containerd_config_read(CONTAINERD_CONFIG_PATH);
    const cJSON *images = json_member(json_member(table, "plugins"), CRI_IMAGES_PLUGIN);
    const char *address = json_string(table, "grpc.address");
    const char *sandbox = json_string(images, "pinned_images.sandbox");
    const char *snapshotter = json_string(images, "snapshotter");
    bool is_default = text_is_empty(snapshotter) || text_equal(snapshotter, "overlayfs");
    *ret = (ContainerdSettings){xstrdup(address ? address : CONTAINERD_SOCKET_PATH),
                                xstrdup(sandbox), xstrdup(is_default ? NULL : snapshotter)};
}

void containerd_settings_clear(ContainerdSettings *settings)
{
    free(settings->socket_path);
    free(settings->sandbox_image);
    free(settings->snapshotter);
    *settings = (ContainerdSettings){0};
}

/* 0 if it cannot be told. */
static pid_t listener_of(const char *socket_path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct ucred peer = {0};
    socklen_t size = sizeof(peer);
    snprintf(address.sun_path, sizeof(address.sun_path), "%s", socket_path);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
        return 0;
    return peer.pid;
}

static void read_process_list(pid_t pid, const char *name, StringList *ret)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/%s", pid, name);
    AUTO_BUFFER Buffer text = {0};
    Error ignored = {0};
    (void)file_read(path, PROC_FILE_LIMIT, &text, &ignored);
    for (size_t at = 0; at < text.size; at += strlen(text.data + at) + 1)
        list_add(ret, text.data + at);
}

static cJSON *read_config_of(pid_t pid)
{
    AUTO_LIST StringList argv = {0};
    const char *given = CONTAINERD_CONFIG_PATH;
    read_process_list(pid, "cmdline", &argv);
    for (size_t i = 1; i < argv.count; i++) {
        if (text_equal(argv.items[i - 1], "--config") || text_equal(argv.items[i - 1], "-c"))
            given = argv.items[i];
        else if (text_after(argv.items[i], "--config="))
            given = text_after(argv.items[i], "--config=");
    }
    AUTO_FREE char *path =
        given[0] == '/' ? xstrdup(given) : xasprintf("/proc/%d/cwd/%s", pid, given);
    return containerd_config_read(path);
}

/* containerd's own variables come first: a proxy is often set for its unit alone. */
static void read_proxies(pid_t pid, Proxies *ret)
{
    AUTO_LIST StringList entries = {0};
    AUTO_JSON cJSON *variables = cJSON_CreateObject();
    read_process_list(pid, "environ", &entries);
    unit_environment_add_entries(variables, entries.items);
    proxies_fill(ret, variables);
    proxies_fill_from_process(ret);
}

static const char *find_obstacle(const cJSON *plugins, const cJSON *registry, const Config *config,
                                 bool for_pod)
{
    const cJSON *configs = json_member(registry, "configs");
    const cJSON *host = NULL;
    cJSON_ArrayForEach (host, configs) {
        if (cJSON_GetArraySize(json_member(host, "tls")) > 0 ||
            !text_is_empty(json_string(host, "auth.identitytoken")))
            return "containerd's registry.configs has TLS settings or an identity token";
    }
    if (cJSON_GetArraySize(json_member(registry, "mirrors")) > 0 ||
        cJSON_GetArraySize(json_member(registry, "headers")) > 0 ||
        cJSON_GetArraySize(json_member(registry, "auths")) > 0)
        return "containerd has registry.mirrors, headers or auths in place of hosts.toml";

    const cJSON *runtimes =
        json_at(json_member(plugins, CRI_RUNTIME_PLUGIN), "containerd.runtimes");
    const cJSON *runtime = NULL;
    cJSON_ArrayForEach (runtime, runtimes) {
        const char *snapshotter = json_string(runtime, "snapshotter");
        if (!text_is_empty(snapshotter) && !text_equal(snapshotter, "overlayfs"))
            return "one of containerd's runtimes has a snapshotter of its own";
    }

    const char *verifiers =
        json_string(json_member(plugins, "io.containerd.image-verifier.v1.bindir"), "bin_dir");
    AUTO_LIST StringList programs = {0};
    Error ignored = {0};
    (void)file_list_directory(verifiers ? verifiers : DEFAULT_VERIFIER_DIRECTORY, &programs,
                              &ignored);
    if (programs.count > 0)
        return "containerd has image verifiers";

    /*
     * 'containerd config default' says the same, and means nothing. So only the user's word counts,
     * or for a pod the file, which gpuboot has written.
     */
    const char *key = "discard_unpacked_layers";
    if ((for_pod || (config && config->containerd_toml && strstr(config->containerd_toml, key))) &&
        !json_bool(json_member(plugins, CRI_IMAGES_PLUGIN), key, true))
        return "containerd's config asks to keep the compressed layers";
    return NULL;
}

void settings_read_reserve(const Config *config, SpaceReserve *ret)
{
    AUTO_JSON cJSON *kubelet = cJSON_CreateObject();
    json_set_string(json_ensure_object(kubelet, "evictionHard"), "nodefs.available", "10%");
    json_set_string(json_member(kubelet, "evictionHard"), "nodefs.inodesFree", "5%");
    if (!config || config->bootstrap_script.enabled)
        merge_files(kubelet, BOOTSTRAP_KUBELET_CONFIG_PATH);
    if (!config) {
        merge_files(kubelet, KUBELET_CONFIG_PATH);
        merge_files(kubelet, KUBELET_DROP_INS);
    } else if (config->kubelet.config) {
        json_merge(kubelet, config->kubelet.config);
    }

    static const char *const names[][2] = {{"evictionHard", "eviction-hard"},
                                           {"evictionSoft", "eviction-soft"}};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        const char *flag = config ? config_kubelet_flag(config, names[i][1]) : NULL;
        const cJSON *signals = flag ? NULL : json_member(kubelet, names[i][0]);
        const cJSON *signal = NULL;
        space_reserve_raise_by_flag(ret, flag);
        cJSON_ArrayForEach (signal, signals) {
            if (signal->string)
                space_reserve_raise(ret, signal->string, cJSON_GetStringValue(signal));
        }
    }
}

static char *flag_or(const Config *config, const char *name, const char *fallback)
{
    const char *value = config ? config_kubelet_flag(config, name) : NULL;
    return xstrdup(value ? value : fallback);
}

static void read_common(const char *socket_path, const Config *config, const PodLogin *login,
                        PullSettings *ret)
{
    pid_t pid = listener_of(socket_path);
    AUTO_JSON cJSON *table = read_config_of(pid);
    const cJSON *plugins = json_member(table, "plugins");
    const cJSON *registry = json_member(json_member(plugins, CRI_IMAGES_PLUGIN), "registry");
    const char *directories = json_string(registry, "config_path");
    *ret = (PullSettings){
        xstrdup(text_is_empty(directories) ? DEFAULT_HOSTS_DIRECTORIES : directories),
        cJSON_Duplicate(json_member(registry, "configs"), true),
        .obstacle = find_obstacle(plugins, registry, config, login != NULL),
        .pod_login = login,
        .kubelet_directory = flag_or(config, "root-dir", "/var/lib/kubelet"),
        .provider_config = flag_or(config, "image-credential-provider-config",
                                   CREDENTIAL_PROVIDER_DIRECTORY "/config.json"),
        .provider_directory =
            flag_or(config, "image-credential-provider-bin-dir", CREDENTIAL_PROVIDER_DIRECTORY),
    };
    const cJSON *pinned = json_member(json_member(plugins, CRI_IMAGES_PLUGIN), "pinned_images");
    for (const cJSON *name = pinned ? pinned->child : NULL; name; name = name->next) {
        if (cJSON_IsString(name))
            list_add(&ret->pinned_images, name->valuestring);
    }
    read_proxies(pid, &ret->proxies);
}

void pull_settings_read(const char *socket_path, const Config *config, PullSettings *ret)
{
    read_common(socket_path, config, NULL, ret);
    settings_read_reserve(config, &ret->reserve);
}

/* With no reserve: a pull that fills the disk is what makes the kubelet delete unused images. */
void pull_settings_read_for_pod(const char *socket_path, const PodLogin *login, PullSettings *ret)
{
    read_common(socket_path, NULL, login, ret);
}

void pull_settings_clear(PullSettings *settings)
{
    free(settings->hosts_directories);
    cJSON_Delete(settings->registry_configs);
    proxies_clear(&settings->proxies);
    free(settings->kubelet_directory);
    free(settings->provider_config);
    free(settings->provider_directory);
    list_clear(&settings->pinned_images);
    *settings = (PullSettings){0};
}
