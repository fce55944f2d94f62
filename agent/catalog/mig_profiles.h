/* MIG profiles by GPU model, for judging a layout with no GPU at hand. On a node, NVML decides. */
#pragma once

#include "types/config.h"

#define MIG_MAX_SLICES 8

typedef struct MigProfile {
    int compute_slices;
    int max_instances;
    int memory_slices;
    unsigned starts; /* bit n: an instance may begin at memory slice n */
} MigProfile;

typedef struct MigLayout {
    size_t count;                 /* instances on each GPU; 0 if the model's profiles are unknown */
    size_t kinds[MIG_MAX_SLICES]; /* each instance's index in MigConfig.profiles */
    int starts[MIG_MAX_SLICES];
} MigLayout;

/* What a GPU model offers. */
typedef struct MigCatalogue {
    StringList names;
    MigProfile *profiles; /* one for each name */
    size_t count;
} MigCatalogue;

void mig_catalogue_add(MigCatalogue *catalogue, const char *name, MigProfile profile);
const MigProfile *mig_catalogue_find(const MigCatalogue *catalogue, const char *name);
void mig_catalogue_clear(MigCatalogue *catalogue);
#define AUTO_CATALOGUE AUTO(mig_catalogue_clear)

/* Places the config's instances on one GPU, or fails with why they cannot fit. */
int mig_arrange(const MigCatalogue *catalogue, const MigConfig *config, MigLayout *ret, Error *err);
/* The same for a model in the table, by its PCI device ID. Any other model takes any layout. */
int mig_layout(uint16_t pci_device, const MigConfig *config, MigLayout *ret, Error *err);
