#include <stdio.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "cli/arguments.h"
#include "cli/commands.h"
#include "cli/gpu_children.h"
#include "diagnose/findings.h"
#include "gpu/checks.h"
#include "gpu/child.h"
#include "gpu/deep.h"
#include "offer/pod_resources.h"
#include "state/plan.h"

#define TIMEOUT_MS (10 * MINUTE_MS)
/* On EC2 that is the instance type. */
#define PRODUCT_NAME_PATH "/sys/class/dmi/id/product_name"

/* A container sees the whole bus, but only some of its GPUs. */
static int find_gpus(const cJSON *listed, const StringList *chosen, GpuHardware *ret, Error *err)
{
    AUTO_LIST StringList reachable = {0};
    gpu_discover(PCI_DEVICES_DIRECTORY, ret);
    json_strings(listed, "addresses", &reachable);
    if (chosen->count == 0 && json_int(listed, "count", 0) == (int64_t)ret->count && ret->count > 0)
        return 1;
    if (chosen->count == 0 && ret->count > reachable.count)
        log_warning("the PCI bus has %zu GPUs, and the driver gives this process %zu", ret->count,
                    reachable.count);
    gpu_hardware_clear(ret);
    const StringList *addresses = chosen->count > 0 ? chosen : &reachable;
    for (size_t i = 0; i < addresses->count; i++) {
        PciGpu *gpu = ARRAY_APPEND(ret->gpus, ret->count);
        const char *address = text_lower(addresses->items[i]);
        /* nvidia-smi gives the domain eight digits, and the kernel four. */
        if (strcspn(address, ":") == 8 && text_after(address, "0000"))
            address += 4;
        snprintf(gpu->address, sizeof(gpu->address), "%s", address);
        gpu->numa_node = -1;
    }
    if (ret->count > 0)
        return 0;
    (void)error_set(err, -ENODEV, "the driver has no GPU");
    return error_fix(err, "see the NVRM lines in dmesg");
}

static int check_idle(const GpuJob *job, Error *err)
{
    AUTO_CONFIG Config config = {0};
    AUTO_FACTS Facts facts = {0};
    Error no_node = {0};
    (void)plan_read(&config, &facts, &no_node);
    if (pod_resources_check_no_gpu_is_held(config_kubelet_flag(&config, "root-dir"), err) < 0 ||
        deep_check_idle(job->hardware, job->deadline_ms, err) < 0)
        return error_wrap(err, "the deep checks need idle GPUs");
    return 0;
}

static int examine(const HealthConfig *health, const StringList *chosen, Findings *ret, Error *err)
{
    AUTO_JSON cJSON *listed = NULL;
    AUTO_HARDWARE GpuHardware hardware = {0};
    AUTO_FREE char *type = file_read_text(PRODUCT_NAME_PATH);
    GpuJob job = {&(GpuConfig){.health = *health}, .hardware = &hardware,
                  .deadline_ms = clock_now_ms() + TIMEOUT_MS};
    if (gpu_child_run(&(StringList){(char *[]){"gpu-list"}, 1}, job.deadline_ms, &listed, err) < 0)
        return error_code(err);
    int is_whole_machine = find_gpus(listed, chosen, &hardware, err);
    if (is_whole_machine < 0 || (health->is_deep && check_idle(&job, err) < 0))
        return error_code(err);
    job.type = is_whole_machine ? gpu_type_find(type) : NULL;

    checks_run(&job, NULL, PROBE_READ_ONLY, &ret->inventory);
    if (health->is_deep) {
        deep_run(&ret->inventory, job.deadline_ms);
        AUTO_JSON cJSON *results = deep_results_to_json(&ret->inventory);
        gpu_inventory_clear(&ret->inventory);
        checks_run(&job, NULL, PROBE_READ_ONLY, &ret->inventory);
        (void)deep_results_apply(results, &ret->inventory);
    }
    checks_judge(health, &(GpuInventory){0}, &ret->inventory);
    efas_examine(0, &ret->efas);
    return 0;
}

