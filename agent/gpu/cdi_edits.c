#include "gpu/cdi_edits.h"

#include "base/process.h"

void cdi_add_mount(cJSON *edits, const char *path, const char *container_path, const char *access)
{
    const char *options[] = {access, "nosuid", "nodev", "rbind", "rprivate"};
    cJSON *mount = json_append_object(edits, "mounts");
    json_set_string(mount, "hostPath", path);
    json_set_string(mount, "containerPath", container_path);
    json_set(mount, "options", cJSON_CreateStringArray(options, ARRAY_SIZE(options)));
}

void cdi_add_nodes(cJSON *edits, const StringList *paths)
{
    for (size_t i = 0; i < paths->count; i++)
        json_set_string(json_append_object(edits, "deviceNodes"), "path", paths->items[i]);
}

void cdi_add_hook(cJSON *edits, const char *name, const StringList *arguments)
{
    /* Before 1.16 the hooks were commands of nvidia-ctk. */
    AUTO_FREE char *own = process_find("nvidia-cdi-hook");
    AUTO_FREE char *program = own ? xstrdup(own) : process_find("nvidia-ctk");
    AUTO_LIST StringList argv = {0};
    list_split(&argv, own ? "nvidia-cdi-hook" : "nvidia-ctk hook", " ");
    list_add(&argv, name);
    for (size_t i = 0; arguments && i < arguments->count; i++)
        list_add(&argv, arguments->items[i]);

    cJSON *hook = json_append_object(edits, "hooks");
    json_set_string(hook, "hookName", "createContainer");
    json_set_string(hook, "path", program);
    json_set(hook, "args", json_from_list(&argv));
    /* With none, runc before 1.3 gives this root process the pod's (CVE-2025-23266). */
    json_set(hook, "env", cJSON_CreateStringArray(ARGV("NVIDIA_CTK_DEBUG=false"), 1));
}

void cdi_list_link(StringList *arguments, const char *target, const char *path)
{
    AUTO_FREE char *ending = xasprintf("::%s", path);
    for (size_t i = 0; i < arguments->count; i++) {
        if (text_ends_with(arguments->items[i], ending))
            return;
    }
    list_add(arguments, "--link");
    list_printf(arguments, "%s%s", target, ending);
}
