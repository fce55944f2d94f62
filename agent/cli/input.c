#include "cli/input.h"

#include <ctype.h>

#include "aws/partition.h"
#include "base/file.h"
#include "catalog/eni_limits.h"
#include "config/unwrap.h"

static int read_input(const char *path, Buffer *ret, Error *err)
{
    int r = 0;
    if (!text_equal(path, "-"))
        r = file_read(path, CONFIG_INPUT_LIMIT, ret, err);
    else if ((r = file_read_fd(STDIN_FILENO, CONFIG_INPUT_LIMIT, ret)) < 0)
        (void)error_errno(err, r, "read standard input");
    if (r == -EFBIG) {
        (void)error_set(err, r, "the input is larger than the limit of %zu bytes",
                        CONFIG_INPUT_LIMIT);
        return error_fix(err,
                         "name the file that holds the userData, or split a file of manifests");
    }
    return r < 0 ? error_fix(err, "name a readable file, or - for standard input") : 0;
}

static int read_facts_file(const char *path, Facts *facts, Error *err)
{
    AUTO_BUFFER Buffer text = {0};
    AUTO_YAML YamlNode documents = {0};
    int line = 0;
    if (read_input(path, &text, err) < 0)
        return error_code(err);
    if (unwrap_encodings(&text, &(size_t){0}, err) < 0)
        return error_wrap(err, "%s", path);
    if (yaml_read(buffer_text(&text), 1, &(YamlUsage){0}, &documents, &line, err) < 0)
        return error_wrap(err, "%s, line %d", path, line);
    if (documents.count != 1 || documents.items[0].kind != YAML_KIND_MAP) {
        (void)error_set(err, -EINVAL, "%s is not one mapping of facts", path);
        return error_fix(err, "write lines such as \"region: us-west-2\"");
    }
    AUTO_JSON cJSON *json = facts_yaml_to_json(documents.items);
    if (facts_check_json(json, err) < 0)
        return error_wrap(err, "%s", path);
    facts_from_json(facts, json);
    return 0;
}

static int check_version(const char *program, const char *version, Error *err)
{
    if (!version || (isdigit((unsigned char)version[*version == 'v']) &&
                     (strchr(version, '.') || text_equal(program, "containerd"))))
        return 0;
    (void)error_set(err, -EINVAL, "'%.100s' is not a version of %s", version, program);
    return error_fix(err, "write it as 1.34 or 2.1.5");
}

static int read_facts(const FactsOptions *given, Facts *facts, Error *err)
{
    if (given->file && read_facts_file(given->file, facts, err) < 0)
        return error_code(err);
    if (given->instance_type)
        text_replace(&facts->instance_type, given->instance_type);
    if (given->region)
        text_replace(&facts->region, given->region);
    if (given->kubelet_version)
        text_replace(&facts->kubelet_version, given->kubelet_version);
    if (given->containerd_version)
        text_replace(&facts->containerd_version, given->containerd_version);

    text_lower(facts->instance_type);
    if (facts->instance_type && !strchr(facts->instance_type, '.')) {
        (void)error_set(err, -EINVAL, "'%.100s' is not an instance type", facts->instance_type);
        return error_fix(err, "write its family and size, as in g4dn.xlarge");
    }
    if (facts->region && !region_is_valid(facts->region)) {
        (void)error_set(err, -EINVAL, "'%.100s' is not a region", facts->region);
        return error_fix(err, "write it as us-west-2");
    }
    if (check_version("the kubelet", facts->kubelet_version, err) < 0)
        return error_code(err);
    return check_version("containerd", facts->containerd_version, err);
}

static bool report(const Error *err, Diagnostics *diagnostics)
{
    diagnostics_add(diagnostics, SEVERITY_ERROR, err->code == -EFBIG ? "limit" : "input",
                    (Origin){0}, err->fix, "%s", err->message);
    return false;
}

bool input_read_facts(const FactsOptions *given, Facts *ret, Diagnostics *diagnostics)
{
    Error err = {0};
    return read_facts(given, ret, &err) == 0 || report(&err, diagnostics);
}

bool input_read_file(const char *path, const FactsOptions *given, ConfigInputs *ret,
                     Diagnostics *diagnostics)
{
    AUTO_BUFFER Buffer data = {0};
    Error err = {0};
    if (read_input(path, &data, &err) < 0)
        return report(&err, diagnostics);
    config_inputs_add(ret, "user-data", buffer_text(&data), data.size);
    ret->cluster_name = given->cluster;
    return true;
}

bool input_read(const char *path, const FactsOptions *given, Facts *ret_facts, ConfigInputs *ret,
                Diagnostics *diagnostics)
{
    diagnostics->file = path;
    return input_read_facts(given, ret_facts, diagnostics) &&
           input_read_file(path, given, ret, diagnostics);
}

bool input_judge(const ConfigInputs *inputs, LoadOptions options, Config *ret,
                 Diagnostics *diagnostics)
{
    const Facts *facts = options.facts;
    EniLimits limits;
    if (facts->instance_type && !facts->network_interfaces &&
        !eni_limits_find(facts->instance_type, &limits))
        diagnostics_add(diagnostics, SEVERITY_WARNING, "unknown-instance-type", (Origin){0},
                        "check its spelling; a node looks a newer type up in EC2",
                        "the instance type %.100s is not in gpuboot's tables, so maxPods is taken "
                        "as 110",
                        facts->instance_type);
    options.cluster_optional |= inputs->count == 0;
    options.read_scripts = true;
    return config_load(inputs, &options, ret, diagnostics);
}

bool input_load(const char *path, const FactsOptions *given, LoadOptions options, Facts *ret_facts,
                Config *ret, Diagnostics *diagnostics)
{
    AUTO_INPUTS ConfigInputs inputs = {0};
    (void)input_read(path, given, ret_facts, &inputs, diagnostics);
    options.facts = ret_facts;
    return input_judge(&inputs, options, ret, diagnostics);
}
