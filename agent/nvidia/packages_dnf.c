#include <sys/stat.h>

#include "base/file.h"
#include "nvidia/artifact.h"
#include "nvidia/dnf_hold.h"
#include "nvidia/package_manager.h"
#include "state/files.h"

/* NVIDIA's repository hides every driver branch but the enabled stream's, unless told not to. */
#define OPTIONS                                                                                    \
    "--setopt=*.module_hotfixes=true --setopt=install_weak_deps=false "                            \
    "--setopt=*.skip_if_unavailable=true --setopt=*.timeout=15 "
#define CONF_PATH "/etc/dnf/dnf.conf"
#define CONF_SIZE_LIMIT ((size_t)1 << 20)

static int write_conf(const char *path, char *(*edit)(const char *conf), mode_t mode, Error *err)
{
    AUTO_BUFFER Buffer conf = {0};
    if (file_read(CONF_PATH, CONF_SIZE_LIMIT, &conf, err) < 0 && err->code != -ENOENT)
        return error_code(err);
    AUTO_FREE char *edited = edit(buffer_text(&conf));
    return file_write_text(path, edited, mode, err);
}

/* --disableexcludes would lift the user's excludes along with the hold. */
static int run_dnf(const Packages *packages, const char *arguments, const StringList *more,
                   Buffer *output, Error *err)
{
    AUTO_FREE char *line = xasprintf("dnf -y --config=" UNHELD_DNF_CONF_PATH " %s", arguments);
    if (write_conf(UNHELD_DNF_CONF_PATH, dnf_hold_remove, 0600, err) < 0)
        return error_code(err);
    return packages_run(packages, line, more, output, err);
}

static int refresh(Packages *packages, Error *err)
{
    return run_dnf(packages, OPTIONS "makecache --setopt=*.skip_if_unavailable=false", NULL, NULL,
                   err);
}

static int add_repository(Packages *packages, const Repository *repository, Error *err)
{
    const char *name = repository->name;
    AUTO_FREE char *key_path = xasprintf("/etc/pki/rpm-gpg/%s.key", name);
    if (artifact_fetch(packages->job, repository->key, NULL, key_path, err) < 0)
        return error_wrap(err, "fetch the repository's signing key");

    AUTO_FREE char *path = xasprintf("/etc/yum.repos.d/%s.repo", name);
    AUTO_FREE char *text = xasprintf(
        "# Written by gpuboot.\n[%s]\nname=%s\nbaseurl=%s\ngpgkey=file://%s\ngpgcheck=%d\n"
        "repo_gpgcheck=%d\nmodule_hotfixes=true\n",
        name, name, repository->url, key_path, !repository->signs_only_index,
        repository->signs_only_index);
    AUTO_FREE char *update = xasprintf(
        "makecache --refresh --repo=%s --setopt=%s.skip_if_unavailable=false", name, name);
    /* A mirror's URL can hold a password. */
    if (file_write_text(path, text, strchr(repository->url, '@') ? 0600 : 0644, err) >= 0 &&
        run_dnf(packages, update, NULL, NULL, err) == 0)
        return 0;
    (void)unlink(path);
    return error_code(err);
}

static int list(Packages *packages, StringList *ret, Error *err)
{
    AUTO_BUFFER Buffer table = {0};
    if (run_dnf(packages,
                OPTIONS
                "-q repoquery --available --queryformat=%{name}|%{evr}\\n *nvidia* cuda-toolkit-*",
                NULL, &table, err) < 0)
        return error_code(err);
    list_split(ret, buffer_text(&table), "\n");
    return 0;
}

static int install(Packages *packages, const StringList *specs, Error *err)
{
    return run_dnf(packages, OPTIONS "install --allowerasing", specs, NULL, err);
}

static int remove_packages(Packages *packages, const StringList *prefixes, Error *err)
{
    AUTO_LIST StringList patterns = {0};
    for (size_t i = 0; i < prefixes->count; i++)
        list_printf(&patterns, "%s*", prefixes->items[i]);
    return run_dnf(packages, OPTIONS "remove --noautoremove", &patterns, NULL, err);
}

/* An exclude holds whichever version is installed. */
static int pin_driver(const char *version, Error *err)
{
    struct stat status;
    (void)version;
    mode_t mode = stat(CONF_PATH, &status) == 0 ? status.st_mode & ALLPERMS : 0644;
    return write_conf(CONF_PATH, dnf_hold_add, mode, err);
}

/* Amazon Linux names the package after the kernel's series, and all of them provide this. */
static char *kernel_headers(const char *release)
{
    return xasprintf("kernel-devel-uname-r = %s", release);
}

/* The series is in the name: kernel, kernel6.12 or kernel6.18. */
static char *extra_modules(const char *release)
{
    return xasprintf("kernel*-modules-extra-%s", release);
}

const PackageManager dnf_manager = {
    .program = "dnf",
    .release_separator = "-",
    .format = FORMAT_RPM,
    .refresh = refresh,
    .add_repository = add_repository,
    .list = list,
    .install = install,
    .remove = remove_packages,
    .pin_driver = pin_driver,
    .kernel_headers = kernel_headers,
    .extra_modules = extra_modules,
};
