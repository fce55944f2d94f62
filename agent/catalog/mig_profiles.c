#include "catalog/mig_profiles.h"

/* Names and counts are from NVIDIA/mig-parted 0.15.0, placements from NVIDIA's MIG User Guide. */
typedef struct MigShape {
    int memory_class; /* which of the model's sizes its name has */
    const char *suffix;
    MigProfile profile;
} MigShape;

static const MigShape seven_slices[] = {
    {0, "", {1, 7, 1, 0x7f}}, {0, "+me", {1, 1, 1, 0x7f}},
    {1, "", {1, 4, 2, 0x55}}, {1, "", {2, 3, 2, 0x15}},
    {2, "", {3, 2, 4, 0x11}}, {2, "", {4, 1, 4, 0x01}},
    {3, "", {7, 1, 8, 0x01}}, {0},
};

static const MigShape four_slices[] = {
    {0, "", {1, 4, 1, 0xf}},     {0, "+me", {1, 1, 1, 0xf}},     {0, "+gfx", {1, 4, 1, 0xf}},
    {0, "-me", {1, 4, 1, 0xf}},  {0, "+me.all", {1, 1, 1, 0xf}}, {1, "", {2, 2, 2, 0x5}},
    {1, "+gfx", {2, 2, 2, 0x5}}, {1, "-me", {2, 2, 2, 0x5}},     {1, "+me.all", {2, 1, 2, 0x5}},
    {2, "", {4, 1, 4, 0x1}},     {2, "+gfx", {4, 1, 4, 0x1}},    {0},
};

static const struct {
    const MigShape *shapes;
    uint16_t pci_device;
    int gigabytes[4];
} models[] = {
    {seven_slices, 0x20b0, {5, 10, 20, 40}},    /* A100 40GB */
    {seven_slices, 0x20b2, {10, 20, 40, 80}},   /* A100 80GB */
    {seven_slices, 0x2330, {10, 20, 40, 80}},   /* H100 */
    {seven_slices, 0x2335, {18, 35, 71, 141}},  /* H200 */
    {seven_slices, 0x2901, {23, 45, 90, 180}},  /* B200 */
    {seven_slices, 0x3182, {34, 67, 135, 269}}, /* B300 */
    {seven_slices, 0x2941, {23, 47, 93, 186}},  /* GB200 */
    {four_slices, 0x2bb5, {24, 48, 96}},        /* RTX PRO 6000 */
};

void mig_catalogue_add(MigCatalogue *catalogue, const char *name, MigProfile profile)
{
    list_add(&catalogue->names, name);
    *ARRAY_APPEND(catalogue->profiles, catalogue->count) = profile;
}

const MigProfile *mig_catalogue_find(const MigCatalogue *catalogue, const char *name)
{
    for (size_t i = 0; i < catalogue->count; i++) {
        if (text_equal(catalogue->names.items[i], name))
            return &catalogue->profiles[i];
    }
    return NULL;
}

void mig_catalogue_clear(MigCatalogue *catalogue)
{
    list_clear(&catalogue->names);
    free(catalogue->profiles);
    *catalogue = (MigCatalogue){0};
}

/* Tries every start for each instance from next on, as the first free one can block a later. */
static bool place(const MigProfile *const *wanted, size_t count, MigLayout *layout, size_t next,
                  uint64_t taken)
{
    if (next == count)
        return true;
    for (int start = 0; start < 32; start++) {
        uint64_t span = ((UINT64_C(1) << wanted[next]->memory_slices) - 1) << start;
        layout->starts[next] = start;
        if ((wanted[next]->starts >> start & 1) && !(taken & span) &&
            place(wanted, count, layout, next + 1, taken | span))
            return true;
    }
    return false;
}

static bool fits(const MigCatalogue *catalogue, const MigProfile *const *wanted, size_t count,
                 MigLayout *layout)
{
    int compute_left = 0;

    for (size_t i = 0; i < catalogue->count; i++) {
        if (catalogue->profiles[i].compute_slices > compute_left)
            compute_left = catalogue->profiles[i].compute_slices;
    }
    for (size_t i = 0; i < count; i++) {
        int alike = 0;
        for (size_t j = 0; j < count; j++)
            alike += wanted[j] == wanted[i];
        compute_left -= wanted[i]->compute_slices;
        if (alike > wanted[i]->max_instances || compute_left < 0)
            return false;
    }
    return place(wanted, count, layout, 0, 0);
}

int mig_arrange(const MigCatalogue *catalogue, const MigConfig *config, MigLayout *ret, Error *err)
{
    const MigProfile *wanted[MIG_MAX_SLICES] = {0};
    size_t total = 0;

    *ret = (MigLayout){0};
    for (size_t kind = 0; kind < config->profiles.count; kind++) {
        const MigProfile *profile = mig_catalogue_find(catalogue, config->profiles.items[kind]);
        if (!profile) {
            AUTO_FREE char *names = list_join(&catalogue->names, ", ");
            (void)error_set(err, -EINVAL, "this GPU has no MIG profile %s",
                            config->profiles.items[kind]);
            return error_fix(err, "set gpu.mig.profile to one of %s", names);
        }
        for (int n = config->fill ? profile->max_instances : 1; n > 0; n--) {
            if (total++ >= MIG_MAX_SLICES)
                continue;
            wanted[total - 1] = profile;
            ret->kinds[ret->count++] = kind;
        }
    }
    if (total <= MIG_MAX_SLICES && fits(catalogue, wanted, total, ret))
        return 0;

    AUTO_FREE char *names = list_join(&config->profiles, ", ");
    (void)error_set(err, -EINVAL, "the MIG profiles %s do not fit on one GPU together", names);
    return error_fix(err, "list fewer or smaller profiles in gpu.mig.profile");
}

int mig_layout(uint16_t pci_device, const MigConfig *config, MigLayout *ret, Error *err)
{
    AUTO_CATALOGUE MigCatalogue catalogue = {0};

    *ret = (MigLayout){0};
    for (size_t i = 0; i < ARRAY_SIZE(models); i++) {
        if (models[i].pci_device != pci_device)
            continue;
        for (const MigShape *shape = models[i].shapes; shape->suffix; shape++) {
            AUTO_FREE char *name =
                xasprintf("%dg.%dgb%s", shape->profile.compute_slices,
                          models[i].gigabytes[shape->memory_class], shape->suffix);
            mig_catalogue_add(&catalogue, name, shape->profile);
        }
    }
    return catalogue.count > 0 ? mig_arrange(&catalogue, config, ret, err) : 0;
}
