#include "config/kubelet_flags.h"

#include "base/duration.h"
#include "base/spelling.h"
#include "base/version.h"
#include "base/words.h"
#include "config/kubelet_config.h"
#include "config/node_marks.h"

#define FLAG_COUNT_LIMIT 1000
#define SUBSTITUTION_WORD_LIMIT 32

/* As `kubelet --help` lists them. */
#define BOOL_FLAGS                                                                                 \
    "anonymous-auth authentication-token-webhook cgroups-per-qos contention-profiling "            \
    "cpu-cfs-quota enable-controller-attach-detach enable-debugging-handlers enable-load-reader "  \
    "enable-server exit-on-lock-contention experimental-allocatable-ignore-eviction "              \
    "fail-cgroupv1 fail-swap-on kernel-memcg-notification local-storage-capacity-isolation "       \
    "log-cadvisor-usage log-json-split-stream log-text-split-stream make-iptables-util-chains "    \
    "protect-kernel-defaults register-node rotate-certificates rotate-server-certificates "        \
    "runonce seccomp-default serialize-image-pulls storage-driver-secure "                         \
    "keep-terminated-pod-volumes register-schedulable logtostderr alsologtostderr "                \
    "add-dir-header one-output skip-headers skip-log-headers allow-privileged"
#define INT_FLAGS                                                                                  \
    "application-metrics-count-limit container-log-max-files event-burst event-qps "               \
    "eviction-max-pod-grace-period healthz-port image-gc-high-threshold image-gc-low-threshold "   \
    "kube-api-burst kube-api-qps max-open-files max-pods maximum-dead-containers "                 \
    "maximum-dead-containers-per-container node-status-max-images oom-score-adj pod-max-pids "     \
    "pods-per-core port read-only-port registry-burst registry-qps v iptables-drop-bit "           \
    "iptables-masquerade-bit"
#define DURATION_FLAGS                                                                             \
    "authentication-token-webhook-cache-ttl authorization-webhook-cache-authorized-ttl "           \
    "authorization-webhook-cache-unauthorized-ttl cpu-cfs-quota-period "                           \
    "cpu-manager-reconcile-period eviction-pressure-transition-period file-check-frequency "       \
    "global-housekeeping-interval housekeeping-interval http-check-frequency "                     \
    "log-flush-frequency minimum-container-ttl-duration minimum-image-ttl-duration "               \
    "node-status-update-frequency runtime-request-timeout storage-driver-buffer-duration "         \
    "streaming-connection-idle-timeout sync-frequency volume-stats-agg-period"
#define TEXT_FLAGS                                                                                 \
    "address allowed-unsafe-sysctls authorization-mode boot-id-file bootstrap-kubeconfig "         \
    "cert-dir cgroup-driver cgroup-root client-ca-file cloud-provider cluster-dns cluster-domain " \
    "config config-dir container-hints container-log-max-size container-runtime-endpoint "         \
    "containerd containerd-namespace cpu-manager-policy cpu-manager-policy-options "               \
    "enforce-node-allocatable event-storage-age-limit event-storage-event-limit eviction-hard "    \
    "eviction-minimum-reclaim eviction-soft eviction-soft-grace-period experimental-mounter-path " \
    "feature-gates hairpin-mode healthz-bind-address hostname-override "                           \
    "image-credential-provider-bin-dir image-credential-provider-config image-service-endpoint "   \
    "kube-api-content-type kube-reserved kube-reserved-cgroup kubeconfig kubelet-cgroups "         \
    "lock-file log-json-info-buffer-size log-text-info-buffer-size logging-format "                \
    "machine-id-file manifest-url manifest-url-header memory-manager-policy node-ip node-labels "  \
    "pod-cidr pod-manifest-path provider-id qos-reserved register-with-taints reserved-cpus "      \
    "reserved-memory resolv-conf root-dir runtime-cgroups storage-driver-db storage-driver-host "  \
    "storage-driver-password storage-driver-table storage-driver-user system-cgroups "             \
    "system-reserved system-reserved-cgroup tls-cert-file tls-cipher-suites tls-min-version "      \
    "tls-private-key-file topology-manager-policy topology-manager-policy-options "                \
    "topology-manager-scope vmodule volume-plugin-dir"
#define ALL_FLAGS BOOL_FLAGS " " INT_FLAGS " " DURATION_FLAGS " " TEXT_FLAGS

