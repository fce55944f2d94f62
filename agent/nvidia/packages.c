#include "nvidia/packages.h"

#include <pthread.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "base/log.h"
#include "base/process.h"
#include "base/version.h"
#include "base/words.h"
#include "net/url.h"

#define TOOLKIT_SITE "https://nvidia.github.io/libnvidia-container"
#define CUDA_DEB_KEY "cuda-archive-keyring.gpg"
#define CUDA_RPM_KEY "D42D0685.pub"

static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
static bool refreshed;

static const PackageManager *find_manager(void)
{
    const PackageManager *const managers[] = {&dnf_manager, &apt_manager};
    for (size_t i = 0; i < ARRAY_SIZE(managers); i++) {
        AUTO_FREE char *path = process_find(managers[i]->program);
        if (path)
            return managers[i];
    }
    return NULL;
}

int packages_open(const GpuJob *job, Packages *ret, Error *err)
{
    const PackageManager *manager = find_manager();
    if (!manager) {
        (void)error_set(err, -ENOTSUP, "this image has neither apt nor dnf");
        return error_fix(err, "bake the NVIDIA stack into it, or install from a .run file");
    }
    pthread_mutex_lock(&one_at_a_time);
    *ret = (Packages){job, .manager = manager};
    /* The machine's own repositories may be out of reach, and then a mirror has to do. */
    ret->tries_once = true;
    if (!refreshed && manager->refresh(ret, err) < 0)
        log_warning("%s", err->message);
    ret->tries_once = false;
    refreshed = true;
    return 0;
}

static void forget_candidates(Packages *packages)
{
    for (size_t i = 0; i < packages->candidate_count; i++) {
        free(packages->candidates[i].name);
        free(packages->candidates[i].release);
        free(packages->candidates[i].version);
    }
    free(TAKE(packages->candidates));
    packages->candidate_count = 0;
}

void packages_close(Packages *packages)
{
    forget_candidates(packages);
    if (TAKE(packages->manager))
        pthread_mutex_unlock(&one_at_a_time);
}

static int read_offers(Packages *packages, Error *err)
{
    AUTO_LIST StringList lines = {0};
    forget_candidates(packages);
    if (packages->manager->list(packages, &lines, err) < 0)
        return error_code(err);
    for (size_t i = 0; i < lines.count; i++) {
        AUTO_LIST StringList fields = {0};
        list_split(&fields, lines.items[i], " |");
        char *version = fields.count >= 2 ? version_find(fields.items[1]) : NULL;
        if (version)
            *ARRAY_APPEND(packages->candidates, packages->candidate_count) =
                (Candidate){xstrdup(fields.items[0]), xstrdup(fields.items[1]), version};
    }
    return 0;
}

/* "ubuntu2404", "debian12" or "amzn2023". */
static char *distribution(void)
{
    AUTO_FREE char *text = file_read_text("/etc/os-release");
    AUTO_LIST StringList words = {0};
    const char *id = "", *version = "";
    words_split(&words, text ? text : "");
    for (size_t i = 0; i < words.count; i++) {
        if (text_after(words.items[i], "ID="))
            id = text_after(words.items[i], "ID=");
        if (text_after(words.items[i], "VERSION_ID="))
            version = text_after(words.items[i], "VERSION_ID=");
    }
    if (text_equal(id, "ubuntu"))
        return xasprintf("ubuntu%ld%02ld", version_part(version, 0), version_part(version, 1));
    bool like_rhel = text_equal(id, "rocky") || text_equal(id, "almalinux");
    return xasprintf("%s%ld", like_rhel ? "rhel" : id, version_part(version, 0));
}

static char *cuda_url(const Packages *packages, const char *machine)
{
    const char *region = packages->job->facts->region;
    AUTO_FREE char *name = distribution();
    return xasprintf("https://developer.download.nvidia.%s/compute/cuda/repos/%s/%s",
                     region && text_after(region, "cn-") ? "cn" : "com", name,
                     text_equal(machine, "aarch64") && !text_after(name, "amzn") ? "sbsa"
                                                                                 : machine);
}

static char *toolkit_url(const Packages *packages, const char *machine)
{
    if (packages->manager->format == FORMAT_RPM)
        return xasprintf(TOOLKIT_SITE "/stable/rpm/%s", machine);
    return xasprintf(TOOLKIT_SITE "/stable/deb/%s",
                     text_equal(machine, "aarch64") ? "arm64" : "amd64");
}

static const struct {
    const char *name;
    char *(*nvidias_url)(const Packages *packages, const char *machine);
    const char *key_file[PACKAGE_FORMAT_COUNT];
    const char *nvidias_key_folder; /* NULL if the key lies in the repository, as in any mirror */
} repositories[] = {
    [REPOSITORY_DRIVER] = {"gpuboot-driver", cuda_url, {CUDA_DEB_KEY, CUDA_RPM_KEY}, NULL},
    [REPOSITORY_CUDA] = {"gpuboot-cuda", cuda_url, {CUDA_DEB_KEY, CUDA_RPM_KEY}, NULL},
    [REPOSITORY_TOOLKIT] = {"gpuboot-toolkit", toolkit_url, {"gpgkey", "gpgkey"}, TOOLKIT_SITE},
};

static char *repository_url(const Packages *packages, NvidiaRepository kind, const char *mirror)
{
    struct utsname machine;
    uname(&machine);
    if (!mirror)
        return repositories[kind].nvidias_url(packages, machine.machine);
    char *url = xasprintf("%s%s", *mirror == '/' ? "file://" : "", mirror);
    while (text_ends_with(url, "/"))
        url[strlen(url) - 1] = '\0';
    return url;
}

