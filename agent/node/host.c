#include "node/host.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <netdb.h>
#include <sys/mount.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "base/log.h"
#include "base/retry.h"
#include "net/url.h"

#define HOSTS_PATH "/etc/hosts"
#define HOSTS_SIZE_LIMIT ((size_t)1 << 20)
/* Until this exists, the EKS image's udev hook gives every new interface to systemd-networkd. */
#define NODEADM_MARKER_PATH "/run/nodeadm/init"
#define BPF_PATH "/sys/fs/bpf"

static bool has_line(const Buffer *text, const char *line)
{
    AUTO_LIST StringList lines = {0};
    list_split(&lines, buffer_text(text), "\n");
    return list_contains(&lines, line);
}

int host_pin_endpoint(const char *endpoint, int64_t deadline_ms, Error *err)
{
    AUTO_URL Url url = {0};
    const char *host = url_parse(endpoint, &url) ? url.host : endpoint;
    struct addrinfo *found = NULL;
    Retry retry = {.deadline_ms = deadline_ms, .first_pause_ms = 1000, .max_attempts = 6};
    int r;
    while ((r = getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found))) {
        if (!retry_wait(&retry)) {
            (void)error_set(err, -EHOSTUNREACH, "look up %s: %s", host, gai_strerror(r));
            return error_fix(err, "check cluster.apiServerEndpoint and the VPC's DNS");
        }
    }
    AUTO_BUFFER Buffer hosts = {0};
    r = file_read(HOSTS_PATH, HOSTS_SIZE_LIMIT, &hosts, err);
    for (const struct addrinfo *each = found; each; each = each->ai_next) {
        char address[NI_MAXHOST];
        if (getnameinfo(each->ai_addr, each->ai_addrlen, address, sizeof(address), NULL, 0,
                        NI_NUMERICHOST) != 0)
            continue;
        AUTO_FREE char *line = xasprintf("%s\t%s", address, host);
        bool open_line = hosts.size > 0 && hosts.data[hosts.size - 1] != '\n';
        if (!has_line(&hosts, line))
            buffer_printf(&hosts, "%s%s\n", open_line ? "\n" : "", line);
    }
    freeaddrinfo(found);
    if (r < 0 && r != -ENOENT)
        return r;
    return file_write_text(HOSTS_PATH, buffer_text(&hosts), 0644, err);
}

static void set_kernel_setting(const char *name, const char *value)
{
    AUTO_FREE char *path = xasprintf("/proc/sys/%s", name);
    AUTO_FREE char *present = file_read_text(path);
    if (!present || text_equal(present, value))
        return;
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0 || file_write_all(fd, value, strlen(value)) < 0)
        log_warning("could not set %s to %s, which the kubelet expects", path, value);
}

static void mount_bpf(void)
{
    struct statfs status;
    if (statfs(BPF_PATH, &status) == 0 && status.f_type != BPF_FS_MAGIC &&
        mount("bpffs", BPF_PATH, "bpf", MS_NOSUID | MS_NODEV | MS_NOEXEC, "mode=700") < 0)
        log_warning("could not mount " BPF_PATH ": %s", strerror(errno));
}

int host_prepare_for_kubelet(const Config *config, Error *err)
{
    /* With protectKernelDefaults the kubelet exits on other values. The EKS images have these. */
    if (json_bool(config->kubelet.config, "protectKernelDefaults", true)) {
        set_kernel_setting("vm/overcommit_memory", "1");
        set_kernel_setting("kernel/panic", "10");
        set_kernel_setting("kernel/panic_on_oops", "1");
    }
    set_kernel_setting("net/ipv4/ip_forward", "1");
    if (config->bootstrap_script.mount_bpf_fs)
        mount_bpf();
    return file_write_text(NODEADM_MARKER_PATH, "", 0644, err);
}
