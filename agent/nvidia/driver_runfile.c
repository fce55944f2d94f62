#include <stdio.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "aws/s3_list.h"
#include "base/file.h"
#include "base/log.h"
#include "base/process.h"
#include "base/version.h"
#include "nvidia/artifact.h"
#include "nvidia/driver_change.h"
#include "nvidia/driver_choice.h"
#include "nvidia/driver_install.h"
#include "nvidia/modules.h"
#include "state/files.h"

#define GRID_BUCKET "ec2-linux-nvidia-drivers"
#define INSTALLER_PATH ARTIFACT_DIRECTORY "/driver.run"
/* From option_table.h of NVIDIA/nvidia-installer. */
#define FIRST_BRANCH_WITH_SKIP_LOAD 550
#define FIRST_BRANCH_WITH_MODULE_TYPE 560

/* AWS publishes no checksums for these; the signed request to its own bucket vouches for them. */
static int find_grid_url(const GpuJob *job, char **ret, Error *err)
{
    AUTO_LIST StringList keys = {0};
    AUTO_LIST StringList versions = {0};
    if (s3_list(GRID_BUCKET, "", "us-east-1", job->deadline_ms, &keys, err) < 0)
        return error_wrap(err, "list the GRID drivers");
    for (size_t i = 0; i < keys.count; i++) {
        char *version = version_find(path_name(keys.items[i]));
        if (version && text_ends_with(keys.items[i], "-grid-aws.run"))
            list_add(&versions, version);
        free(version);
    }
    const char *version = driver_pick_version(job, &versions);
    AUTO_FREE char *ending = xasprintf("-%s-grid-aws.run", version ? version : "");
    for (size_t i = 0; version && i < keys.count; i++) {
        if (text_ends_with(keys.items[i], ending)) {
            *ret = xasprintf("s3://" GRID_BUCKET "/%s", keys.items[i]);
            return 0;
        }
    }
    return driver_explain_none(job, &versions, "s3://" GRID_BUCKET, err);
}

static int find_url(const GpuJob *job, char **ret, Error *err)
{
    const InstallConfig *driver = &job->config->driver;
    struct utsname machine;
    uname(&machine);
    if (!driver->url && driver_modules_for(job, NULL) == MODULES_GRID)
        return find_grid_url(job, ret, err);
    if (!driver->sha256 || (!driver->url && (!driver->version || !strchr(driver->version, '.') ||
                                             *driver->version == '>'))) {
        (void)error_set(err, -EINVAL, "it is not clear which .run file to install");
        return error_fix(err, "set gpu.driver.sha256, and either url or a full version");
    }
    *ret = driver->url ? xstrdup(driver->url)
                       : xasprintf("https://us.download.nvidia.com/tesla/%s/NVIDIA-Linux-%s-%s.run",
                                   driver->version, machine.machine, driver->version);
    return 0;
}

/* The script at the head of the file has a line such as label="... Linux-x86_64 580.95.05". */
static int read_version(char **ret, Error *err)
{
    char head[4096] = "";
    FILE *file = fopen(INSTALLER_PATH, "re");
    if (file) {
        head[fread(head, 1, sizeof(head) - 1, file)] = '\0';
        fclose(file);
    }
    if ((*ret = version_find(strstr(head, "\nlabel=\"NVIDIA"))))
        return 0;
    (void)error_set(err, -ENOEXEC, "the file is not an installer of the NVIDIA driver");
    return error_fix(err, "name an NVIDIA-Linux-*.run file with gpu.driver.url");
}

static int run_installer(const GpuJob *job, const char *version, Error *err)
{
    bool open = driver_modules_for(job, version) != MODULES_PROPRIETARY;
    AUTO_FREE char *dkms = process_find("dkms");
    AUTO_LIST StringList argv = {0};
    list_split(&argv,
               INSTALLER_PATH " --tmpdir " ARTIFACT_DIRECTORY " --silent --no-drm --no-x-check "
                              "--no-nouveau-check --no-cc-version-check",
               " ");
    if (dkms)
        list_add(&argv, "--dkms");
    /* An older one loads its modules once as a test, if there is a GPU. */
    if (version_part(version, 0) >= FIRST_BRANCH_WITH_SKIP_LOAD)
        list_add(&argv, "--skip-module-load");
    else if (modules_configure(job, driver_modules_for(job, version), err) < 0 ||
             modules_unload_rivals(job, err) < 0)
        return error_code(err);
    if (version_part(version, 0) >= FIRST_BRANCH_WITH_MODULE_TYPE)
        list_printf(&argv, "--kernel-module-type=%s", open ? "open" : "proprietary");
    else if (open)
        list_add(&argv, "-m=kernel-open");

    log_info("installing driver %s from a .run file", version);
    if (chmod(INSTALLER_PATH, 0700) < 0)
        return error_errno(err, -errno, "make " INSTALLER_PATH " executable");
    if (process_run_argv((const char *const *)argv.items, job->deadline_ms, err) < 0)
        return error_default_fix(err, "see /var/log/nvidia-installer.log");
    sync();
    return 0;
}

static int install(const GpuJob *job, Error *err)
{
    AUTO_FREE char *url = NULL;
    AUTO_FREE char *version = NULL;
    if (find_url(job, &url, err) < 0 ||
        artifact_fetch(job, url, job->config->driver.sha256, INSTALLER_PATH, err) < 0 ||
        read_version(&version, err) < 0 || driver_check_version(job, version, err) < 0)
        return error_code(err);

    /* An image with no package manager has to bring its own compiler and headers. */
    AUTO_PACKAGES Packages packages = {0};
    AUTO_FREE char *has_driver = process_find("nvidia-smi");

    int r = packages_open(job, &packages, err);
    if ((r < 0 && r != -ENOTSUP) || (r == 0 && packages_ensure_build_tools(&packages, err) < 0) ||
        driver_begin_change(job, NULL, err) < 0)
        return error_code(err);
    /* The installer refuses to run beside a driver from packages. */
    if (r == 0 && has_driver && packages_remove_driver(&packages, err) < 0)
        return error_code(err);
    return run_installer(job, version, err);
}

int driver_install_runfile(const GpuJob *job, Error *err)
{
    int r = install(job, err);
    (void)unlink(INSTALLER_PATH);
    return r;
}
