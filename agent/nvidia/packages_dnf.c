#include "base/file.h"
#include "nvidia/artifact.h"
#include "nvidia/package_manager.h"

/* NVIDIA's repository hides every driver branch but the enabled stream's, unless told not to. */
#define DNF                                                                                        \
    "dnf -y --setopt=*.module_hotfixes=true --setopt=install_weak_deps=false "                     \
    "--setopt=*.skip_if_unavailable=true --setopt=*.timeout=15 "

static int refresh(Packages *packages, Error *err)
{
    return packages_run(packages, DNF "makecache --setopt=*.skip_if_unavailable=false", NULL, NULL,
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
        "dnf -y makecache --refresh --repo=%s --setopt=%s.skip_if_unavailable=false", name, name);
    /* A mirror's URL can hold a password. */
    if (file_write_text(path, text, strchr(repository->url, '@') ? 0600 : 0644, err) >= 0 &&
        packages_run(packages, update, NULL, NULL, err) == 0)
        return 0;
    (void)unlink(path);
    return error_code(err);
}

static int list(Packages *packages, StringList *ret, Error *err)
{
    AUTO_BUFFER Buffer table = {0};
    if (packages_run(
            packages,
            DNF "-q repoquery --available --queryformat=%{name}|%{evr}\\n *nvidia* cuda-toolkit-*",
            NULL, &table, err) < 0)
        return error_code(err);
    list_split(ret, buffer_text(&table), "\n");
    return 0;
}

static int install(Packages *packages, const StringList *specs, Error *err)
{
    return packages_run(packages, DNF "install --allowerasing", specs, NULL, err);
}

static int remove_packages(Packages *packages, const StringList *prefixes, Error *err)
{
    AUTO_LIST StringList patterns = {0};
    for (size_t i = 0; i < prefixes->count; i++)
        list_printf(&patterns, "%s*", prefixes->items[i]);
    return packages_run(packages, DNF "remove --noautoremove", &patterns, NULL, err);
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
    .kernel_headers = kernel_headers,
    .extra_modules = extra_modules,
};
