#include "catalog/eni_limits.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "config/describe.h"
#include "node/kubelet_settings.h"

typedef struct Run {
    FactsOptions given;
    bool json;
    bool strict;
    bool has_several; /* files, or classes and templates in its one file */
    Facts facts;
    Diagnostics of_options;
} Run;

/* One userData: a file, or one class or template in it. */
typedef struct Subject {
    const char *path;
    size_t index;
    char *name;
} Subject;

static void print_json(const Run *run, const Subject *subject, const Config *config,
                       const Diagnostics *diagnostics)
{
    AUTO_JSON cJSON *result = cJSON_CreateObject();
    cJSON *document = cJSON_Duplicate(config->document, true);
    cJSON *spec = json_member(document, "spec");
    (void)json_ensure_object(spec, "kubelet.labels");
    if (!json_at(spec, "kubelet.taints"))
        cJSON_AddArrayToObject(json_member(spec, "kubelet"), "taints");
    if (!json_member(spec, "images"))
        cJSON_AddArrayToObject(spec, "images");

    if (run->has_several) {
        json_set_string(result, "file", subject->path);
        json_set_string(result, "name", subject->name);
    }
    cJSON_AddBoolToObject(result, "valid", !diagnostics_first_error(diagnostics));
    json_set(result, "config", document);
    json_set(result, "origins", cJSON_Duplicate(config->origins, true));
    json_set(result, "diagnostics", diagnostics_to_json(diagnostics));
    AUTO_FREE char *text = json_format(result);
    fputs(text, stdout);
}

static void print_values(const Run *run, const Subject *subject, const Config *config)
{
    if (run->has_several) {
        AUTO_FREE char *heading =
            text_one_line(xasprintf("%s%s%s", subject->path, subject->name ? ": " : "",
                                    subject->name ? subject->name : ""));
        printf("==> %s <==\n", heading);
    }
    config_describe(config, stdout);
}

static void add_all(Diagnostics *to, const Diagnostics *from)
{
    for (size_t i = 0; i < from->count; i++)
        diagnostics_add_copy(to, &from->items[i]);
}

/* Adds to the diagnostics, prints the result, and gives the number of subjects in the file. */
static size_t check_subject(Run *run, Subject subject, const ConfigInputs *inputs,
                            Diagnostics *diagnostics)
{
    AUTO_FACTS Facts facts = {0};
    AUTO_JSON cJSON *given_facts = facts_to_json(&run->facts);
    facts_from_json(&facts, given_facts);
    AUTO_CONFIG Config config = {0};
    AUTO_FREE char *name = NULL;
    size_t count = 0;
    LoadOptions options = {.facts = &facts,
                           .before_launch = true,
                           .keep_imds_labels = true,
                           .envelope_index = subject.index,
                           .ret_envelope_count = &count,
                           .ret_envelope_name = &name};
    bool valid = input_judge(inputs, options, &config, diagnostics);
    subject.name = name;
    run->has_several |= count > 1;

    facts_fill_examples(&facts);
    eni_limits_fill(&facts);
    if (facts.instance_type)
        kubelet_fill_defaults(&config, &facts);
    if (run->json)
        print_json(run, &subject, &config, diagnostics);
    else if (valid)
        print_values(run, &subject, &config);
    return count;
}

static bool check_file(Run *run, const char *path)
{
    AUTO_DIAGNOSTICS Diagnostics of_reading = {0};
    AUTO_INPUTS ConfigInputs inputs = {0};
    add_all(&of_reading, &run->of_options);
    if (of_reading.count == 0)
        (void)input_read_file(path, &run->given, &inputs, &of_reading);

    /* What concerns every class of the file is said once. */
    AUTO_DIAGNOSTICS Diagnostics of_file = {.file = path};
    for (size_t index = 0, count = 1; index < count; index++) {
        AUTO_DIAGNOSTICS Diagnostics diagnostics = {0};
        add_all(&diagnostics, &of_reading);
        count = check_subject(run, (Subject){.path = path, .index = index}, &inputs, &diagnostics);
        add_all(&of_file, &diagnostics);
    }
    if (!run->json) {
        fflush(stdout);
        diagnostics_print(&of_file, stderr);
    }
    return run->strict ? of_file.count == 0 : !diagnostics_first_error(&of_file);
}

static void run_clear(Run *run)
{
    facts_clear(&run->facts);
    diagnostics_clear(&run->of_options);
}

int command_check(int argc, char **argv)
{
    AUTO(run_clear) Run run = {0};
    const Option options[] = {
        {"json", NULL, "Print one JSON object for each userData, also for invalid input",
         .flag = &run.json},
        {"strict", NULL, "Exit with 2 on a warning too", .flag = &run.strict},
        FACTS_OPTIONS(run.given),
    };
    const Usage usage = {
        "gpuboot check [options] FILE...",
        "Validates userData, or the EC2NodeClasses or launch templates that hold it, and prints\n"
        "each value in force with where it came from. FILE may be -.",
        "gpuboot check --strict --kubelet-version 1.34 node.yaml user-data.mime",
        .options = options,
        .option_count = ARRAY_SIZE(options),
        .min_operands = 1,
        .max_operands = SIZE_MAX,
    };
    AUTO_LIST StringList paths = {0};
    arguments_parse(&usage, argc, argv, &paths);

    (void)input_read_facts(&run.given, &run.facts, &run.of_options);
    run.has_several = paths.count > 1;
    bool passed = true;
    for (size_t i = 0; i < paths.count; i++)
        passed &= check_file(&run, paths.items[i]);
    return passed ? EXIT_SUCCESS : EXIT_USAGE;
}
