#include "image/settings.h"

#include "base/file.h"
#include "base/toml.h"
#include "model/containerd_schema.h"
#include "model/paths.h"

void containerd_settings_read(ContainerdSettings *ret)
{
    AUTO_BUFFER Buffer text = {0};
    AUTO_JSON cJSON *table = NULL;
    Error ignored = {0};
    if (file_read(CONTAINERD_CONFIG_PATH, TOML_SIZE_LIMIT, &text, &ignored) == 0)
        (void)toml_parse(buffer_text(&text), &table, NULL, &ignored);

    const cJSON *plugins = json_member(table, "plugins");
    const char *address = json_string(table, "grpc.address");
    const char *sandbox =
        json_string(json_member(plugins, CRI_IMAGES_PLUGIN), "pinned_images.sandbox");
    if (!sandbox)
        sandbox = json_string(json_member(plugins, CRI_OLD_PLUGIN), "sandbox_image");
    *ret = (ContainerdSettings){xstrdup(address ? address : CONTAINERD_SOCKET_PATH),
                                xstrdup(sandbox)};
}

void containerd_settings_clear(ContainerdSettings *settings)
{
    free(settings->socket_path);
    free(settings->sandbox_image);
    *settings = (ContainerdSettings){0};
}
