/* The commands in a script that say something about the node. */
#include <ctype.h>

#include "base/file.h"
#include "base/spelling.h"
#include "base/words.h"
#include "config/bootstrap_call.h"
#include "config/shell/shell.h"

#define CTR_VALUE_FLAGS                                                                            \
    "-a --address -u --user --hosts-dir --platform --snapshotter --creds --auth --label "          \
    "--timeout --tlscacert --max-concurrent-downloads -r --runtime-endpoint -i --image-endpoint"

void node_add_spec(Fragments *fragments, Origin origin, cJSON *spec)
{
    *ARRAY_APPEND(fragments->items, fragments->count) = (Fragment){origin, .spec = spec};
}

/* Adds the labels with known values to kept, and those that IMDS gives to spec. */
static void split_labels(Shell *shell, const char *text, StringList *kept, cJSON *spec)
{
    AUTO_LIST StringList pairs = {0};
    list_split(&pairs, text, ",");
    for (size_t i = 0; i < pairs.count; i++) {
        const char *pair = pairs.items[i];
        AUTO_FREE char *key = xstrndup(pair, strcspn(pair, "="));
        const char *path = text_after(pair + strlen(key), "=" UNKNOWN_IMDS);
        if (value_is_known(pair)) {
            list_printf(kept, "--node-labels=%s", pair);
        } else if (path && value_is_known(key) && !strchr(path, UNKNOWN_CLOSE[0])[1]) {
            AUTO_FREE char *bare = xstrndup(path, strlen(path) - 1);
            cJSON *lookup = cJSON_CreateObject();
            json_set_string(lookup, "imds", bare);
            json_set(json_ensure_object(spec, "kubelet.labels"), key, lookup);
        } else {
            shell_warn(shell, "script-not-followed",
                       "write the value out, or give it as {imds: PATH} under a GpuNode's "
                       "kubelet.labels",
                       "could not follow the label %s, so the result leaves it out", pair);
        }
    }
}

/* The kubelet's arguments without those that only the node knows. The caller frees them. */
static char *known_arguments(Shell *shell, const char *arguments, cJSON *spec)
{
    AUTO_LIST StringList words = {0};
    AUTO_LIST StringList kept = {0};
    words_split(&words, arguments);
    for (size_t i = 0; i < words.count; i++) {
        bool has_value = text_after(words.items[i], "--") && !strchr(words.items[i], '=') &&
                         i + 1 < words.count && !value_is_known(words.items[i + 1]);
        AUTO_FREE char *word = has_value ? xasprintf("%s=%s", words.items[i], words.items[i + 1])
                                         : xstrdup(words.items[i]);
        i += has_value;
        if (value_is_known(word))
            list_adopt(&kept, words_quote(word));
        else if (text_after(word, "--node-labels="))
            split_labels(shell, text_after(word, "--node-labels="), &kept, spec);
        else
            shell_lost(shell, "the kubelet argument %s", word);
    }
    return list_join(&kept, " ");
}

typedef struct Environment {
    Shell *shell;
    const Call *call;
} Environment;

static const char *find_variable(void *context, const char *name)
{
    const Environment *environment = context;
    const StringList *entries = &environment->call->environment;
    AUTO_FREE char *prefix = xasprintf("%s=", name);
    for (size_t i = entries->count; i > 0; i--) {
        if (text_after(entries->items[i - 1], prefix))
            return text_after(entries->items[i - 1], prefix);
    }
    const Variable *variable = shell_find(environment->shell, name);
    bool arrives = variable && variable->exported && !environment->call->drops_exports &&
                   variable->values.count > 0;
    if (arrives)
        settings_note_arrival(environment->shell, name);
    return arrives ? variable->values.items[0] : NULL;
}

/* bootstrap.sh sets these keys anew, whatever an earlier edit made them. */
static void drop_replaced_edits(Shell *shell, bool sets_max_pods)
{
    const Fragments *edits = &shell->machine->kubelet_edits;
    AUTO_LIST StringList keys = {0};
    list_split(&keys, "clusterDNS evictionHard kubeReserved providerID cgroupDriver", " ");
    if (sets_max_pods)
        list_add(&keys, "maxPods");
    for (size_t i = 0; i < edits->count && shell_spend(shell, 64); i++) {
        cJSON *settings = json_at(edits->items[i].spec, "kubelet.config");
        for (size_t k = 0; k < keys.count; k++) {
            if (json_member(settings, keys.items[k]))
                shell_warn(shell, "script-no-effect", "edit it after the call, or pass a flag",
                           "bootstrap.sh replaces the %s that an earlier edit set", keys.items[k]);
            cJSON_DeleteItemFromObjectCaseSensitive(settings, keys.items[k]);
            cJSON_DeleteItemFromObjectCaseSensitive(shell->machine->kubelet_config, keys.items[k]);
        }
    }
}