static int report(const HealthConfig *health, const StringList *chosen, bool as_json)
{
    AUTO_FINDINGS Findings findings = {0};
    const GpuInventory *inventory = &findings.inventory;
    Error err = {0};
    int r = examine(health, chosen, &findings, &err);
    if (as_json) {
        cJSON *json = cJSON_CreateObject();
        json_set_string(json, "driverVersion", inventory->driver_version);
        json_set_string(json, "cudaVersion", inventory->cuda_version);
        findings_add_to_json(&findings, json);
        (void)gpu_child_answer(json, r, &err);
    } else if (r < 0) {
        log_error(&err);
    } else {
        if (inventory->driver_version)
            printf("Driver %s, for CUDA %s\n", inventory->driver_version, inventory->cuda_version);
        findings_print(&findings, true, stdout);
    }
    return r < 0 || gpu_inventory_first_fault(inventory) ||
                   (health->is_strict && efas_first_fault(&findings.efas))
               ? EXIT_FAILURE
               : EXIT_SUCCESS;
}

static int probe_one(const char *address, ProbeChanges changes, const HealthConfig *health)
{
    AUTO_INVENTORY GpuInventory inventory = {0};
    Error err = {0};
    int r = probe_gpu(address, changes, health, &inventory, &err);
    return gpu_child_answer(gpu_inventory_to_json(&inventory), r, &err);
}

int command_gpu_probe(int argc, char **argv)
{
    bool set_up = false, for_mps = false, after_mps = false, as_json = false, strict = false;
    const char *depth = NULL;
    AUTO_LIST StringList ignored = {0};
    const Option options[] = {
        {"depth", "DEPTH", "quick, the default; or deep, for a minute of load on idle GPUs",
         .value = &depth},
        {"strict", NULL, "Count warnings as failures", .flag = &strict},
        {"ignore-xid", "N", "An XID that counts for nothing; repeatable", .values = &ignored},
        {"json", NULL, "Print one JSON object", .flag = &as_json},
        {"set-up", NULL, "For init, with one address: turn persistence on", .flag = &set_up},
        {"for-mps", NULL, "Likewise: also leave the GPU to one process", .flag = &for_mps},
        {"after-mps", NULL, "Likewise: only open the GPU to every process again",
         .flag = &after_mps},
    };
    const Usage usage = {
        "gpuboot gpu-probe [options] [PCI-ADDRESS...]",
        "Checks the GPUs as a boot does, changes no setting, and prints what it has measured.\n"
        "Given one address and no depth, it prints that GPU's own checks as JSON.",
        "gpuboot gpu-probe --depth deep",
        .options = options,
        .option_count = ARRAY_SIZE(options),
        .max_operands = SIZE_MAX,
    };
    AUTO_LIST StringList addresses = {0};
    arguments_parse(&usage, argc, argv, &addresses);
    const HealthConfig health = {text_equal(depth, "deep"), strict, .ignored_xids = ignored};
    int64_t xid;
    for (size_t i = 0; i < ignored.count; i++) {
        if (!text_to_int(ignored.items[i], &xid))
            return arguments_mistake(&usage, "'%s' is not the number of an XID", ignored.items[i]);
    }
    if (depth && !health.is_deep && !text_equal(depth, "quick"))
        return arguments_mistake(&usage, "the depth is quick or deep, not '%s'", depth);

    Error err = {0};
    if (addresses.count != 1 || depth || strict)
        return set_up || for_mps || after_mps
                   ? arguments_mistake(&usage, "that option takes one address and no other")
                   : report(&health, &addresses, as_json);
    if (after_mps)
        return gpu_child_answer(cJSON_CreateObject(), probe_undo_mps(addresses.items[0], &err),
                                &err);
    return probe_one(addresses.items[0],
                     for_mps  ? PROBE_SET_UP_MPS
                     : set_up ? PROBE_SET_UP
                              : PROBE_READ_ONLY,
                     &health);
}
