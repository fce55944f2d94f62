#include "base/file.h"
#include "base/log.h"
#include "base/spelling.h"
#include "nvidia/artifact.h"
#include "nvidia/package_manager.h"
#include "state/files.h"

#define APT                                                                                        \
    "apt-get -q -y -o Acquire::Retries=0 -o Acquire::http::Timeout=15 -o Acquire::Languages=none "
#define KEEP_CONFIG "-o Dpkg::Options::=--force-confold -o Dpkg::Use-Pty=0 "
#define KEY_SIZE_LIMIT ((size_t)1 << 20)
#define DRIVER_PACKAGES                                                                            \
    "nvidia-* libnvidia-* libcuda1 libcudadebugger1 libnvcuvid1 libnvoptix1 firmware-nvidia-gsp"

static int refresh(Packages *packages, Error *err)
{
    Error ignored = {0};
    if (packages_run(packages, "dpkg --configure --pending --force-confold", NULL, NULL, &ignored) <
        0)
        log_warning("an earlier install is unfinished, and is tried again: %s", ignored.message);
    return packages_run(packages, APT "update --error-on=any", NULL, NULL, err);
}

/* apt refuses to work at all if one repository is listed twice with different keys. */
static bool is_listed_elsewhere(const char *url, const char *own_path)
{
    AUTO_LIST StringList paths = {0};
    bool listed = false;
    file_find(&paths, "/etc/apt/sources.list{,.d/*.list,.d/*.sources}");
    for (size_t i = 0; i < paths.count; i++) {
        AUTO_FREE char *text = file_read_text(paths.items[i]);
        const char *at = text ? strstr(text, url) : NULL;
        const char *rest = at ? at + strlen(url) : NULL;
        listed |=
            rest && strchr(" \n", rest[*rest == '/']) && !text_equal(paths.items[i], own_path);
    }
    return listed;
}

/* apt tells an armoured key from a binary one by its file's name. */
static int place_key(Packages *packages, const Repository *repository, char **ret_path, Error *err)
{
    AUTO_FREE char *fetched = xasprintf(ARTIFACT_DIRECTORY "/%s.key", repository->name);
    AUTO_BUFFER Buffer key = {0};
    if (artifact_fetch(packages->job, repository->key, NULL, fetched, err) < 0 ||
        file_read(fetched, KEY_SIZE_LIMIT, &key, err) < 0)
        return error_wrap(err, "fetch the repository's signing key");
    (void)unlink(fetched);
    *ret_path = xasprintf("/etc/apt/keyrings/%s.%s", repository->name,
                          strstr(buffer_text(&key), "-----BEGIN PGP") ? "asc" : "gpg");
    return file_write(*ret_path, buffer_text(&key), key.size, 0644, err);
}

/* NVIDIA's repositories are flat. Any other is named with its component: URL/dists/SUITE/main. */
static char *source_line(const char *url, const char *key_path)
{
    const char *dists = strstr(url, "/dists/");
    const char *suite = dists ? dists + strlen("/dists/") : NULL;
    if (!suite || !strchr(suite, '/'))
        return xasprintf("deb [signed-by=%s] %s/ ./\n", key_path, url);
    return xasprintf("deb [signed-by=%s] %.*s %.*s %s\n", key_path, (int)(dists - url), url,
                     (int)strcspn(suite, "/"), suite, strchr(suite, '/') + 1);
}

static int add_repository(Packages *packages, const Repository *repository, Error *err)
{
    AUTO_FREE char *path = xasprintf("/etc/apt/sources.list.d/%s.list", repository->name);
    AUTO_FREE char *key_path = NULL;
    if (is_listed_elsewhere(repository->url, path))
        return 0;
    if (place_key(packages, repository, &key_path, err) < 0)
        return error_code(err);

    AUTO_FREE char *line = source_line(repository->url, key_path);
    AUTO_FREE char *update =
        xasprintf(APT "update --error-on=any -o Dir::Etc::SourceList=%s "
                      "-o Dir::Etc::SourceParts=/dev/null -o APT::Get::List-Cleanup=0",
                  path);
    /* A mirror's URL can hold a password. */
    if (file_write_text(path, line, strchr(repository->url, '@') ? 0600 : 0644, err) >= 0 &&
        packages_run(packages, update, NULL, NULL, err) == 0)
        return 0;
    (void)unlink(path);
    return error_code(err);
}