/* From the Kubernetes changelogs. */
static const struct {
    const char *version;
    const char *flags;
} removals[] = {
    {"1.15", "allow-privileged"},
    {"1.24", "network-plugin network-plugin-mtu cni-bin-dir cni-cache-dir cni-conf-dir "
             "docker-endpoint image-pull-progress-deadline dynamic-config-dir non-masquerade-cidr"},
    {"1.26", "logtostderr alsologtostderr add-dir-header one-output skip-headers skip-log-headers "
             "log-dir log-file log-file-max-size log-backtrace-at stderrthreshold"},
    {"1.27", "container-runtime master-service-namespace"},
    {"1.30", "azure-container-registry-config"},
    {"1.31", "keep-terminated-pod-volumes iptables-drop-bit iptables-masquerade-bit"},
    {"1.34", "cloud-config register-schedulable"},
    {"1.35", "pod-infra-container-image"},
};

static const char *removed_in(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(removals); i++) {
        if (spelling_is_listed(removals[i].flags, name))
            return removals[i].version;
    }
    return NULL;
}

static bool kubelet_takes(Merge *merge, const YamlNode *node, const char *name)
{
    const char *version = merge_kubelet_version(merge);
    const char *removal = removed_in(name);
    if (removal && version_at_least(version, removal)) {
        merge_error(merge, node, "removed-flag", "remove the flag",
                    "kubelet %s exits when given --%s, which was removed in %s", version, name,
                    removal);
        return false;
    }
    if (removal || spelling_is_listed(ALL_FLAGS, name))
        return true;

    bool known = merge_knows_kubelet(merge);
    AUTO_FREE char *nearest = spelling_nearest(ALL_FLAGS, name);
    AUTO_FREE char *fix =
        nearest ? xasprintf("did you mean --%s?", nearest) : xstrdup("remove the flag");
    diagnostics_add(merge->diagnostics, known ? SEVERITY_ERROR : SEVERITY_WARNING, "unknown-flag",
                    merge_origin(merge, node), fix,
                    "no kubelet up to %s has the flag --%.200s, and one that lacks it exits",
                    NEWEST_KNOWN_KUBELET, name);
    return !known;
}

static const char *wanted_value(const char *name, const YamlNode *value)
{
    int64_t number = 0;
    if (spelling_is_listed(BOOL_FLAGS, name) &&
        !spelling_is_listed("1 t T true TRUE True 0 f F false FALSE False", value->text))
        return "true or false";
    if (spelling_is_listed(INT_FLAGS, name) && !text_to_int(value->text, &number))
        return "a whole number";
    if (spelling_is_listed(DURATION_FLAGS, name) && !duration_parse(value->text, &number))
        return "a time with its unit, such as 30s";
    if (text_equal(name, "hostname-override") && strpbrk(value->text, "\"'\\\n$%"))
        return "a host name";
    return NULL;
}

static void keep_flag(Merge *merge, const YamlNode *node, const char *argument)
{
    cJSON *kubelet = json_ensure_object(merge->spec, "kubelet");
    if (!json_member(kubelet, "flags"))
        json_set(kubelet, "flags", cJSON_CreateArray());
    cJSON *flags = json_member(kubelet, "flags");
    int count = cJSON_GetArraySize(flags);
    if (count == FLAG_COUNT_LIMIT) {
        merge_error(merge, NULL, "limit", "give each flag once",
                    "there are more than %d kubelet flags", FLAG_COUNT_LIMIT);
        return;
    }
    AUTO_FREE char *quoted = words_quote(argument);
    cJSON_AddItemToArray(flags, cJSON_CreateString(quoted));
    (void)merge_note_origin(merge, node, "kubelet.flags[%d]", count);
}

static void read_flag(Merge *merge, const char *name, const YamlNode *value, bool was_one_word)
{
    AUTO_FREE char *flag = xasprintf("--%s", name);
    const char *wanted = wanted_value(name, value);
    if (wanted) {
        merge_refuse(merge, value, flag, wanted);
    } else if (text_equal(name, "node-labels")) {
        labels_read_flag(merge, value, value->text);
    } else if (text_equal(name, "register-with-taints")) {
        taints_read_flag(merge, value, value->text);
    } else if (text_equal(name, "max-pods")) {
        kubelet_config_set_number(merge, field_find("kubelet.maxPods"), value, flag);
    } else if (text_equal(name, "pod-max-pids")) {
        kubelet_config_set_number(merge, field_find("kubelet.podPidsLimit"), value, flag);
    } else if (!was_one_word) {
        merge_refuse(merge, value, flag, "the value itself, since no shell runs a command here");
    } else {
        AUTO_FREE char *argument = xasprintf("%s=%s", flag, value->text);
        keep_flag(merge, value, argument);
    }
}

