#include "serve/gpu_labels.h"

#include <ctype.h>

#include "offer/offer.h"

#define VALUE_LENGTH_LIMIT 63

static void set(cJSON *labels, const char *group, const char *name, const char *format, ...)
    PRINTF_LIKE(4, 5);
static void set(cJSON *labels, const char *group, const char *name, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);

    AUTO_BUFFER Buffer value = {0};
    for (const char *c = text; *c && value.size < VALUE_LENGTH_LIMIT; c++) {
        if (isalnum((unsigned char)*c) || (value.size > 0 && strchr("_.- +", *c)))
            buffer_add_char(&value, (char)(*c == ' ' ? '-' : *c == '+' ? '.' : *c));
    }
    while (value.size > 0 && !isalnum((unsigned char)value.data[value.size - 1]))
        value.data[--value.size] = '\0';
    AUTO_FREE char *key = xasprintf("nvidia.com/%s.%s", group, name);
    json_set_string(labels, key, buffer_text(&value));
}

static void set_versions(cJSON *labels, const GpuInventory *inventory)
{
    AUTO_LIST StringList driver = {0};
    AUTO_LIST StringList cuda = {0};
    list_split(&driver, inventory->driver_version, ".");
    list_split(&cuda, inventory->cuda_version, ".");
    const char *parts[] = {"major", "minor", "revision"};
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        const char *part = i < driver.count ? driver.items[i] : "";
        set(labels, "cuda.driver-version", parts[i], "%s", part);
        set(labels, "cuda.driver", i == 2 ? "rev" : parts[i], "%s", part);
    }
    for (size_t i = 0; i < cuda.count && i < 2; i++) {
        set(labels, "cuda.runtime-version", parts[i], "%s", cuda.items[i]);
        set(labels, "cuda.runtime", parts[i], "%s", cuda.items[i]);
    }
    set(labels, "cuda.driver-version", "full", "%s", inventory->driver_version);
    set(labels, "cuda.runtime-version", "full", "%s", inventory->cuda_version);
}

static const char *family_of(const GpuDevice *gpu)
{
    static const struct {
        int from;
        const char *name;
    } families[] = {{130, "rubin"},  {100, "blackwell"}, {90, "hopper"}, {89, "ada-lovelace"},
                    {80, "ampere"},  {75, "turing"},     {70, "volta"},  {60, "pascal"},
                    {50, "maxwell"}, {0, "kepler"}};
    size_t i = 0;
    while (gpu->compute_major * 10 + gpu->compute_minor < families[i].from)
        i++;
    return families[i].name;
}

static void set_sharing(cJSON *labels, const char *group, const SharingConfig *sharing)
{
    set(labels, group, "replicas", "%d", sharing->replicas);
    set(labels, group, "sharing-strategy", "%s", sharing_mode_name(sharing->mode));
}

static const char *product_suffix(const SharingConfig *sharing)
{
    return sharing->replicas > 1 && !sharing->rename_by_default ? "-SHARED" : "";
}

static size_t count_alike(const GpuInventory *inventory, const MigDevice *mig)
{
    size_t count = 0;
    for (const GpuDevice *gpu = inventory->gpus; gpu < inventory->gpus + inventory->count; gpu++) {
        for (size_t i = 0; i < gpu->mig_count; i++)
            count += text_equal(gpu->mig_devices[i].profile, mig->profile);
    }
    return count;
}

static void set_mig(cJSON *labels, const GpuConfig *config, const GpuInventory *inventory,
                    const GpuDevice *gpu, const MigDevice *mig)
{
    AUTO_FREE char *group = gpu_device_kind(config, mig->profile);
    SharingConfig sharing = gpu_sharing_of(config, mig->profile);
    set(labels, group, "product", "%s-MIG-%s%s", gpu->product, mig->profile,
        product_suffix(&sharing));
    set(labels, group, "count", "%zu", count_alike(inventory, mig));
    set(labels, group, "memory", "%d", mig->memory_mib);
    set(labels, group, "multiprocessors", "%d", mig->multiprocessors);
    set(labels, group, "slices.gi", "%d", mig->gpu_instance_slices);
    set(labels, group, "slices.ci", "%d", mig->compute_instance_slices);
    set(labels, group, "engines.copy", "%d", mig->copy_engines);
    set(labels, group, "engines.decoder", "%d", mig->decoders);
    set(labels, group, "engines.encoder", "%d", mig->encoders);
    set(labels, group, "engines.jpeg", "%d", mig->jpeg_engines);
    set(labels, group, "engines.ofa", "%d", mig->ofa_engines);
    set_sharing(labels, group, &sharing);
    set(labels, "mig", "strategy", "%s", config->mig.mixed ? "mixed" : "single");
}

cJSON *gpu_labels_make(const GpuConfig *config, const GpuInventory *inventory, const char *machine)
{
    cJSON *labels = cJSON_CreateObject();
    const GpuDevice *gpu = inventory->gpus;
    while (gpu < inventory->gpus + inventory->count && !gpu->product)
        gpu++;
    if (gpu == inventory->gpus + inventory->count || !inventory->driver_version)
        return labels;

    /* As GPU Feature Discovery has it, a GPU that is cut into MIG devices has 0 replicas. */
    SharingConfig sharing = gpu->mig_count > 0 ? (SharingConfig){0} : gpu_sharing_of(config, NULL);
    set_versions(labels, inventory);
    set(labels, "gpu", "product", "%s%s", gpu->product, product_suffix(&sharing));
    set(labels, "gpu", "count", "%zu", inventory->count);
    set(labels, "gpu", "memory", "%d", gpu->memory_mib);
    set(labels, "gpu", "compute.major", "%d", gpu->compute_major);
    set(labels, "gpu", "compute.minor", "%d", gpu->compute_minor);
    set(labels, "gpu", "family", "%s", family_of(gpu));
    set(labels, "gpu", "machine", "%s", machine);
    set(labels, "gpu", "mode", "%s", gpu->display ? "graphics" : "compute");
    if (gpu->clique)
        set(labels, "gpu", "clique", "%s", gpu->clique);
    set_sharing(labels, "gpu", &sharing);
    set(labels, "mig", "capable", "%s", gpu->mig_capable ? "true" : "false");
    set(labels, "vgpu", "present", "%s", gpu->vgpu ? "true" : "false");
    for (size_t i = 0; i < gpu->mig_count; i++)
        set_mig(labels, config, inventory, gpu, &gpu->mig_devices[i]);
    return labels;
}
