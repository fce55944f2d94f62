#include "base/codec.h"
#include "base/log.h"
#include "catalog/eni_limits.h"
#include "catalog/gpu_types.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "node/containerd_files.h"
#include "node/environment.h"
#include "node/kubelet_files.h"
#include "nvidia/toolkit_config.h"

#define EXAMPLE_AUTHORITY "The cluster's CA, which init gets from DescribeCluster.\n"

/* Stands in for what a node would look up. */
static void complete_facts(const Config *config, Facts *facts)
{
    ClusterFacts *cluster = &facts->cluster;
    AUTO_FREE char *authority = base64_encode(EXAMPLE_AUTHORITY, strlen(EXAMPLE_AUTHORITY));
    text_default(&facts->instance_type, "g4dn.xlarge");
    facts_fill_examples(facts);
    eni_limits_fill(facts);
    const GpuType *type = gpu_type_find(facts->instance_type);
    if (facts->gpu_count == 0)
        facts->gpu_count = type ? type->count : gpu_type_looks_nvidia(facts->instance_type);
    facts->has_soci |= config->fast_image_pull;

    cluster_facts_from_config(cluster, &config->cluster);
    text_default(&cluster->endpoint, "https://cluster.eks.example");
    text_default(&cluster->certificate_authority, authority);
    text_default(&cluster->cidr,
                 config->bootstrap_script.ipv6 ? "fd00:ec2:1::/108" : "10.100.0.0/16");
    text_default(&cluster->id, "example-id");
    text_default(&facts->node_ip, strchr(cluster->cidr, ':') ? "2001:db8::10" : "192.0.2.10");
    if (config->instance_id_node_name)
        text_replace(&facts->node_name, facts->instance_id);
    if (!facts->node_name)
        facts->node_name = xasprintf("ip-192-0-2-10.%s.compute.internal", facts->region);
}

static int render(Config *config, Facts *facts, const char *root, Error *err)
{
    AUTO_NODE_FILES NodeFiles files = {0};
    if (!config->cluster.name)
        config->cluster.name = "example";
    complete_facts(config, facts);
    environment_render(config, &files);
    /* As with the toolkit that an EKS AMI has. */
    bool restricts = config->gpu.chooses_runtime && facts->gpu_count > 0;
    config->gpu.nvidia_default_runtime |= restricts;
    if (containerd_render(config, facts, NULL, &files, err) < 0)
        return error_code(err);
    kubelet_render(config, facts, (ScriptConfig){0}, &files);
    if (node_files_write(&files, root, err) < 0 ||
        (restricts && toolkit_config_restrict(root, err) < 0))
        return error_fix(err, "give --root a folder that you may write to");
    for (size_t i = 0; i < files.count; i++) {
        if (files.items[i].content)
            puts(files.items[i].path);
    }
    if (restricts)
        puts(TOOLKIT_CONFIG_PATH "\n" TOOLKIT_ORIGINAL_PATH);
    return 0;
}

int command_render(int argc, char **argv)
{
    const char *root = NULL;
    FactsOptions given = {0};
    const Option options[] = {
        {"root", "DIR", "The folder to write under", .value = &root},
        FACTS_OPTIONS(given),
    };
    const Usage usage = {
        "gpuboot render --root DIR [options] FILE",
        "Writes under DIR the files that init would write, and lists them. FILE may be -.",
        "gpuboot render --root node --instance-type g4dn.xlarge user-data.yaml",
        .options = options,
        .option_count = ARRAY_SIZE(options),
        .min_operands = 1,
        .max_operands = 1,
    };
    AUTO_LIST StringList operands = {0};
    arguments_parse(&usage, argc, argv, &operands);
    if (text_is_empty(root))
        return arguments_mistake(&usage, "--root is required");

    AUTO_FACTS Facts facts = {0};
    AUTO_CONFIG Config config = {0};
    AUTO_DIAGNOSTICS Diagnostics diagnostics = {0};
    bool valid =
        input_load(operands.items[0], &given, (LoadOptions){0}, &facts, &config, &diagnostics);
    diagnostics_print(&diagnostics, stderr);
    if (!valid)
        return EXIT_USAGE;
    Error err = {0};
    if (render(&config, &facts, root, &err) == 0)
        return EXIT_SUCCESS;
    log_error(&err);
    return EXIT_FAILURE;
}
