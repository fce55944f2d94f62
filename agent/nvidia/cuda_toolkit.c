#include "nvidia/cuda_toolkit.h"

#include "base/file.h"
#include "base/process.h"
#include "base/version.h"
#include "catalog/cuda_versions.h"
#include "nvidia/modules.h"
#include "nvidia/packages.h"
#include "state/files.h"
#include "state/warnings.h"

/* The compiler has the last word, since it also shows that the toolkit runs. */
static char *installed_version(int64_t deadline_ms)
{
    AUTO_BUFFER Buffer text = {0};
    Error ignored = {0};
    Command command = {ARGV(CUDA_DIRECTORY "/bin/nvcc", "--version"), .output = &text,
                       .deadline_ms = deadline_ms};
    return process_run(&command, &ignored) < 0
               ? NULL
               : version_find(strstr(buffer_text(&text), "release"));
}

/* nvcc names a release by two parts. */
static bool fits(const char *version, const char *request)
{
    const char *number = request + strcspn(request, "0123456789");
    AUTO_FREE char *shorter = strchr(number, '.')
                                  ? xasprintf("%.*s%ld.%ld", (int)(number - request), request,
                                              version_part(number, 0), version_part(number, 1))
                                  : xstrdup(request);
    return version && version_satisfies(version, shorter);
}

static const Candidate *pick(const Packages *packages, const void *driver_version)
{
    const Candidate *best = NULL;
    for (const Candidate *candidate = packages->candidates;
         candidate < packages->candidates + packages->candidate_count; candidate++) {
        AUTO_FREE char *name =
            xasprintf("cuda-toolkit-%ld-%ld", version_part(candidate->version, 0),
                      version_part(candidate->version, 1));
        if (text_equal(candidate->name, name) &&
            version_satisfies(candidate->version, packages->job->config->cuda.version) &&
            (!driver_version ||
             cuda_oldest_branch(candidate->version) <= version_part(driver_version, 0)) &&
            (!best || version_compare(candidate->version, best->version) > 0))
            best = candidate;
    }
    return best;
}

static int install_packages(const GpuJob *job, const char *driver_version, Error *err)
{
    const InstallConfig *config = &job->config->cuda;
    AUTO_PACKAGES Packages packages = {0};
    AUTO_LIST StringList specs = {0};
    const Candidate *candidate = NULL;
    if (packages_open(job, &packages, err) < 0 ||
        packages_pick(&packages, REPOSITORY_CUDA, config, pick, driver_version, &candidate, err) <
            0)
        return error_code(err);
    if (!candidate) {
        (void)error_set(err, -ENOENT,
                        "there is no CUDA toolkit version %s for this driver in the "
                        "package repositories",
                        config->version);
        return error_fix(err, "change gpu.cuda.version, or set gpu.cuda.source: archive");
    }
    packages_add_spec(&packages, candidate, &specs);
    if (packages_install(&packages, &specs, err) < 0)
        return error_code(err);
    AUTO_FREE char *folder =
        xasprintf(CUDA_DIRECTORY "-%ld.%ld", version_part(candidate->version, 0),
                  version_part(candidate->version, 1));
    return file_link(CUDA_DIRECTORY, folder, err);
}

static int install(const GpuJob *job, const char *driver_version, Error *err)
{
    const InstallConfig *config = &job->config->cuda;
    bool from_archives =
        config->source == SOURCE_ARCHIVE ||
        (config->source == SOURCE_AUTO && config->url && text_ends_with(config->url, ".json"));
    if (file_write_text(CHANGING_CUDA_PATH, "", 0644, err) < 0 ||
        (from_archives ? cuda_archives_install(job, err)
                       : install_packages(job, driver_version, err)) < 0)
        return error_code(err);
    return file_remove(CHANGING_CUDA_PATH, err);
}

int cuda_toolkit_bring_up(const GpuJob *job, Error *err)
{
    const GpuConfig *config = job->config;
    if (!config->cuda_install && !file_exists(CUDA_DIRECTORY))
        return GPU_NOTHING_TO_DO;

    AUTO_KERNEL_DRIVER KernelDriver driver = {0};
    AUTO_FREE char *version = installed_version(job->deadline_ms);
    modules_find_on_disk(job->deadline_ms, &driver);
    if (config->cuda_install && config->cuda.source != SOURCE_NONE &&
        (!fits(version, config->cuda.version) || file_exists(CHANGING_CUDA_PATH))) {
        if (install(job, driver.version, err) < 0)
            return error_code(err);
        free(version);
        version = installed_version(job->deadline_ms);
    }
    if (config->cuda_install && !fits(version, config->cuda.version)) {
        (void)error_set(err, -ENOENT, "the CUDA toolkit in " CUDA_DIRECTORY " is %s, not %s",
                        version ? version : "missing or broken", config->cuda.version);
        return error_fix(err, "put it on the image, or leave gpu.cuda.source out");
    }
    if (version && driver.version && cuda_oldest_branch(version) > version_part(driver.version, 0))
        warning_publish("HostCudaTooNew",
                        "the host's CUDA toolkit %s is newer than driver %s "
                        "runs; set gpu.cuda.version to get a driver that does",
                        version, driver.version);
    return 0;
}
