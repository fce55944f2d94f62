#include "diagnose/bundle.h"

#include <archive.h>
#include <archive_entry.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"
#include "base/redact.h"
#include "config/describe.h"
#include "diagnose/doctor.h"

#define FILE_SIZE_LIMIT ((size_t)16 << 20)
#define COMMAND_TIMEOUT_MS (20 * SECOND_MS)
#define SHORTEST_SECRET 6

/* Not the userData, the plan or the environment, whose secrets can have any form. */
#define FILES                                                                                      \
    "{/run/gpuboot/{status,boot,gpus,gpu-faults,checks,images,models,node,hold-*}.json,"           \
    "/run/cdi/gpuboot.json,"                                                                       \
    "/etc/containerd/config.toml,/etc/kubernetes/kubelet/{*.json,config.json.d/*},"                \
    "/etc/eks/kubelet/environment,/etc/systemd/system/kubelet.service.d/*-args.conf,"              \
    "/etc/{os-release,resolv.conf},/etc/cni/net.d/*,/proc/driver/nvidia/version,"                  \
    "/var/log/nvidia-installer.log,/var/lib/dkms/nvidia*/*/build/make.log}"
#define JOURNAL "journalctl --boot --no-pager --output=short-monotonic --lines=20000 "

static const struct {
    const char *name;
    const char *line;
} commands[] = {
    {"gpuboot.log", JOURNAL "--identifier=gpuboot"},
    {"kubelet.log", JOURNAL "--unit=kubelet"},
    {"containerd.log", JOURNAL "--unit=containerd"},
    {"nvidia.log", JOURNAL "--unit=nvidia-*"},
    {"kernel.log", JOURNAL "--dmesg"},
    {"units.txt", "systemctl list-units --no-pager --state=failed,activating"},
    {"disks.txt", "df -h"},
    {"routes.txt", "ip route"},
};

typedef struct Bundle {
    struct archive *writer;
    StringList secrets; /* the environment's values, wherever they turn up */
} Bundle;

static char *hide(const char *text, const char *secret)
{
    Buffer result = {0};
    for (const char *at; (at = strstr(text, secret)); text = at + strlen(secret))
        buffer_printf(&result, "%.*s(hidden)", (int)(at - text), text);
    buffer_add(&result, text);
    return buffer_take(&result);
}

static void add_text(Bundle *bundle, const char *name, const char *text)
{
    AUTO_FREE char *path = xasprintf("gpuboot-bundle/%s", name + (*name == '/'));
    AUTO_FREE char *clean = redact_all(text);
    for (size_t i = 0; i < bundle->secrets.count; i++) {
        AUTO_FREE char *before = clean;
        clean = hide(before, bundle->secrets.items[i]);
    }
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_pathname(entry, path);
    archive_entry_set_mode(entry, AE_IFREG | 0600);
    archive_entry_set_mtime(entry, time(NULL), 0);
    archive_entry_set_size(entry, (la_int64_t)strlen(clean));
    archive_write_header(bundle->writer, entry);
    archive_write_data(bundle->writer, clean, strlen(clean));
    archive_entry_free(entry);
}

static void add_json(Bundle *bundle, const char *name, const cJSON *json)
{
    AUTO_FREE char *text = json_format(json);
    add_text(bundle, name, text);
}

static void add_files(Bundle *bundle)
{
    AUTO_LIST StringList paths = {0};
    file_find(&paths, FILES);
    for (size_t i = 0; i < paths.count; i++) {
        AUTO_BUFFER Buffer text = {0};
        Error err = {0};
        int r = file_read(paths.items[i], FILE_SIZE_LIMIT, &text, &err);
        add_text(bundle, paths.items[i], r < 0 ? err.message : buffer_text(&text));
    }
}

static void add_outputs(Bundle *bundle, int64_t deadline_ms)
{
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
        AUTO_LIST StringList argv = {0};
        AUTO_BUFFER Buffer text = {0};
        Error err = {0};
        list_split(&argv, commands[i].line, " ");
        Command command = {(const char *const *)argv.items, .output = &text,
                           .deadline_ms = clock_within(COMMAND_TIMEOUT_MS, deadline_ms)};
        if (process_run(&command, &err) < 0)
            buffer_printf(&text, "%s\n", err.message);
        add_text(bundle, commands[i].name, buffer_text(&text));
    }
}

static void add_config(Bundle *bundle, const Config *config)
{
    const cJSON *service = NULL, *variable = NULL;
    cJSON_ArrayForEach (service, config->instance.environment) {
        cJSON_ArrayForEach (variable, service) {
            if (strlen(variable->valuestring) >= SHORTEST_SECRET)
                list_add(&bundle->secrets, variable->valuestring);
        }
    }
    AUTO_JSON cJSON *document = config_without_secrets(config);
    if (document)
        add_json(bundle, "config.json", document);
}

static la_ssize_t collect(struct archive *writer, void *buffer, const void *data, size_t size)
{
    (void)writer;
    buffer_append(buffer, data, size);
    return (la_ssize_t)size;
}

void bundle_make(const Config *config, const Diagnostics *diagnostics, int64_t deadline_ms,
                 Buffer *ret)
{
    AUTO_JSON cJSON *findings = doctor_to_json(diagnostics);
    Bundle bundle = {.writer = archive_write_new()};
    archive_write_add_filter_gzip(bundle.writer);
    archive_write_set_format_pax_restricted(bundle.writer);
    archive_write_set_bytes_in_last_block(bundle.writer, 1);
    archive_write_open(bundle.writer, ret, NULL, collect, NULL);
    add_config(&bundle, config);
    add_json(&bundle, "doctor.json", findings);
    add_files(&bundle);
    add_outputs(&bundle, deadline_ms);
    archive_write_free(bundle.writer);
    list_clear(&bundle.secrets);
}
