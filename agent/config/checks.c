#include "config/checks.h"

#include "config/images.h"
#include "config/named_list.h"
#include "config/validate.h"

#define COMMAND_FIX                                                                                \
    "write a list such as [mountpoint, /fsx], or [sh, -c, 'SCRIPT'] for a shell's line"
/* Karpenter deletes a node that has not joined after 15 minutes. */
#define SLOW_CHECKS_MS (10 * 60 * 1000)

/* NULL if it is refused. */
static cJSON *read_command(Merge *merge, const YamlNode *node)
{
    const char *program =
        node->kind == YAML_KIND_LIST && node->count > 0 ? yaml_text(node->items) : NULL;
    if (!program || !*program || (*program != '/' && strpbrk(program, " /"))) {
        merge_error(merge, node, "invalid-value", COMMAND_FIX,
                    "a check's command is a list that starts with a program's name or absolute "
                    "path, and no shell reads it");
        return NULL;
    }
    AUTO_LIST StringList words = {0};
    for (const YamlNode *item = node->items; item < node->items + node->count; item++) {
        if (!merge_expect(merge, item, YAML_KIND_SCALAR, "a word of a check's command"))
            return NULL;
        list_add(&words, item->text);
    }
    return json_from_list(&words);
}

static void read_check(Merge *merge, const YamlNode *node, cJSON *ret)
{
    const YamlNode *given = yaml_member(node, "command");
    cJSON *command = given ? read_command(merge, given) : NULL;
    if (command)
        json_set(ret, "command", command);
    else if (given)
        json_set(merge->refused_fields, "checks", cJSON_CreateTrue());
    images_read_policy(merge, node, "a check", CHECK_POLICY_NAMES, ret);
}

void checks_read(Merge *merge, const Field *field, const YamlNode *node)
{
    static const NamedList kind = {"check", "name command policy timeout",
                                   "{name: NAME, command: [PROGRAM, ARGUMENT]}",
                                   "put several into one script", read_check};
    named_list_read(merge, field, node, &kind);
}

void checks_validate(Merge *merge, const Config *config)
{
    const GpuConfig *gpu = &config->gpu;
    for (size_t i = 0; i < config->check_count; i++) {
        const UserCheck *check = &config->checks[i];
        AUTO_FREE char *path = xasprintf("checks[%zu]", i);
        if (check->command.count == 0 && !merge_was_refused(merge, "checks"))
            field_error(merge, path, "missing-field", COMMAND_FIX, "the check %s has no command",
                        check->name);
        if (gpu->block_join && check->timeout_ms > SLOW_CHECKS_MS)
            field_warning(merge, path, "slow-check", "shorten it, or set gpu.blockJoin: false",
                          "the check %s may hold the join for over 10 minutes, and Karpenter "
                          "deletes a node that has not joined in 15",
                          check->name);
    }
    if (offerer_is_gpuboot(gpu->offerer))
        return;
    if (gpu->health.is_deep && !gpu->block_join)
        field_warning(merge, "gpu.health.depth", "no-effect", "leave gpu.blockJoin out",
                      "another program could give a GPU to a pod at any time, so the deep "
                      "checks do not run");
    if (gpu->health.withdraws_node)
        field_warning(merge, "gpu.health.withdraw", "no-effect",
                      "set gpu.devicePlugin to builtin or dra",
                      "gpuboot cannot withdraw the GPUs that another program offers");
}
