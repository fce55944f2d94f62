/* The commands that call NVIDIA's libraries. gpuboot runs each in a child with a deadline. */
#include "cli/gpu_children.h"

#include "base/log.h"
#include "cli/arguments.h"
#include "cli/commands.h"
#include "gpu/load.h"
#include "gpu/mig_layout.h"
#include "gpu/pairs.h"
#include "gpu/probe.h"
#include "gpu/smoke.h"
#include "gpu/watch.h"

int gpu_child_answer(cJSON *result, int r, const Error *err)
{
    AUTO_JSON cJSON *json = result;
    if (r < 0) {
        json_set(json, "error", json_from_error(err));
        cJSON_AddNumberToObject(json, "code", err->code);
    }
    AUTO_FREE char *text = json_format(json);
    fputs(text, stdout);
    return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

int command_gpu_list(int argc, char **argv)
{
    arguments_parse(&(Usage){"gpuboot gpu-list", .summary = "Lists the GPUs that NVML has."}, argc,
                    argv, NULL);
    cJSON *result = cJSON_CreateObject();
    Error err = {0};
    return gpu_child_answer(result, probe_list(result, &err), &err);
}

int command_gpu_pairs(int argc, char **argv)
{
    const Usage usage = {"gpuboot gpu-pairs PCI-ADDRESS...", "Reads how the GPUs are joined.",
                         .min_operands = 1, .max_operands = SIZE_MAX};
    AUTO_LIST StringList addresses = {0};
    arguments_parse(&usage, argc, argv, &addresses);
    cJSON *result = cJSON_CreateObject();
    Error err = {0};
    return gpu_child_answer(result, pairs_read(&addresses, result, &err), &err);
}

int command_gpu_load(int argc, char **argv)
{
    bool copies = false;
    const Option options[] = {
        {"copies", NULL, "Time the copies of all; else load the first", .flag = &copies}};
    const Usage usage = {
        "gpuboot gpu-load [options] UUID...", "Runs the deep checks.", .options = options,
        .option_count = ARRAY_SIZE(options),  .min_operands = 1,       .max_operands = SIZE_MAX};
    AUTO_LIST StringList uuids = {0};
    arguments_parse(&usage, argc, argv, &uuids);

    AUTO_FREE CheckResults *results = xcalloc(uuids.count, sizeof(CheckResults));
    cJSON *answer = cJSON_CreateObject();
    Error err = {0};
    int r =
        copies ? load_copies(&uuids, results, &err) : load_device(uuids.items[0], results, &err);
    for (size_t i = 0; i < uuids.count; i++) {
        json_set(answer, uuids.items[i], results_to_json(&results[i]));
        results_clear(&results[i]);
    }
    return gpu_child_answer(answer, r, &err);
}

int command_gpu_inside(int argc, char **argv)
{
    const Usage usage = {"gpuboot gpu-inside UUID",
                         "Reaches a GPU through the libraries that a container is given.",
                         .min_operands = 1, .max_operands = 1};
    AUTO_LIST StringList uuids = {0};
    arguments_parse(&usage, argc, argv, &uuids);
    Nvml nvml;
    Error err = {0};
    bool has_failed = nvml_open(&nvml, &err) < 0 || smoke_test(uuids.items[0], &err) < 0;
    if (has_failed)
        fprintf(stderr, "%s\n", err.message);
    /* The join waits for this, and an orderly end of NVIDIA's libraries takes time. */
    _exit(has_failed);
}

int command_gpu_partition(int argc, char **argv)
{
    AUTO_LIST StringList profiles = {0};
    bool fill = false, off = false;
    const Option options[] = {
        {"profile", "NAME", "One instance on each GPU; repeatable", .values = &profiles},
        {"fill", NULL, "Repeat the one profile until the GPU is full", .flag = &fill},
        {"off", NULL, "Remove every instance, and turn MIG off", .flag = &off},
    };
    const Usage usage = {
        "gpuboot gpu-partition [options] PCI-ADDRESS...",
        "Lays out MIG.",
        "gpuboot gpu-partition --fill --profile 1g.5gb 0000:10:1c.0",
        .options = options,
        .option_count = ARRAY_SIZE(options),
        .min_operands = 1,
        .max_operands = SIZE_MAX,
    };
    AUTO_LIST StringList addresses = {0};
    arguments_parse(&usage, argc, argv, &addresses);
    if (off == (profiles.count > 0))
        return arguments_mistake(&usage, "give either --profile or --off");

    Error err = {0};
    int r = mig_lay_out(&addresses, &(MigConfig){profiles, .fill = fill}, &err);
    return gpu_child_answer(cJSON_CreateObject(), r, &err);
}

int command_gpu_watch(int argc, char **argv)
{
    const char *ignored = "";
    const Option options[] = {
        {"ignore-xid", "N,...", "XIDs that count for nothing", .value = &ignored}};
    const Usage usage = {
        "gpuboot gpu-watch [options]", "Prints each fault of the GPUs that init has checked.",
        "gpuboot gpu-watch", .options = options, .option_count = ARRAY_SIZE(options)};
    arguments_parse(&usage, argc, argv, NULL);

    AUTO_INVENTORY GpuInventory inventory = {0};
    Error err = {0};
    HealthConfig health = {0};
    list_split(&health.ignored_xids, ignored, ",");
    if (gpu_inventory_read(&inventory, &err) == 0)
        (void)watch_gpus(&inventory, &health, stdout, &err);
    list_clear(&health.ignored_xids);
    log_error(&err);
    return EXIT_FAILURE;
}
