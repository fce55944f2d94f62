#include "accept/pool.h"
#include "accept/run.h"
#include "base/duration.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/pool_options.h"
#include "generate/karpenter/manifests.h"

/* Its command adds two vectors on the GPU, and exits with 0 if the sum is right. */
#define DEFAULT_IMAGE "nvcr.io/nvidia/k8s/cuda-sample:vectoradd-cuda12.5.0"

static cJSON *make_objects(Trial *trial, ConfigInputs *inputs, const LoadOptions *options,
                           Diagnostics *diagnostics)
{
    AUTO_MANIFESTS Manifests manifests = {0};
    if (manifests_read(inputs->items, &manifests)) {
        diagnostics_add(diagnostics, SEVERITY_ERROR, "not-supported", (Origin){0},
                        "give it the GpuNode, with --role, --subnet and the like",
                        "accept makes a pool of its own, and takes none of Karpenter's objects");
        return NULL;
    }
    return recipe_load(inputs, options, trial->recipe, diagnostics) ? trial_pool_make(trial) : NULL;
}

/* The run's own settings leave a bad node in the cluster, but only until the run removes it. */
static void print_findings(const Diagnostics *diagnostics)
{
    AUTO_DIAGNOSTICS Diagnostics shown = {.file = diagnostics->file};
    for (size_t i = 0; i < diagnostics->count; i++) {
        if (!text_equal(diagnostics->items[i].code, "no-repair"))
            diagnostics_add_copy(&shown, &diagnostics->items[i]);
    }
    diagnostics_print(&shown, stderr);
}

static int run(Trial *trial, const char *path, const FactsOptions *facts_given,
               const PoolOptions *pool_given, bool asks, bool keeps)
{
    AUTO_DIAGNOSTICS Diagnostics diagnostics = {0};
    AUTO_FACTS Facts facts = {0};
    AUTO_INPUTS ConfigInputs inputs = {0};
    AUTO_JSON cJSON *overrides = pool_options_overrides(pool_given);
    trial_pool_override(trial, overrides);
    const LoadOptions options = {&facts,
                                 .read_scripts = true,
                                 .keep_imds_labels = true,
                                 .before_launch = true,
                                 .needs_cluster_name = true,
                                 .generating = true,
                                 .overrides = overrides};
    AUTO_JSON cJSON *objects = input_read(path, facts_given, &facts, &inputs, &diagnostics)
                                   ? make_objects(trial, &inputs, &options, &diagnostics)
                                   : NULL;
    print_findings(&diagnostics);
    if (!objects || diagnostics_first_error(&diagnostics))
        return EXIT_USAGE;
    return trial_run(trial, objects, asks, keeps) ? EXIT_SUCCESS : EXIT_FAILURE;
}

int command_accept(int argc, char **argv)
{
    AUTO_RECIPE Recipe recipe = {0};
    AUTO(trial_clear) Trial trial = {.image = DEFAULT_IMAGE, .recipe = &recipe};
    AUTO_POOL_OPTIONS PoolOptions pool_given = {0};
    FactsOptions facts_given = {0};
    const char *context = NULL, *timeout = "15m";
    bool yes = false, keep = false;
    const Option own_options[] = {
        {"yes", NULL, "Do not ask first", .flag = &yes},
        {"keep", NULL, "Leave the node and the pods for a look afterwards", .flag = &keep},
        {"context", "NAME", "kubectl's context (default: the current one)", .value = &context},
        {"image", "IMAGE", "One with sh, whose command tests CUDA (default: NVIDIA's vectorAdd)",
         .value = &trial.image},
        {"timeout", "TIME", "Of each wait (default: 15m)", .value = &timeout},
        OTHER_FACTS_OPTIONS(facts_given),
    };
    AUTO_FREE Option *options = NULL;
    size_t count = 0;
    for (size_t i = 0; i < ARRAY_SIZE(own_options); i++)
        *ARRAY_APPEND(options, count) = own_options[i];
    pool_options_add(&pool_given, FOR_ACCEPTANCE, &options, &count);
    const Usage usage = {
        "gpuboot accept [options] FILE",
        "Has Karpenter launch one node from FILE, checks it with pods, and removes it.\n"
        "It needs only kubectl, says what it will launch and asks first.\n"
        "Exits with 0 if every check passes.",
        "gpuboot accept --instance-type g6.xlarge node.yaml",
        options,
        count,
        .min_operands = 1,
        .max_operands = 1};
    AUTO_LIST StringList operands = {0};
    arguments_parse(&usage, argc, argv, &operands);
    const char *empty = pool_options_find_empty(&pool_given);
    if (empty)
        return arguments_mistake(&usage, "--%s is empty", empty);
    if (context && !*context)
        return arguments_mistake(&usage, "--context is empty");
    if (!duration_parse(timeout, &trial.timeout_ms) || trial.timeout_ms <= 0)
        return arguments_mistake(&usage, "--timeout is a time such as 90s or 15m, not '%s'",
                                 timeout);
    trial.context = xstrdup(context);
    return run(&trial, operands.items[0], &facts_given, &pool_given, !yes, keep);
}
