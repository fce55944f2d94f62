/* What apt and dnf have in common, and how either is run. */
#pragma once

#include "gpu/job.h"

typedef struct Repository {
    const char *name; /* in the names of its files */
    const char *url;
    const char *key;
    bool signs_only_index; /* and not each rpm */
} Repository;

typedef struct Candidate {
    char *name;
    char *release; /* as the package manager writes it: "3:580.95.05-1.amzn2023" */
    char *version; /* "580.95.05" */
} Candidate;

typedef struct Packages Packages;

typedef enum PackageFormat {
    FORMAT_DEB,
    FORMAT_RPM,
    PACKAGE_FORMAT_COUNT,
} PackageFormat;

typedef struct PackageManager {
    const char *program;
    const char *release_separator;
    PackageFormat format;
    int (*refresh)(Packages *packages, Error *err);
    int (*add_repository)(Packages *packages, const Repository *repository, Error *err);
    /* Gives lines of a name and a release. */
    int (*list)(Packages *packages, StringList *ret, Error *err);
    int (*install)(Packages *packages, const StringList *specs, Error *err);
    /* Whatever is installed under a name that starts with one of these. */
    int (*remove)(Packages *packages, const StringList *prefixes, Error *err);
    /* Keeps the driver's packages, and those that they pull in, at this version. */
    int (*pin_driver)(const char *version, Error *err);
    char *(*kernel_headers)(const char *release);
    char *(*extra_modules)(const char *release);
} PackageManager;

extern const PackageManager apt_manager;
extern const PackageManager dnf_manager;

struct Packages {
    const GpuJob *job;
    const PackageManager *manager; /* NULL until it is open */
    Candidate *candidates;
    size_t candidate_count;
    bool tries_once; /* a repository that does not answer is not waited for */
};

/*
 * Runs the words of line, followed by more, which may be NULL. Waits while
 * another program holds the lock, and names the usual failures.
 */
int packages_run(const Packages *packages, const char *line, const StringList *more, Buffer *output,
                 Error *err);
