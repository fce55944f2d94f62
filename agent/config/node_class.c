/* The rules are those of pkg/providers/amifamily/bootstrap in aws/karpenter-provider-aws. */
#include "config/node_class.h"

#include <strings.h>

#include "config/mime.h"
#include "config/unwrap.h"

#define SCRIPT_TYPE "text/x-shellscript"

AmiFamily node_class_family(const YamlNode *spec, int *ret_line)
{
    /* The start of a family's name or of an alias. AL2023 must stand before AL2. */
    static const struct {
        const char *start;
        AmiFamily family;
    } families[] = {
        {"custom", AMI_FAMILY_CUSTOM},
        {"al2023", AMI_FAMILY_AL2023},
        {"al2", AMI_FAMILY_BOOTSTRAP},
        {"ubuntu", AMI_FAMILY_BOOTSTRAP},
        {"bottlerocket", AMI_FAMILY_BOTTLEROCKET},
        {"windows", AMI_FAMILY_WINDOWS},
    };
    const YamlNode *name = yaml_member(spec, "amiFamily");
    const YamlNode *terms = yaml_member(spec, "amiSelectorTerms");
    for (size_t i = 0; terms && i < terms->count && text_is_empty(yaml_text(name)); i++)
        name = yaml_member(&terms->items[i], "alias");
    for (size_t i = 0; yaml_text(name) && i < ARRAY_SIZE(families); i++) {
        if (strncasecmp(name->text, families[i].start, strlen(families[i].start)) == 0) {
            *ret_line = name->line;
            return families[i].family;
        }
    }
    return AMI_FAMILY_AL2023;
}

cJSON *node_class_settings(const YamlNode *spec)
{
    cJSON *settings = cJSON_CreateObject();
    const YamlNode *kubelet = yaml_member(spec, "kubelet");
    if (kubelet)
        json_set(json_ensure_object(settings, "kubelet"), "config", yaml_to_json(kubelet));
    json_set_string(json_ensure_object(settings, "instance.localStorage"), "strategy",
                    yaml_text(yaml_member(spec, "instanceStorePolicy")));
    return settings;
}

/* `generate` writes the parts out as MIME, which puts each of these right. */
static void warn(Merge *merge, Origin origin, const char *message, const char *fix)
{
    if (!merge->options->generating)
        diagnostics_add(merge->diagnostics, SEVERITY_WARNING, "ignored-part", origin, fix, "%s",
                        message);
}

static void check_transfer_encodings(Merge *merge, const char *message, Origin origin)
{
    const char *header = "Content-Transfer-Encoding:";
    for (const char *line = message; line; origin.line++) {
        const char *end = strchr(line, '\n');
        if (strncasecmp(line, header, strlen(header)) == 0) {
            const char *value = line + strlen(header);
            if (strncasecmp(value + strspn(value, " \t"), "base64", strlen("base64")) == 0)
                warn(merge, origin, "Karpenter drops this header, so the part is never decoded",
                     "write the part as plain text");
        }
        line = end ? end + 1 : NULL;
    }
}

/* Karpenter looks at the first document alone, and an empty one passes. */
static bool passes_for_mapping(const char *text)
{
    AUTO_YAML YamlNode documents = {0};
    Error ignored = {0};
    int line = 0;
    int r = yaml_read(text, 1, &(YamlUsage){0}, &documents, &line, &ignored);
    return documents.count > 0 ? documents.items[0].kind == YAML_KIND_MAP : r == 0;
}

/* Also with a syntax error, which its author wants to hear of. */
static bool is_meant_as_document(const char *text)
{
    const char *version = strstr(text, "apiVersion");
    return version && !text_after(text, "#!") && !memmem(text, (size_t)(version - text), "<<", 2) &&
           (strstr(text, "NodeConfig") || strstr(text, "GpuNode"));
}

static bool is_encoded_user_data(const char *text)
{
    AUTO_BUFFER Buffer data = {0};
    buffer_add(&data, text);
    if (!unwrap_base64(&data))
        return false;
    const char *plain = buffer_text(&data);
    return text_after(plain, "#!") || text_after(plain, "#cloud-") ||
           text_after(plain, "\x1f\x8b") || strstr(plain, "Content-Type") ||
           strstr(plain, "apiVersion");
}

/* Whether the text is a script, rather than something that parts_split must look into. */
static bool is_bare_script(Merge *merge, AmiFamily family, const char *text, Origin origin)
{
    const char *start = text + strspn(text, " \t\n");
    bool labelled_node_config = family == AMI_FAMILY_AL2023 && passes_for_mapping(text);
    if (text_after(start, "MIME-Version:") || text_after(start, "Content-Type:")) {
        if (family == AMI_FAMILY_AL2023)
            check_transfer_encodings(merge, text, origin);
    } else if (mime_is_message((MimeSpan){text, strlen(text), origin.line})) {
        warn(merge, origin, "Karpenter does not take this for MIME, so its parts are lost",
             "start it with the line 'MIME-Version: 1.0', in that letter case");
    } else if (is_encoded_user_data(text)) {
        warn(merge, origin, "Karpenter does not decode base64, and runs this as a script",
             "write the userData as plain text");
    } else if (text_after(start, "#cloud-config")) {
        if (labelled_node_config)
            warn(merge, origin,
                 "Karpenter labels this #cloud-config a NodeConfig, so cloud-init ignores it",
                 "put it in a MIME part of the type text/cloud-config");
    } else if (is_meant_as_document(start)) {
        if (family == AMI_FAMILY_BOOTSTRAP)
            warn(merge, origin, "under this AMI family Karpenter runs a bare document as a script",
                 "put it in a MIME part of the type " NODEADM_TYPE ", or move to AL2023");
    } else if (labelled_node_config && text_after(start, "#!")) {
        warn(merge, origin,
             "this script is also a YAML mapping, so Karpenter labels it a NodeConfig and it "
             "never runs",
             "put it in a MIME part of the type " SCRIPT_TYPE);
        return true;
    } else {
        return *start && !labelled_node_config;
    }
    return false;
}

bool node_class_take_bare(Merge *merge, AmiFamily family, const char *user_data, Origin origin,
                          Parts *ret)
{
    AUTO_BUFFER Buffer text = {0};
    buffer_add(&text, user_data);
    unwrap_line_ends(&text);
    (void)unwrap_margin(&text);
    if (family == AMI_FAMILY_CUSTOM || !is_bare_script(merge, family, buffer_text(&text), origin))
        return false;
    *ARRAY_APPEND(ret->items, ret->count) = (Part){.kind = PART_SCRIPT,
                                                   .text = buffer_take(&text),
                                                   .origin = origin,
                                                   .type = xstrdup(SCRIPT_TYPE)};
    return true;
}
