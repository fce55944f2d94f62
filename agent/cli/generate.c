#include "base/spelling.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/pool_options.h"
#include "format/yaml.h"
#include "generate/cloud_formation.h"
#include "generate/cluster.h"
#include "generate/device_plugin.h"
#include "generate/eksctl.h"
#include "generate/group.h"
#include "generate/karpenter/edit.h"
#include "generate/karpenter/karpenter.h"
#include "generate/launch_template.h"
#include "generate/terraform.h"
#include "generate/user_data.h"

typedef struct Kind {
    const char *name;
    PoolOptionUsers user;
    char *(*make)(Recipe *recipe, const char *form);
    const char *summary;
    const char *example;
    /* The option that picks among its forms, and their names with the default first. */
    Option form_option;
    const char *forms;
} Kind;

static char *make_user_data(Recipe *recipe, const char *form)
{
    (void)form;
    return user_data_make(recipe, MERGED_BY_ANYBODY);
}

static char *make_karpenter(Recipe *recipe, const char *form)
{
    return karpenter_make(recipe, text_equal(form, "v1beta1"));
}

static char *make_launch_template(Recipe *recipe, const char *form)
{
    launch_template_settle(recipe);
    if (text_equal(form, "cloudformation")) {
        AUTO_JSON cJSON *stack = cloud_formation_make(recipe);
        return yaml_format(stack);
    }
    AUTO_JSON cJSON *request = text_equal(form, "group")       ? group_request(recipe)
                               : text_equal(form, "warm-pool") ? group_warm_pool_request(recipe)
                                                               : launch_template_request(recipe);
    return json_format(request);
}

static char *make_terraform(Recipe *recipe, const char *form)
{
    return terraform_make(recipe, text_equal(form, "module"));
}

static char *make_eksctl(Recipe *recipe, const char *form)
{
    (void)form;
    return eksctl_make(recipe);
}

static char *make_device_plugin(Recipe *recipe, const char *form)
{
    AUTO_FREE char *manifests = device_plugin_manifests(recipe);
    AUTO_FREE char *values = device_plugin_values(recipe);
    if (text_equal(form, "both"))
        return xasprintf("# For kubectl. --format config-map prints this alone.\n%s---\n"
                         "# For Helm. --format values prints this alone.\n%s",
                         manifests, values);
    return text_equal(form, "values") ? TAKE(values) : TAKE(manifests);
}

static char *make_cluster(Recipe *recipe, const char *form)
{
    (void)form;
    return cluster_manifests(recipe);
}

/* clang-format off */
static const Kind kinds[] = {
    {"userdata", FOR_USER_DATA, make_user_data,
     "MIME userData for an AMI that has gpuboot, or with --url for a stock one",
     .example = "gpuboot generate userdata node.yaml >user-data.mime"},
    {"karpenter", FOR_KARPENTER, make_karpenter,
     "Your NodePools and EC2NodeClasses with gpuboot's changes, or new ones",
     "gpuboot generate karpenter --instance-type g5.xlarge,g6.xlarge node.yaml >pool.yaml",
     {"api-version", "VERSION", .help = "v1 (the default), or v1beta1 for Karpenter 0.35 to 0.37"},
     "v1 v1beta1"},
    {"launch-template", FOR_LAUNCH_TEMPLATE, make_launch_template,
     "A launch template and its group, for the AWS CLI or as CloudFormation",
     "gpuboot generate launch-template --format cloudformation --warm-pool 2 node.yaml >stack.yaml",
     {"format", "FORMAT",
      .help = "json (the default), group or warm-pool for the CLI; cloudformation"},
     "json group warm-pool cloudformation"},
    {"terraform", FOR_TERRAFORM, make_terraform,
     "A node group for Terraform's EKS module, or an aws_launch_template",
     "gpuboot generate terraform --instance-type g6.xlarge node.yaml >gpu.tf",
     {"format", "FORMAT", .help = "module (the default) or launch-template"},
     "module launch-template"},
    {"eksctl", FOR_EKSCTL, make_eksctl, "A node group for eksctl",
     .example = "gpuboot generate eksctl --managed --region us-west-2 node.yaml >gpu.yaml"},
    {"device-plugin", FOR_DEVICE_PLUGIN, make_device_plugin,
     "The ConfigMap and Helm values of NVIDIA's plugin, for devicePlugin: external",
     "gpuboot generate device-plugin --format values node.yaml >values.yaml",
     {"format", "FORMAT", .help = "both (the default), config-map or values"},
     "both config-map values"},
    {"cluster", FOR_CLUSTER, make_cluster,
     "What an administrator applies once: the RuntimeClass and DeviceClasses",
     .example = "gpuboot generate cluster node.yaml | kubectl apply -f -"},
};
/* clang-format on */

static char *edit_karpenter(Manifests *manifests, const ConfigInputs *inputs,
                            const LoadOptions *options, const char *api_version,
                            StringList *ret_changes, Diagnostics *diagnostics)
{
    karpenter_edit(manifests, inputs, options, api_version, diagnostics);
    if (diagnostics_first_error(diagnostics))
        return NULL;
    char *text = manifests_write(manifests, ret_changes, diagnostics);
    if (ret_changes->count == 0)
        list_add(ret_changes, "Nothing is changed.");
    return text;
}

