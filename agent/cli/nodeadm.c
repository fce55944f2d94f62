/* gpuboot, called as nodeadm. */
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "boot/boot.h"
#include "boot/sources.h"
#include "cli/arguments.h"
#include "cli/commands.h"
#include "state/plan.h"
#include "types/paths.h"

#define SOURCE_OPTION(list)                                                                        \
    {                                                                                              \
        "config-source", "SOURCE", "imds://user-data or file://PATH; repeatable", 'c',             \
            .values = &(list)                                                                      \
    }

static int write_cache(const char *path, Error *err)
{
    AUTO_CONFIG Config config = {0};
    AUTO_FACTS Facts facts = {0};
    if (plan_read(&config, &facts, err) < 0)
        return error_code(err);
    AUTO_JSON cJSON *cache = cJSON_Duplicate(config.document, true);
    cJSON *instance = json_ensure_object(cache, "status.instance");
    json_set_string(instance, "id", facts.instance_id);
    json_set_string(instance, "region", facts.region);
    json_set_string(instance, "type", facts.instance_type);
    json_set_string(instance, "availabilityZone", facts.zone);
    json_set_string(instance, "privateDnsName", facts.node_name);
    return json_write_file(path, cache, 0600, err);
}

static bool all_are(const StringList *words, const char *one, const char *other)
{
    for (size_t i = 0; i < words->count; i++) {
        if (!text_equal(words->items[i], one) && !text_equal(words->items[i], other))
            return false;
    }
    return true;
}

static void choose_steps(const StringList *skipped, const StringList *daemons, BootOptions *boot)
{
    boot->files_only = list_contains(skipped, "run");
    boot->omitted_steps = STEPS_AFTER_JOIN;
    if (boot->files_only)
        boot->omitted_steps |= GPU_STEPS | STEP_BIT(STEP_DISKS) | STEP_BIT(STEP_SERVE);
    if (daemons->count > 0 && !list_contains(daemons, "containerd"))
        boot->omitted_steps |= STEP_BIT(STEP_CONTAINERD);
    if (daemons->count > 0 && !list_contains(daemons, "kubelet"))
        boot->omitted_steps |= STEP_BIT(STEP_KUBELET);
}

static int run_init(int argc, char **argv)
{
    AUTO_LIST StringList sources = {0};
    AUTO_LIST StringList skipped = {0};
    AUTO_LIST StringList daemons = {0};
    BootOptions boot = {0};
    bool verbose = false;
    const Option options[] = {
        SOURCE_OPTION(sources),
        {"skip", "PHASE", "config or run; skipping run only writes files", 's', .values = &skipped},
        {"daemon", "NAME", "Set up only containerd or kubelet", 'd', .values = &daemons},
        {"config-cache", "PATH", "Where to keep the merged config", .value = &boot.cache_path},
        {"development", NULL, "Accepted, and changes nothing", .flag = &verbose},
    };
    const Usage usage = {
        "nodeadm init [options]",
        "This is gpuboot. It returns once the kubelet has started.",
        "nodeadm init -c file:///etc/node.yaml",
        .options = options,
        .option_count = ARRAY_SIZE(options),
    };
    arguments_parse(&usage, argc, argv, NULL);
    AUTO_FREE char *phase_list = list_join(&skipped, ",");
    AUTO_FREE char *daemon_list = list_join(&daemons, ",");
    list_clear(&skipped);
    list_clear(&daemons);
    list_split(&skipped, phase_list, ",");
    list_split(&daemons, daemon_list, ",");
    if (!all_are(&skipped, "config", "run") || !all_are(&daemons, "containerd", "kubelet"))
        return arguments_mistake(&usage, "--skip takes config or run, and --daemon takes "
                                         "containerd or kubelet");

    if (sources.count > 0)
        list_add(&sources, GPUBOOT_CONFIG_DIRECTORY);
    boot.sources = sources;
    choose_steps(&skipped, &daemons, &boot);
    int status = boot_run(&boot);
    Error err = {0};
    if (status != EXIT_SUCCESS || !boot.cache_path || write_cache(boot.cache_path, &err) >= 0)
        return status;
    log_error(&err);
    return EXIT_FAILURE;
}

static int run_config_check(int argc, char **argv)
{
    AUTO_LIST StringList sources = {0};
    bool verbose = false;
    const Option options[] = {
        SOURCE_OPTION(sources),
        {"development", NULL, "Accepted, and changes nothing", 'd', .flag = &verbose},
    };
    const Usage usage = {
        "nodeadm config check [options]",
        "This is gpuboot. It merges and validates the sources.",
        "nodeadm config check -c file://node.yaml",
        .options = options,
        .option_count = ARRAY_SIZE(options),
    };
    arguments_parse(&usage, argc, argv, NULL);
    if (sources.count == 0)
        list_add(&sources, USER_DATA_SOURCE);

    AUTO_INPUTS ConfigInputs inputs = {0};
    Error err = {0};
    for (size_t i = 0; i < sources.count; i++) {
        if (sources_read_one(sources.items[i], clock_now_ms() + MINUTE_MS, &inputs, &err) < 0) {
            log_error(&err);
            return err.code == -EINVAL ? EXIT_USAGE : EXIT_FAILURE;
        }
    }
    AUTO_CONFIG Config config = {0};
    AUTO_DIAGNOSTICS Diagnostics diagnostics = {0};
    bool valid = config_load(&inputs, &(LoadOptions){0}, &config, &diagnostics);
    diagnostics_print(&diagnostics, stderr);
    if (valid)
        log_info("the configuration is valid");
    return valid ? EXIT_SUCCESS : EXIT_USAGE;
}

int command_nodeadm(int argc, char **argv)
{
    int first = 1;
    while (first < argc &&
           (text_equal(argv[first], "-d") || text_equal(argv[first], "--development")))
        first++;
    const char *command = first < argc ? argv[first] : "";
    if (text_equal(command, "init"))
        return run_init(argc - first, argv + first);
    if (text_equal(command, "config") && first + 1 < argc && text_equal(argv[first + 1], "check"))
        return run_config_check(argc - first - 1, argv + first + 1);

    bool asked = text_equal(command, "-h") || text_equal(command, "--help");
    fputs("This is gpuboot. Called as nodeadm, it takes 'init' and 'config check'.\n",
          asked ? stdout : stderr);
    return asked ? EXIT_SUCCESS : EXIT_USAGE;
}
