/* NVIDIA's packages through apt or dnf, with signatures checked. */
#pragma once

#include "gpu/node.h"

typedef struct Repository {
    const char *name; /* in the names of its files */
    const char *url;
    const char *key;
} Repository;

typedef struct Offer {
    char *name;
    char *release; /* as the package manager writes it: "3:580.95.05-1.amzn2023" */
    char *version; /* "580.95.05" */
} Offer;

typedef struct Packages Packages;

typedef struct PackageManager {
    const char *program;
    const char *release_separator;
    const char *cuda_key;
    const char *toolkit_folder;
    int (*refresh)(Packages *packages, Error *err);
    int (*add_repository)(Packages *packages, const Repository *repository, Error *err);
    /* Gives lines of a name and a release. */
    int (*list)(Packages *packages, StringList *ret, Error *err);
    int (*install)(Packages *packages, const StringList *specs, Error *err);
    /* Whatever is installed under a name that starts with one of these. */
    int (*remove)(Packages *packages, const StringList *prefixes, Error *err);
    /* Keeps the driver's packages, and those that they pull in, at this version. May be NULL. */
    int (*pin_driver)(const char *version, Error *err);
    char *(*kernel_headers)(const char *release);
    char *(*extra_modules)(const char *release);
} PackageManager;

extern const PackageManager apt_manager;
extern const PackageManager dnf_manager;

struct Packages {
    const GpuNode *node;
    const PackageManager *manager; /* NULL until it is open */
    Offer *offers;
    size_t offer_count;
    bool tries_once; /* a repository that does not answer is not waited for */
};

/* Waits for the other steps to finish with the package manager, and completes a cut-off install. */
int packages_open(const GpuNode *node, Packages *ret, Error *err);
void packages_close(Packages *packages);
#define AUTO_PACKAGES AUTO(packages_close)

typedef enum NvidiaRepository {
    REPOSITORY_CUDA,
    REPOSITORY_TOOLKIT,
} NvidiaRepository;

/* Gives the best of the offers, or NULL. */
typedef const Offer *OfferPicker(const Packages *packages, const void *context);

/*
 * Picks from the mirror in `install`. With none, from the machine's own repositories, and then
 * from NVIDIA's. ret is NULL if nothing fits.
 */
int packages_pick(Packages *packages, NvidiaRepository kind, const InstallConfig *install,
                  OfferPicker *pick, const void *context, const Offer **ret, Error *err);
/* The newest release of a package at this version. In name, "@" stands for the version's branch. */
const Offer *packages_find(const Packages *packages, const char *name, const char *version);
/* Adds the argument that installs it. Takes NULL. */
void packages_add_spec(const Packages *packages, const Offer *offer, StringList *specs);
int packages_install(Packages *packages, const StringList *specs, Error *err);
int packages_remove_driver(Packages *packages, Error *err);
int packages_remove_fabric_manager(Packages *packages, Error *err);
/* Installs what the kernel modules need to be built and loaded, unless the machine has it. */
int packages_ensure_build_tools(Packages *packages, Error *err);

/*
 * For the managers: runs the words of line, followed by more, which may be NULL. Waits while
 * another program holds the lock, and names the usual failures.
 */
int packages_run(const Packages *packages, const char *line, const StringList *more, Buffer *output,
                 Error *err);