/* form is NULL unless an option gave it. */
static int generate(const Kind *kind, const char *form, const char *path,
                    const FactsOptions *facts_given, const PoolOptions *pool_given)
{
    AUTO_DIAGNOSTICS Diagnostics diagnostics = {0};
    AUTO_FACTS Facts facts = {0};
    AUTO_INPUTS ConfigInputs inputs = {0};
    AUTO_JSON cJSON *overrides = pool_options_overrides(pool_given);
    AUTO_RECIPE Recipe recipe = {0};
    AUTO_FREE char *text = NULL;
    const LoadOptions options = {.facts = &facts,
                                 .read_scripts = true,
                                 .keep_imds_labels = true,
                                 .before_launch = true,
                                 .cluster_optional = !(kind->user & FOR_NODES),
                                 .needs_cluster_name = kind->user & FOR_POOLS,
                                 .generating = true,
                                 .overrides = overrides};
    AUTO_MANIFESTS Manifests manifests = {0};
    AUTO_LIST StringList changes = {0};
    AUTO_FREE char *first_form =
        kind->forms ? xstrndup(kind->forms, strcspn(kind->forms, " ")) : NULL;
    if (input_read(path, facts_given, &facts, &inputs, &diagnostics)) {
        if (kind->user == FOR_KARPENTER && manifests_read(inputs.items, &manifests))
            text = edit_karpenter(&manifests, &inputs, &options, form, &changes, &diagnostics);
        else if (recipe_load(&inputs, &options, &recipe, &diagnostics))
            text = kind->make(&recipe, form ? form : first_form);
    }

    diagnostics_print(&diagnostics, stderr);
    if (!text || diagnostics_first_error(&diagnostics))
        return EXIT_USAGE;
    for (size_t i = 0; i < changes.count; i++)
        fprintf(stderr, "%s\n", text_one_line(changes.items[i]));
    fputs(text, stdout);
    return EXIT_SUCCESS;
}

static int run_kind(const Kind *kind, int argc, char **argv)
{
    FactsOptions facts_given = {0};
    AUTO_POOL_OPTIONS PoolOptions pool_given = {0};
    const char *form = NULL;
    const Option facts_options[] = {OTHER_FACTS_OPTIONS(facts_given)};
    AUTO_FREE Option *options = NULL;
    size_t count = 0;
    if (kind->forms) {
        *ARRAY_APPEND(options, count) = kind->form_option;
        options->value = &form;
    }
    if (kind->user == FOR_EKSCTL)
        *ARRAY_APPEND(options, count) =
            (Option){"region", "REGION", "The cluster's region", .value = &facts_given.region};
    pool_options_add(&pool_given, kind->user, &options, &count);
    for (size_t i = 0; i < ARRAY_SIZE(facts_options); i++)
        *ARRAY_APPEND(options, count) = facts_options[i];

    AUTO_FREE char *synopsis = xasprintf("gpuboot generate %s [options] FILE", kind->name);
    AUTO_FREE char *summary = xasprintf(
        "%s.\nFILE is any userData, or -.%s", kind->summary,
        kind->user == FOR_CLUSTER ? "" : " An option beats the same field in its spec.pool.");
    const Usage usage = {synopsis, summary,           kind->example,    options,
                         count,    .min_operands = 1, .max_operands = 1};
    AUTO_LIST StringList operands = {0};
    arguments_parse(&usage, argc, argv, &operands);
    if (pool_options_find_empty(&pool_given))
        return arguments_mistake(&usage, "--%s is empty", pool_options_find_empty(&pool_given));

    AUTO_FREE char *choice = form ? spelling_match(kind->forms, form) : NULL;
    if (form && !choice) {
        AUTO_FREE char *choices = spelling_alternatives(kind->forms);
        return arguments_mistake(&usage, "--%s is %s, not '%s'", kind->form_option.name, choices,
                                 form);
    }
    return generate(kind, choice, operands.items[0], &facts_given, &pool_given);
}

int command_generate(int argc, char **argv)
{
    AUTO_BUFFER Buffer summary = {0};
    AUTO_BUFFER Buffer names = {0};
    buffer_add(&summary, "Writes what launches the nodes that FILE describes. Each KIND has its "
                         "own --help.\n\nKinds:");
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        if (argc > 1 && text_equal(argv[1], kinds[i].name))
            return run_kind(&kinds[i], argc - 1, argv + 1);
        buffer_printf(&summary, "\n  %-17s%s", kinds[i].name, kinds[i].summary);
        buffer_printf(&names, "%s ", kinds[i].name);
    }
    const Usage usage = {"gpuboot generate KIND [options] FILE", summary.data,
                         .example = "gpuboot generate karpenter node.yaml >pool.yaml"};
    if (argc > 1 && (text_equal(argv[1], "--help") || text_equal(argv[1], "-h")))
        arguments_parse(&usage, 2, argv, NULL);
    AUTO_FREE char *choices = spelling_alternatives(names.data);
    return arguments_mistake(&usage, "generate first needs a KIND: %s", choices);
}
