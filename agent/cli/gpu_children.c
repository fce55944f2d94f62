/* The commands that call NVIDIA's libraries. gpuboot runs each in a child with a deadline. */
#include "base/log.h"
#include "cli/arguments.h"
#include "cli/commands.h"
#include "gpu/mig_layout.h"
#include "gpu/probe.h"
#include "gpu/watch.h"

/* The parent reads the outcome from here, and takes any other end for a crash. */
static int answer(cJSON *result, int r, const Error *err)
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

int command_gpu_probe(int argc, char **argv)
{
    bool set_up = false, for_mps = false, after_mps = false;
    const Option options[] = {
        {"set-up", NULL, "Turn persistence on; without it nothing is changed", .flag = &set_up},
        {"for-mps", NULL, "Also leave the GPU to one process", .flag = &for_mps},
        {"after-mps", NULL, "Only open the GPU to every process again", .flag = &after_mps},
    };
    const Usage usage = {
        "gpuboot gpu-probe [options] PCI-ADDRESS",
        "Checks one GPU.",
        "gpuboot gpu-probe 0000:00:1e.0",
        .options = options,
        .option_count = ARRAY_SIZE(options),
        .min_operands = 1,
        .max_operands = 1,
    };
    AUTO_LIST StringList operands = {0};
    arguments_parse(&usage, argc, argv, &operands);

    AUTO_INVENTORY GpuInventory inventory = {0};
    Error err = {0};
    if (after_mps)
        return answer(cJSON_CreateObject(), probe_undo_mps(operands.items[0], &err), &err);
    int r = probe_gpu(operands.items[0],
                      for_mps  ? PROBE_SET_UP_MPS
                      : set_up ? PROBE_SET_UP
                               : PROBE_READ_ONLY,
                      &inventory, &err);
    return answer(gpu_inventory_to_json(&inventory), r, &err);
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
    return answer(cJSON_CreateObject(), r, &err);
}

int command_gpu_watch(int argc, char **argv)
{
    const Usage usage = {"gpuboot gpu-watch",
                         "Prints each fault of the GPUs that init has checked.",
                         .example = "gpuboot gpu-watch"};
    arguments_parse(&usage, argc, argv, NULL);

    AUTO_INVENTORY GpuInventory inventory = {0};
    Error err = {0};
    if (gpu_inventory_read(&inventory, &err) == 0)
        (void)watch_gpus(&inventory, stdout, &err);
    log_error(&err);
    return EXIT_FAILURE;
}
