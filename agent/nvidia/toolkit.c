#include "nvidia/toolkit.h"

#include <pthread.h>

#include "base/file.h"
#include "base/process.h"
#include "base/version.h"
#include "nvidia/ami_setup.h"
#include "nvidia/packages.h"
#include "state/files.h"
#include "state/warnings.h"

#define PACKAGE "nvidia-container-toolkit"

/* From NVIDIA's security bulletins: each release, and the worst hole that it closes. */
static const struct {
    const char *fixed_in;
    const char *name;
} holes[] = {
    {"1.16.2", "CVE-2024-0132"},
    {"1.17.4", "CVE-2025-23359"},
    {"1.17.8", "CVE-2025-23266"},
    {"1.19.1", "CVE-2026-24260"},
};

/* Four steps ask, and a program of this size is slow to start from a new volume. */
static pthread_mutex_t version_lock = PTHREAD_MUTEX_INITIALIZER;
static char *known_version;

char *toolkit_version(int64_t deadline_ms)
{
    pthread_mutex_lock(&version_lock);
    if (!known_version)
        known_version = version_of_program("nvidia-ctk", deadline_ms);
    char *version = xstrdup(known_version);
    pthread_mutex_unlock(&version_lock);
    return version;
}

static void forget_version(void)
{
    pthread_mutex_lock(&version_lock);
    free(TAKE(known_version));
    pthread_mutex_unlock(&version_lock);
}

char *toolkit_settled_version(const GpuConfig *config, int64_t deadline_ms)
{
    AUTO_FREE char *version = toolkit_version(deadline_ms);
    bool fits = version && version_satisfies(version, config->toolkit.version);
    return fits && !file_exists(CHANGING_TOOLKIT_PATH) ? TAKE(version) : NULL;
}

static const Candidate *pick(const Packages *packages, const void *request)
{
    const Candidate *best = NULL;
    for (const Candidate *candidate = packages->candidates;
         candidate < packages->candidates + packages->candidate_count; candidate++) {
        if (text_equal(candidate->name, PACKAGE) &&
            version_satisfies(candidate->version, request) && !strstr(candidate->release, "rc") &&
            (!best || version_compare(candidate->version, best->version) > 0))
            best = candidate;
    }
    return best;
}

static int install(const GpuJob *job, Error *err)
{
    static const char *const parts[] = {PACKAGE, PACKAGE "-base", "libnvidia-container-tools",
                                        "libnvidia-container1"};
    const InstallConfig *config = &job->config->toolkit;
    AUTO_PACKAGES Packages packages = {0};
    const Candidate *candidate = NULL;
    if (packages_open(job, &packages, err) < 0 ||
        packages_pick(&packages, REPOSITORY_TOOLKIT, config, pick, config->version, &candidate,
                      err) < 0)
        return error_code(err);
    if (!candidate) {
        const Candidate *newest = pick(&packages, NULL);
        (void)error_set(err, -ENOENT,
                        "there is no container toolkit version %s in the package "
                        "repositories",
                        config->version ? config->version : "at all");
        return newest ? error_fix(err, "set gpu.toolkit.version to %s", newest->version)
                      : error_fix(err, "name a repository that has it with gpu.toolkit.url");
    }
    AUTO_LIST StringList specs = {0};
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
        packages_add_spec(&packages, packages_find(&packages, parts[i], candidate->version),
                          &specs);
    if (file_write_text(CHANGING_TOOLKIT_PATH, "", 0644, err) < 0 ||
        packages_install(&packages, &specs, err) < 0)
        return error_code(err);
    forget_version();
    return file_remove(CHANGING_TOOLKIT_PATH, err);
}

static void warn_of_holes(const char *version)
{
    for (size_t i = 0; i < ARRAY_SIZE(holes); i++) {
        if (version_at_least(version, holes[i].fixed_in))
            continue;
        warning_publish("ToolkitVulnerable",
                        "container toolkit %s is vulnerable to %s, among others; set "
                        "gpu.toolkit.version to \">=%s\"",
                        version, holes[i].name, holes[ARRAY_SIZE(holes) - 1].fixed_in);
        return;
    }
}

static bool is_settled(const GpuJob *job)
{
    AUTO_FREE char *version = toolkit_settled_version(job->config, job->deadline_ms);
    return version != NULL;
}

int toolkit_bring_up(const GpuJob *job, Error *err)
{
    const InstallConfig *config = &job->config->toolkit;
    /* The AMI may be about to bring one, or to lay other files over /usr. */
    if (!is_settled(job)) {
        if (ami_setup_wait(job, err) < 0)
            return error_code(err);
        forget_version();
    }
    if (!is_settled(job) && config->source != SOURCE_NONE && install(job, err) < 0)
        return error_code(err);
    AUTO_FREE char *version = toolkit_version(job->deadline_ms);
    if (!version || !version_satisfies(version, config->version)) {
        (void)error_set(err, -ENOENT, "the container toolkit is %s%s%s",
                        version ? version : "missing", version ? ", not " : "",
                        version ? config->version : "");
        return error_fix(err, "put it on the image, or leave gpu.toolkit.source out");
    }
    warn_of_holes(version);
    return 0;
}