/* Reads the flag that starts at words[0], and gives the number of words it took. */
static size_t read_argument(Merge *merge, const YamlNode *words, size_t count)
{
    const char *word = words->text;
    const char *start = text_after(word, "--");
    if (!start && !text_after(word, "-v")) {
        merge_error(merge, words, "invalid-flag",
                    "write --name=value, with quotes around a value that has blanks",
                    "the kubelet exits when given the argument '%.200s'", word);
        return 1;
    }
    AUTO_FREE char *name = start ? xstrndup(start, strcspn(start, "=")) : xstrdup("v");
    const char *rest = start ? start + strlen(name) : word + 2;
    for (char *underscore = name; (underscore = strchr(underscore, '_'));)
        *underscore = '-';

    bool stands_alone = *rest || spelling_is_listed(BOOL_FLAGS, name);
    bool has_next = count > 1 && !text_after(words[1].text, "--");
    size_t taken = stands_alone || !has_next ? 1 : 2;
    if (!kubelet_takes(merge, words, name))
        return taken;
    if (taken == 1 && !stands_alone && (spelling_is_listed(ALL_FLAGS, name) || removed_in(name))) {
        merge_error(merge, words, "invalid-flag", "write --name=value", "--%s has no value", name);
        return taken;
    }
    AUTO_FREE char *text = xstrdup(*rest        ? rest + (*rest == '=')
                                   : taken == 2 ? words[1].text
                                                : "true");
    read_flag(merge, name,
              &(YamlNode){YAML_KIND_SCALAR, .line = words->line, .text = text, .quoted = true},
              words[taken - 1].quoted);
    return taken;
}

static bool has_open_substitution(const char *text)
{
    size_t depth = 0;
    bool in_backquotes = false;
    for (; *text; text++) {
        depth += text_after(text, "$(") != NULL;
        depth -= *text == ')' && depth > 0;
        in_backquotes ^= *text == '`';
    }
    return depth > 0 || in_backquotes;
}

static bool is_whole_flag(const char *word)
{
    return text_after(word, "--") && strchr(word, '=');
}

/*
 * A $(...) that its blanks have split is one mistake, and not one for each of its words. It comes
 * back joined, as the only kind of word that is not marked as quoted.
 */
static YamlNode take_word(const StringList *split, size_t *next, int line)
{
    YamlNode word = {YAML_KIND_SCALAR, .line = line, .quoted = true};
    AUTO_BUFFER Buffer joined = {0};
    size_t end = *next + 1;
    buffer_add(&joined, split->items[*next]);
    while (end < split->count && end - *next < SUBSTITUTION_WORD_LIMIT &&
           has_open_substitution(joined.data) && !is_whole_flag(split->items[end]))
        buffer_printf(&joined, " %s", split->items[end++]);
    word.quoted = end == *next + 1 || has_open_substitution(joined.data);
    word.text = word.quoted ? xstrdup(split->items[*next]) : buffer_take(&joined);
    *next = word.quoted ? *next + 1 : end;
    return word;
}

/* systemd splits the flags at blanks and takes their quotes off, so one item can hold several. */
void kubelet_flags_read(Merge *merge, const Field *field, const YamlNode *node)
{
    if (!merge_expect(merge, node, YAML_KIND_LIST, field->path))
        return;
    AUTO_YAML YamlNode words = {.kind = YAML_KIND_LIST};
    for (const YamlNode *item = node->items; item < node->items + node->count; item++) {
        AUTO_LIST StringList split = {0};
        if (merge_expect(merge, item, YAML_KIND_SCALAR, "a kubelet flag"))
            words_split(&split, item->text);
        if (words.count + split.count > 2 * FLAG_COUNT_LIMIT) {
            merge_error(merge, node, "limit", "give each flag once",
                        "there are more than %d kubelet flags", FLAG_COUNT_LIMIT);
            return;
        }
        for (size_t i = 0; i < split.count;)
            *ARRAY_APPEND(words.items, words.count) = take_word(&split, &i, item->line);
    }
    for (size_t i = 0; i < words.count;)
        i += read_argument(merge, words.items + i, words.count - i);
}
