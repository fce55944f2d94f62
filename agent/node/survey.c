#include "node/survey.h"

#include "base/file.h"
#include "base/process.h"
#include "base/version.h"
#include "gpu/discover.h"
#include "image/sandbox.h"
#include "net/systemd.h"
#include "node/executable.h"
#include "node/files.h"

#define OLDEST_CONTAINERD "1.7.2"
#define OLDEST_KUBELET "1.28"
#define KUBELET_SNAP_DIRECTORY "/snap/kubelet-eks/current"
#define DPKG_STATUS_LIMIT ((size_t)32 << 20)

/* What dpkg's database says of the package of this name, or NULL. */
static char *package_version(const char *name)
{
    AUTO_BUFFER Buffer status = {0};
    AUTO_FREE char *heading = xasprintf("\nPackage: %s\nStatus: install ok installed\n", name);
    Error ignored = {0};
    (void)file_read("/var/lib/dpkg/status", DPKG_STATUS_LIMIT, &status, &ignored);
    const char *entry = strstr(buffer_text(&status), heading);
    const char *version = entry ? strstr(entry, "\nVersion: ") : NULL;
    AUTO_FREE char *line = version ? xstrndup(version + 1, strcspn(version + 1, "\n")) : NULL;
    return version_find(line);
}

/* Running a large program means reading it from a cold disk, so that is the last resort. */
static char *program_version(const char *name, const char *path, int64_t deadline_ms)
{
    AUTO_FREE char *note_path = xasprintf("/etc/eks/%s-version.txt", name);
    AUTO_FREE char *note = file_read_text(note_path);
    if (!path || note)
        return path ? version_find(note) : NULL;

    char *packaged = text_after(path, "/usr/bin/") ? package_version(name) : NULL;
    return packaged ? packaged : version_of_program(path, deadline_ms);
}

/* Whether the AMI has this unit, with these words in it. */
static bool has_unit(const char *name, const char *words, bool without_systemd)
{
    AUTO_LIST StringList files = {0};
    Error err = {0};
    if (systemd_unit_files(name, &files, &err) < 0)
        return without_systemd;
    AUTO_FREE char *text = files.count > 0 ? file_read_text(files.items[0]) : NULL;
    return text && !text_after(text, WRITTEN_BY_GPUBOOT) && strstr(text, words);
}

/* The memory that is online, which is more than the kernel leaves for use. */
static int64_t memory_mib(void)
{
    AUTO_FREE char *block = file_read_text("/sys/devices/system/memory/block_size_bytes");
    AUTO_LIST StringList names = {0};
    Error ignored = {0};
    int64_t blocks = 0;
    (void)file_list_directory("/sys/devices/system/memory", &names, &ignored);
    for (size_t i = 0; i < names.count; i++)
        blocks += text_after(names.items[i], "memory") != NULL;
    if (block && blocks > 0)
        return blocks * (strtoll(block, NULL, 16) >> 20);
    return (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) >> 20;
}

void survey_machine(Facts *facts, int64_t deadline_ms)
{
    AUTO_HARDWARE GpuHardware hardware = {0};
    gpu_discover(PCI_DEVICES_DIRECTORY, &hardware);
    facts->gpu_count = (int)hardware.count;
    facts->cpu_count = (int)sysconf(_SC_NPROCESSORS_ONLN);
    facts->memory_mib = memory_mib();

    facts->gpuboot_path = executable_path();
    facts->kubelet_path = process_find("kubelet");
    facts->containerd_path = process_find("containerd");
    facts->runc_path = process_find("runc");
    facts->iptables_path = process_find("iptables");
    facts->nvidia_runtime_path = process_find("nvidia-container-runtime");
    facts->kubelet_version = program_version("kubelet", facts->kubelet_path, deadline_ms);
    facts->containerd_version = program_version("containerd", facts->containerd_path, deadline_ms);

    /* Where systemd cannot be asked yet, no unit is written over one that may be there. */
    facts->has_kubelet_unit = has_unit("kubelet.service", "NODEADM_KUBELET_ARGS", true);
    facts->has_containerd_unit = has_unit("containerd.service", "", true);
    facts->has_soci = has_unit("soci-snapshotter.service", "", false);
    facts->lacks_sandbox_archive = !file_exists(SANDBOX_ARCHIVE_PATH);
}

static int require(const char *name, const char *path, const char *version, const char *oldest,
                   Error *err)
{
    if (!path)
        (void)error_set(err, -ENOENT, "this machine image has no %s", name);
    else if (!version)
        (void)error_set(err, -ENOEXEC, "%s does not say which version it is", path);
    else if (!version_at_least(version, oldest))
        (void)error_set(err, -ENOTSUP, "%s %s is too old", name, version);
    else
        return 0;
    return error_fix(err, "use an EKS image, or one with %s %s or later", name, oldest);
}

int survey_require_containerd(const Facts *facts, Error *err)
{
    return require("containerd", facts->containerd_path, facts->containerd_version,
                   OLDEST_CONTAINERD, err);
}

/* A snap's commands are links to snap itself, in a directory that a unit's PATH may lack. */
static bool kubelet_is_snap(const char *path)
{
    if (!path)
        return file_is_directory(KUBELET_SNAP_DIRECTORY);
    AUTO_FREE char *program = realpath(path, NULL);
    return program && (text_after(program, "/snap/") || text_equal(path_name(program), "snap"));
}

int survey_require_kubelet(const Facts *facts, Error *err)
{
    if (kubelet_is_snap(facts->kubelet_path)) {
        (void)error_set(err, -ENOTSUP,
                        "this AMI's kubelet is a snap, as on Ubuntu's EKS AMI, and gpuboot cannot "
                        "run that");
        return error_fix(err, "use the EKS AMI of Amazon Linux 2023, or an Ubuntu AMI of your own "
                              "whose kubelet is not a snap");
    }
    return require("kubelet", facts->kubelet_path, facts->kubelet_version, OLDEST_KUBELET, err);
}
