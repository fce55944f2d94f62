#include "generate/convert.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "format/yaml.h"

int command_convert(int argc, char **argv)
{
    FactsOptions given = {0};
    const Option options[] = {FACTS_OPTIONS(given)};
    const Usage usage = {
        "gpuboot convert [options] FILE",
        "Rewrites any supported userData as one GpuNode, and warns of what it leaves behind.\n"
        "FILE may be -.",
        "gpuboot convert user-data.mime >gpunode.yaml",
        .options = options,
        .option_count = ARRAY_SIZE(options),
        .min_operands = 1,
        .max_operands = 1,
    };
    AUTO_LIST StringList operands = {0};
    arguments_parse(&usage, argc, argv, &operands);

    AUTO_FACTS Facts facts = {0};
    AUTO_CONFIG Config config = {0};
    AUTO_DIAGNOSTICS Diagnostics diagnostics = {0};
    bool valid = input_load(operands.items[0], &given,
                            (LoadOptions){.keep_imds_labels = true, .lists_left_behind = true},
                            &facts, &config, &diagnostics);
    if (valid) {
        AUTO_JSON cJSON *document = convert_to_gpu_node(&config, &diagnostics);
        AUTO_FREE char *text = yaml_format(document);
        fputs(text, stdout);
    }
    diagnostics_print(&diagnostics, stderr);
    return valid ? EXIT_SUCCESS : EXIT_USAGE;
}
