/* NVIDIA's packages through apt or dnf, with signatures checked. */
#pragma once

#include "nvidia/package_manager.h"

/* Waits for the other steps to finish with the package manager, and completes a cut-off install. */
int packages_open(const GpuJob *job, Packages *ret, Error *err);
void packages_close(Packages *packages);
#define AUTO_PACKAGES AUTO(packages_close)

typedef enum NvidiaRepository {
    REPOSITORY_DRIVER,
    REPOSITORY_CUDA,
    REPOSITORY_TOOLKIT,
} NvidiaRepository;

/* Gives the best of the candidates, or NULL. */
typedef const Candidate *CandidatePicker(const Packages *packages, const void *context);

/*
 * Picks from the mirror in `install`. With none, from the machine's own repositories, and then
 * from NVIDIA's. ret is NULL if nothing fits.
 */
int packages_pick(Packages *packages, NvidiaRepository kind, const InstallConfig *install,
                  CandidatePicker *pick, const void *context, const Candidate **ret, Error *err);
/* The newest release of a package at this version. In name, "@" stands for the version's branch. */
const Candidate *packages_find(const Packages *packages, const char *name, const char *version);
/* Adds the argument that installs it. Takes NULL. */
void packages_add_spec(const Packages *packages, const Candidate *candidate, StringList *specs);
int packages_install(Packages *packages, const StringList *specs, Error *err);
int packages_remove_driver(Packages *packages, Error *err);
int packages_remove_fabric_manager(Packages *packages, Error *err);
/* Installs what the kernel modules need to be built and loaded, unless the machine has it. */
int packages_ensure_build_tools(Packages *packages, Error *err);