/* One of a paragraph's fields, which is not its first; or "". The caller frees it. */
static char *field_of(const char *paragraph, const char *name)
{
    AUTO_FREE char *heading = xasprintf("\n%s: ", name);
    const char *found = strstr(paragraph, heading);
    const char *value = found ? found + strlen(heading) : "";
    return xstrndup(value, strcspn(value, "\n"));
}

/* Ubuntu retires a branch by emptying nvidia-dkms-570, say, and making it need nvidia-dkms-580. */
static bool is_transitional(const char *name, const char *depends)
{
    AUTO_LIST StringList needed = {0};
    size_t stem = strcspn(name, "0123456789");
    list_split(&needed, depends, " ,|");
    for (size_t i = 0; i < needed.count && name[stem]; i++) {
        if (strncmp(needed.items[i], name, stem) != 0)
            continue;
        long branch = strtol(needed.items[i] + stem, NULL, 10);
        if (branch > 0 && branch != strtol(name + stem, NULL, 10))
            return true;
    }
    return false;
}

/* A release that is only installed has no file to fetch. */
static void list_releases(char *paragraphs, StringList *ret)
{
    for (char *end; paragraphs && (end = strstr(paragraphs, "\n\n")); paragraphs = end + 2) {
        *end = '\0';
        AUTO_FREE char *paragraph = xasprintf("\n%s", paragraphs);
        AUTO_FREE char *name = field_of(paragraph, "Package");
        AUTO_FREE char *release = field_of(paragraph, "Version");
        AUTO_FREE char *depends = field_of(paragraph, "Depends");
        if (strstr(paragraph, "\nFilename: ") && !is_transitional(name, depends))
            list_printf(ret, "%s %s", name, release);
    }
}

static int list(Packages *packages, StringList *ret, Error *err)
{
    AUTO_BUFFER Buffer all = {0};
    AUTO_LIST StringList every = {0};
    AUTO_LIST StringList names = {0};
    if (packages_run(packages, "apt-cache pkgnames", NULL, &all, err) < 0)
        return error_code(err);
    list_split(&every, buffer_text(&all), "\n");
    for (size_t i = 0; i < every.count; i++) {
        if (strstr(every.items[i], "nvidia") ||
            spelling_is_listed("libcuda1 libnvcuvid1 libnvoptix1", every.items[i]) ||
            text_after(every.items[i], "cuda-toolkit-"))
            list_add(&names, every.items[i]);
    }
    AUTO_BUFFER Buffer table = {0};
    if (names.count > 0 && packages_run(packages, "apt-cache show", &names, &table, err) < 0)
        return error_code(err);
    list_releases(table.data, ret);
    return 0;
}

/* --reinstall is for a package that a crash left half unpacked, or with its module not built. */
static int install(Packages *packages, const StringList *specs, Error *err)
{
    return packages_run(packages,
                        APT KEEP_CONFIG "install --no-install-recommends --fix-broken --reinstall "
                                        "--allow-downgrades --allow-change-held-packages",
                        specs, NULL, err);
}

static int remove_packages(Packages *packages, const StringList *prefixes, Error *err)
{
    AUTO_LIST StringList patterns = {0};
    for (size_t i = 0; i < prefixes->count; i++)
        list_printf(&patterns, "?installed?name(^%s)", prefixes->items[i]);
    return packages_run(packages, APT KEEP_CONFIG "remove --allow-change-held-packages", &patterns,
                        NULL, err);
}

/* This also keeps unattended-upgrades from replacing the libraries under a loaded module. */
static int pin_driver(const char *version, Error *err)
{
    AUTO_FREE char *text = xasprintf("# Written by gpuboot.\nPackage: " DRIVER_PACKAGES
                                     "\nPin: version %s-*\nPin-Priority: 1001\n",
                                     version);
    return file_write_text("/etc/apt/preferences.d/00-gpuboot-driver", text, 0644, err);
}

static char *kernel_headers(const char *release)
{
    return xasprintf("linux-headers-%s", release);
}

static char *extra_modules(const char *release)
{
    return xasprintf("linux-modules-extra-%s", release);
}

const PackageManager apt_manager = {
    .program = "apt-get",
    .release_separator = "=",
    .format = FORMAT_DEB,
    .refresh = refresh,
    .add_repository = add_repository,
    .list = list,
    .install = install,
    .remove = remove_packages,
    .pin_driver = pin_driver,
    .kernel_headers = kernel_headers,
    .extra_modules = extra_modules,
};
