#include <archive.h>
#include <archive_entry.h>
#include <sched.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "base/log.h"
#include "base/spelling.h"
#include "base/version.h"
#include "nvidia/artifact.h"
#include "nvidia/cuda_toolkit.h"
#include "state/files.h"

#define DEFAULT_FOLDER "https://developer.download.nvidia.com/compute/cuda/redist"
#define MANIFEST_PATH ARTIFACT_DIRECTORY "/cuda-manifest.json"
#define ARCHIVE_PATH ARTIFACT_DIRECTORY "/cuda-component"
#define STAGING_PATH "/usr/local/.gpuboot-cuda"
#define HIGHEST_PATCH 5
/* The driver's parts, and gigabytes of desktop tools. */
#define LEFT_OUT                                                                                   \
    "nvidia_driver nvidia_fs fabricmanager libnvidia_nscq libnvsdm imex nvlsm driver_assistant "   \
    "cuda_compat cuda_documentation cuda_demo_suite cuda_nsight cuda_nvvp nsight_compute "         \
    "nsight_systems nsight_vse visual_studio_integration collectx_bringup mft mft_autocomplete "   \
    "mft_oem"

/* Gives the folder that the manifest's paths start from. */
static int fetch_manifest(const GpuJob *job, char **ret_folder, Error *err)
{
    const InstallConfig *config = &job->config->cuda;
    if (config->url && text_ends_with(config->url, ".json")) {
        *ret_folder = xstrndup(config->url, (size_t)(strrchr(config->url, '/') - config->url));
        return artifact_fetch(job, config->url, config->sha256, MANIFEST_PATH, err);
    }
    *ret_folder = xstrdup(config->url ? config->url : DEFAULT_FOLDER);
    const char *lowest = config->version + strcspn(config->version, "0123456789");
    for (int patch = HIGHEST_PATCH; patch >= 0; patch--) {
        AUTO_FREE char *release =
            xasprintf("%ld.%ld.%d", version_part(lowest, 0), version_part(lowest, 1), patch);
        AUTO_FREE char *url = xasprintf("%s/redistrib_%s.json", *ret_folder, release);
        int r = version_satisfies(release, config->version)
                    ? artifact_fetch(job, url, config->sha256, MANIFEST_PATH, err)
                    : -ENOENT;
        if (r != -ENOENT)
            return r;
    }
    (void)error_set(err, -ENOENT, "there is no CUDA version %s among the archives",
                    config->version);
    return error_fix(err, "change gpu.cuda.version, or name a manifest with gpu.cuda.url");
}

/* Each archive has one folder at its top. */
static const char *below_top(const char *path)
{
    const char *slash = path ? strchr(path, '/') : NULL;
    return slash && slash[1] ? slash + 1 : NULL;
}

static int unpack_entries(struct archive *reader)
{
    const int flags = ARCHIVE_EXTRACT_TIME | ARCHIVE_EXTRACT_SECURE_SYMLINKS |
                      ARCHIVE_EXTRACT_SECURE_NODOTDOT | ARCHIVE_EXTRACT_SECURE_NOABSOLUTEPATHS;
    struct archive_entry *entry = NULL;
    int r;
    while ((r = archive_read_next_header(reader, &entry)) == ARCHIVE_OK) {
        AUTO_FREE char *path = xstrdup(below_top(archive_entry_pathname(entry)));
        AUTO_FREE char *link = xstrdup(below_top(archive_entry_hardlink(entry)));
        if (!path)
            continue;
        archive_entry_set_pathname(entry, path);
        if (link)
            archive_entry_set_hardlink(entry, link);
        if ((r = archive_read_extract(reader, entry, flags)) != ARCHIVE_OK)
            break;
    }
    return r;
}

static int unpack(const char *name, Error *err)
{
    struct archive *reader = archive_read_new();
    archive_read_support_filter_xz(reader);
    archive_read_support_filter_gzip(reader);
    archive_read_support_format_tar(reader);
    int r = archive_read_open_filename(reader, ARCHIVE_PATH, 1 << 20);
    if (r == ARCHIVE_OK)
        r = unpack_entries(reader);
    if (r != ARCHIVE_EOF) {
        const char *cause = archive_error_string(reader);
        (void)error_set(err, -EIO, "unpack %s: %s", name, cause ? cause : "it is damaged");
        (void)error_fix(err, "check the mirror, and that the root volume has room");
    }
    archive_read_free(reader);
    (void)unlink(ARCHIVE_PATH);
    return r == ARCHIVE_EOF ? 0 : error_code(err);
}

static int unpack_components(const GpuJob *job, const cJSON *manifest, const char *folder,
                             Error *err)
{
    struct utsname machine;
    uname(&machine);
    const char *platform = text_equal(machine.machine, "aarch64") ? "linux-sbsa" : "linux-x86_64";
    /* libarchive writes below the working folder, and changes the umask as it goes. */
    if (unshare(CLONE_FS) < 0 || chdir(STAGING_PATH) < 0)
        return error_errno(err, -errno, "enter " STAGING_PATH);

    const cJSON *component = NULL;
    cJSON_ArrayForEach (component, manifest) {
        const cJSON *file = json_member(component, platform);
        const char *path = json_string(file, "relative_path");
        const char *sha256 = json_string(file, "sha256");
        if (!path || spelling_is_listed(LEFT_OUT, component->string))
            continue;
        AUTO_FREE char *url = xasprintf("%s/%s", folder, path);
        log_info("installing %s", path_name(path));
        if (artifact_fetch(job, url, sha256 ? sha256 : "(none)", ARCHIVE_PATH, err) < 0 ||
            unpack(path_name(path), err) < 0)
            return error_code(err);
    }
    return chdir("/") < 0 ? error_errno(err, -errno, "leave " STAGING_PATH) : 0;
}

int cuda_archives_install(const GpuJob *job, Error *err)
{
    AUTO_FREE char *folder = NULL;
    AUTO_JSON cJSON *manifest = NULL;
    if (fetch_manifest(job, &folder, err) < 0)
        return error_code(err);
    int r = json_read_file(MANIFEST_PATH, &manifest, err);
    (void)unlink(MANIFEST_PATH);
    if (r < 0 || !cJSON_IsObject(manifest)) {
        (void)error_set(err, -EBADMSG, "the CUDA manifest is not a JSON object");
        return error_fix(err, "name a redistrib_X.Y.Z.json with gpu.cuda.url");
    }
    const char *label = json_string(manifest, "release_label");
    const char *release = label ? label : strpbrk(job->config->cuda.version, "0123456789");
    AUTO_FREE char *target =
        xasprintf(CUDA_DIRECTORY "-%ld.%ld", version_part(release, 0), version_part(release, 1));
    if (file_remove_tree(STAGING_PATH, err) < 0 || file_make_directory(STAGING_PATH, err) < 0 ||
        unpack_components(job, manifest, folder, err) < 0 ||
        (!file_exists(STAGING_PATH "/lib64") && file_link(STAGING_PATH "/lib64", "lib", err) < 0))
        return error_code(err);
    sync();
    if (file_remove_tree(target, err) < 0 || file_commit(STAGING_PATH, target, err) < 0)
        return error_code(err);
    return file_link(CUDA_DIRECTORY, target, err);
}