static int add_repository(Packages *packages, NvidiaRepository kind, const InstallConfig *install,
                          Error *err)
{
    AUTO_FREE char *url = repository_url(packages, kind, install->url);
    if (!install->key && text_after(url, "http://")) {
        (void)error_set(err, -EINVAL, "a signing key fetched over plain http would prove nothing");
        return error_fix(err, "name the repository's key with `key`, or use https");
    }
    const char *key_folder = install->url ? NULL : repositories[kind].nvidias_key_folder;
    AUTO_FREE char *usual_key = xasprintf("%s/%s", key_folder ? key_folder : url,
                                          repositories[kind].key_file[packages->manager->format]);
    Repository repository = {repositories[kind].name, url, install->key ? install->key : usual_key,
                             .signs_only_index = url_same_origin(TOOLKIT_SITE, url)};
    return packages->manager->add_repository(packages, &repository, err);
}

int packages_pick(Packages *packages, NvidiaRepository kind, const InstallConfig *install,
                  CandidatePicker *pick, const void *context, const Candidate **ret, Error *err)
{
    if (!install->url) {
        if (read_offers(packages, err) < 0)
            return error_code(err);
        if ((*ret = pick(packages, context)))
            return 0;
    }
    if (add_repository(packages, kind, install, err) < 0 || read_offers(packages, err) < 0)
        return error_code(err);
    *ret = pick(packages, context);
    return 0;
}

const Candidate *packages_find(const Packages *packages, const char *name, const char *version)
{
    const char *mark = strchr(name, '@');
    AUTO_FREE char *full =
        mark ? xasprintf("%.*s%ld%s", (int)(mark - name), name, version_part(version, 0), mark + 1)
             : xstrdup(name);
    const Candidate *best = NULL;
    for (const Candidate *candidate = packages->candidates;
         candidate < packages->candidates + packages->candidate_count; candidate++) {
        if (text_equal(candidate->name, full) && text_equal(candidate->version, version) &&
            (!best || strverscmp(candidate->release, best->release) > 0))
            best = candidate;
    }
    return best;
}

void packages_add_spec(const Packages *packages, const Candidate *candidate, StringList *specs)
{
    if (candidate)
        list_printf(specs, "%s%s%s", candidate->name, packages->manager->release_separator,
                    candidate->release);
}

int packages_install(Packages *packages, const StringList *specs, Error *err)
{
    AUTO_FREE char *names = list_join(specs, " ");
    log_info("installing %s", names);
    if (packages->manager->install(packages, specs, err) < 0)
        return error_wrap(err, "install %s", specs->items[0]);
    /* The package managers do not sync what their scripts build. */
    sync();
    return 0;
}

static int remove_named(Packages *packages, const char *names, Error *err)
{
    AUTO_LIST StringList prefixes = {0};
    list_split(&prefixes, names, " ");
    return packages->manager->remove(packages, &prefixes, err);
}

int packages_remove_driver(Packages *packages, Error *err)
{
    return remove_named(packages,
                        "kmod-nvidia nvidia-kmod nvidia-kernel nvidia-open nvidia-dkms "
                        "nvidia-driver nvidia-persistenced nvidia-smi nvidia-utils nvidia-compute "
                        "libnvidia-ml libnvidia-compute libcuda1",
                        err);
}

int packages_remove_fabric_manager(Packages *packages, Error *err)
{
    return remove_named(packages, "nvidia-fabric", err);
}

/* A package may only seem to be missing because its repository has not answered. */
static int install_from_system(Packages *packages, const StringList *names, Error *err)
{
    int r = packages_install(packages, names, err);
    if (r != -ENOENT)
        return r;
    return packages->manager->refresh(packages, err) < 0 ? error_code(err)
                                                         : packages_install(packages, names, err);
}

/* nvidia.ko needs drm, which a cloud kernel keeps apart. If no package has it, the load says so. */
static int ensure_extra_modules(Packages *packages, const char *release, Error *err)
{
    AUTO_FREE char *name = packages->manager->extra_modules(release);
    if (process_run_argv(ARGV("modinfo", "drm"), packages->job->deadline_ms, err) == 0)
        return 0;
    int r = install_from_system(packages, &(StringList){&name, 1}, err);
    if (r == -ENOENT)
        log_warning("no repository has %s, which the driver may need", name);
    return r == -ENOENT ? 0 : r;
}

int packages_ensure_build_tools(Packages *packages, Error *err)
{
    struct utsname machine;
    uname(&machine);
    AUTO_FREE char *build = xasprintf("/lib/modules/%s/build", machine.release);
    AUTO_FREE char *dkms = process_find("dkms");
    AUTO_LIST StringList headers = {0};
    list_adopt(&headers, packages->manager->kernel_headers(machine.release));
    if (!file_is_directory(build) && install_from_system(packages, &headers, err) < 0) {
        if (err->code != -ENOENT)
            return error_code(err);
        (void)error_set(err, -ENOENT,
                        "no repository has the kernel headers for %s, so the "
                        "driver cannot be built",
                        machine.release);
        return error_fix(err, "use an image with a current kernel, or put its headers on it");
    }
    if (ensure_extra_modules(packages, machine.release, err) < 0)
        return error_code(err);
    return dkms ? 0 : install_from_system(packages, &(StringList){(char *[]){"dkms"}, 1}, err);
}
