#include "catalog/eni_limits.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "config/describe.h"
#include "node/kubelet_settings.h"

static void print_json(const Config *config, const Diagnostics *diagnostics, bool valid)
{
    AUTO_JSON cJSON *result = cJSON_CreateObject();
    cJSON *document = cJSON_Duplicate(config->document, true);
    cJSON *spec = json_member(document, "spec");
    (void)json_ensure_object(spec, "kubelet.labels");
    if (!json_at(spec, "kubelet.taints"))
        cJSON_AddArrayToObject(json_member(spec, "kubelet"), "taints");
    if (!json_member(spec, "images"))
        cJSON_AddArrayToObject(spec, "images");

    cJSON_AddBoolToObject(result, "valid", valid);
    json_set(result, "config", document);
    json_set(result, "origins", cJSON_Duplicate(config->origins, true));
    json_set(result, "diagnostics", diagnostics_to_json(diagnostics));
    AUTO_FREE char *text = json_format(result);
    fputs(text, stdout);
}

int command_check(int argc, char **argv)
{
    bool json = false;
    FactsOptions given = {0};
    const Option options[] = {
        {"json", NULL, "Print one JSON object, also for invalid input", .flag = &json},
        FACTS_OPTIONS(given),
    };
    const Usage usage = {
        "gpuboot check [options] FILE",
        "Validates userData, or the EC2NodeClass or launch template that holds one, and prints\n"
        "each value in force with where it came from. FILE may be -.",
        "gpuboot check --instance-type g4dn.xlarge user-data.yaml",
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
                            (LoadOptions){.before_launch = true, .keep_imds_labels = true}, &facts,
                            &config, &diagnostics);
    facts_fill_examples(&facts);
    eni_limits_fill(&facts);
    if (facts.instance_type)
        kubelet_fill_defaults(&config, &facts);
    if (json) {
        print_json(&config, &diagnostics, valid);
    } else {
        diagnostics_print(&diagnostics, stderr);
        if (valid)
            config_describe(&config, stdout);
    }
    return valid ? EXIT_SUCCESS : EXIT_USAGE;
}