Outcome node_follow_bootstrap(Shell *shell, const Call *call)
{
    Machine *machine = shell->machine;
    if (!shell_spend(shell, 4096))
        return OUTCOME_UNKNOWN;
    shell_note_use(shell, "the call of bootstrap.sh");
    BootstrapCall script = {call->words + 1, call->count - 1, find_variable,
                            &(Environment){shell, call}, shell->origin};
    AUTO_JSON cJSON *values = bootstrap_call_values(&script, machine->diagnostics);
    AUTO_JSON cJSON *known = cJSON_CreateObject();
    AUTO_JSON cJSON *labels = cJSON_CreateObject();
    const cJSON *value = NULL;
    cJSON_ArrayForEach (value, values) {
        if (value_is_known(value->valuestring)) {
            json_set_string(known, value->string, value->valuestring);
        } else if (text_equal(value->string, "KUBELET_EXTRA_ARGS")) {
            AUTO_FREE char *arguments = known_arguments(shell, value->valuestring, labels);
            json_set_string(known, value->string, arguments);
        } else {
            shell_lost(shell, "the value of bootstrap.sh's %s", value->string);
            machine->findings->cluster_unknown |= text_equal(value->string, "CLUSTER_NAME");
        }
    }
    cJSON *spec = bootstrap_values_to_spec(known, shell->origin, machine->diagnostics);
    json_merge(spec, labels);
    drop_replaced_edits(shell, json_bool(spec, "bootstrapScript.useMaxPods", true));
    node_add_spec(&machine->findings->fragments, shell->origin, spec);
    machine->findings->calls_bootstrap = true;
    machine->has_local_disks |= !shell->background;
    return OUTCOME_SUCCESS;
}

bool node_warn_of_stray_flags(Shell *shell, const Call *call)
{
    AUTO_LIST StringList flags = {0};
    for (size_t i = 0; i < call->count; i++) {
        const char *word = call->words[i];
        size_t dashes = strspn(word, "-");
        if ((dashes == 1 || dashes == 2) && isalpha((unsigned char)word[dashes]))
            list_adopt(&flags, xstrndup(word, strcspn(word, "= ")));
        else if (i == 0)
            return false;
    }
    AUTO_FREE char *names = list_join(&flags, " ");
    shell_warn(shell, "script-no-effect",
               "end the line before with a backslash, and leave no blank, comment or empty line "
               "after that",
               "this line is a command of its own, so the one before it never gets %s", names);
    return true;
}

static void add_images(Shell *shell, char *const *names, size_t count)
{
    shell_note_use(shell, "the pull");
    for (size_t i = 0; i < count && shell_spend(shell, 1024); i++) {
        if (!value_is_known(names[i])) {
            shell_lost(shell, "the pull of %s", names[i]);
            continue;
        }
        cJSON *image = cJSON_CreateObject();
        json_set_string(image, "name", names[i]);
        json_set_string(image, "policy", shell->background ? "background" : NULL);
        cJSON *spec = cJSON_CreateObject();
        cJSON_AddItemToArray(cJSON_AddArrayToObject(spec, "images"), image);
        node_add_spec(&shell->machine->findings->fragments, shell->origin, spec);
    }
}

Outcome node_follow_pull(Shell *shell, const Call *call)
{
    const char *program = path_name(call->words[0]);
    const char *space = text_equal(program, "crictl")
                            ? "k8s.io"
                            : find_variable(&(Environment){shell, call}, "CONTAINERD_NAMESPACE");
    AUTO_LIST StringList operands = {0};
    for (size_t i = 1; i < call->count; i++) {
        const char *word = call->words[i];
        if (spelling_is_listed("-n --namespace -namespace", word))
            space = i + 1 < call->count ? call->words[++i] : NULL;
        else if (text_after(word, "-n=") || text_after(word, "--namespace="))
            space = strchr(word, '=') + 1;
        else if (spelling_is_listed(CTR_VALUE_FLAGS, word))
            i++;
        else if (*word != '-')
            list_add(&operands, word);
    }
    size_t verb = operands.count > 0 && spelling_is_listed("i image images", operands.items[0]);
    if (operands.count < verb + 2 || !text_equal(operands.items[verb], "pull")) {
        shell_leave_behind(shell, "the command %s", program);
        shell_print_unknown(shell, program);
        return OUTCOME_UNKNOWN;
    }
    if (text_equal(space, "k8s.io"))
        add_images(shell, operands.items + verb + 1, 1);
    else
        shell_warn(shell, "script-no-effect", "add -n k8s.io, or list it under spec.images",
                   "%s is pulled outside the namespace k8s.io, so the kubelet never sees it",
                   operands.items[verb + 1]);
    return OUTCOME_SUCCESS;
}

Outcome node_follow_init(Shell *shell, const Call *call)
{
    if (call->count > 2 && text_equal(call->words[1], "pull") && call->words[2][0] != '-')
        add_images(shell, call->words + 2, call->count - 2);
    bool starts = call->count > 1 && text_equal(call->words[1], "init");
    bool waits = list_contains(&(StringList){call->words, call->count}, "--wait");
    shell->machine->has_local_disks |= (starts || waits) && !shell->background;
    if (!starts)
        return OUTCOME_SUCCESS;

    for (size_t i = 2; i < call->count; i++) {
        AUTO_FREE char *flag = xstrndup(call->words[i], strcspn(call->words[i], "="));
        const char *equals = strchr(call->words[i], '=');
        if (!spelling_is_listed("-c --config --config-source", flag) ||
            (!equals && i + 1 == call->count))
            continue;
        const char *source = equals ? equals + 1 : call->words[++i];
        const char *path = text_after(source, "file://") ? text_after(source, "file://") : source;
        size_t before = shell->machine->findings->fragments.count;
        files_take_documents(shell, path);
        if (before == shell->machine->findings->fragments.count && !text_after(source, "imds://")) {
            shell_lost(shell, "the config at %s", source);
            shell->machine->findings->cluster_unknown = true;
        }
    }
    return OUTCOME_SUCCESS;
}
