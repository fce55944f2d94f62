#include "types/model.h"

#include <stdio.h>
#include <strings.h>

#include "base/codec.h"
#include "base/duration.h"
#include "base/redact.h"
#include "base/spelling.h"

#define LOWER_AND_DIGITS "abcdefghijklmnopqrstuvwxyz0123456789"
#define NAME_CHARACTERS LOWER_AND_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZ._-"
#define SCHEME_LENGTH 5
/* S3's own, for a key. */
#define SOURCE_LIMIT 1024
#define SOURCE_FIX "write s3://BUCKET/PREFIX/ or hf://ORG/NAME, with @REVISION if it is not main"

bool bucket_name_is_valid(const char *name)
{
    return *name && *name != '.' && !name[strspn(name, LOWER_AND_DIGITS ".-")];
}

/* libcurl would resolve these in a URL, and ask for something else. */
static bool has_dot_segment(const char *path)
{
    AUTO_FREE char *closed = xasprintf("/%s/", path);
    return strstr(closed, "/./") || strstr(closed, "/../");
}

/* These give what is wrong with it, or NULL. */
static const char *parse_s3(const char *text, ModelSource *ret)
{
    size_t length = strcspn(text, "/");
    const char *prefix = text + length + (text[length] == '/');
    ret->place = xstrndup(text, length);
    ret->part = xasprintf("%s%s", prefix, !*prefix || text_ends_with(prefix, "/") ? "" : "/");
    if (!bucket_name_is_valid(ret->place))
        return "a bucket's name has only lower-case letters, digits, '.' and '-'";
    if (text_ends_with(ret->place, "--x-s3"))
        return "gpuboot does not read directory buckets";
    return strchr(prefix, '*') ? "a prefix has no '*'; include takes globs" : NULL;
}

static const char *parse_hub(const char *text, ModelSource *ret)
{
    size_t length = strcspn(text, "@");
    ret->is_hub = true;
    ret->place = xstrndup(text, length - (length > 0 && text[length - 1] == '/'));
    ret->part = xstrdup(text[length] ? text + length + 1 : "main");
    const char *slash = ret->place + strspn(ret->place, NAME_CHARACTERS);
    if (slash == ret->place || *slash != '/' || !slash[1] ||
        slash[1 + strspn(slash + 1, NAME_CHARACTERS)] || has_dot_segment(ret->place))
        return "a repository is named ORG/NAME";
    return !*ret->part || strchr(ret->part, ' ') ? "a revision is a branch, a tag or a commit"
                                                 : NULL;
}

int model_source_parse(const char *text, ModelSource *ret, Error *err)
{
    const char *fault =
        strncasecmp(text, "s3://", SCHEME_LENGTH) == 0   ? parse_s3(text + SCHEME_LENGTH, ret)
        : strncasecmp(text, "hf://", SCHEME_LENGTH) == 0 ? parse_hub(text + SCHEME_LENGTH, ret)
                                                         : "it starts with neither s3:// nor hf://";
    for (const char *at = text; *at && !fault; at++)
        fault = (unsigned char)*at < ' ' || *at == 0x7f ? "it has a control character" : NULL;
    if (!fault && has_dot_segment(ret->part))
        fault = "it has '.' or '..' between its slashes";
    if (!fault && strlen(ret->place) + strlen(ret->part) > SOURCE_LIMIT)
        fault = "it is longer than 1,024 bytes";
    if (!fault)
        return 0;
    AUTO_FREE char *shown = redact_urls(text);
    model_source_clear(ret);
    (void)error_set(err, -EINVAL, "'%.200s' is no model's source: %s", shown, fault);
    return error_fix(err, SOURCE_FIX);
}

char *model_source_format(const ModelSource *source)
{
    return xasprintf(source->is_hub ? "hf://%s@%s" : "s3://%s/%s", source->place, source->part);
}

void model_source_clear(ModelSource *source)
{
    free(source->place);
    free(source->part);
    *source = (ModelSource){0};
}

ModelConfig model_config_open(const cJSON *entry)
{
    const char *policy = json_string(entry, "policy"), *timeout = json_string(entry, "timeout");
    const char *mount_path = json_string(entry, "mountPath");
    ModelConfig view = {json_string(entry, "name"), json_string(entry, "source"),
                        .policy = policy ? spelling_index(POLICY_NAMES, policy) : POLICY_REQUIRE,
                        .token_from = json_string(entry, "tokenFrom")};
    json_strings(entry, "include", &view.include);
    json_strings(entry, "exclude", &view.exclude);
    (void)duration_parse(timeout ? timeout : MODEL_DEFAULT_TIMEOUT, &view.timeout_ms);
    if (!text_equal(mount_path, "none"))
        view.mount_path = mount_path ? xstrdup(mount_path) : xasprintf("/models/%s", view.name);
    return view;
}

void model_config_clear(ModelConfig *model)
{
    list_clear(&model->include);
    list_clear(&model->exclude);
    free(TAKE(model->mount_path));
}

ModelKey model_key(const ModelConfig *model)
{
    AUTO_LIST StringList lines = {0};
    for (size_t i = 0; i < model->include.count; i++)
        list_printf(&lines, "+%s", model->include.items[i]);
    for (size_t i = 0; i < model->exclude.count; i++)
        list_printf(&lines, "-%s", model->exclude.items[i]);
    list_sort(&lines);
    list_add(&lines, model->source);
    AUTO_FREE char *text = list_join(&lines, "\n");
    char digest[SHA256_HEX_SIZE];
    ModelKey key;
    sha256_hex(text, strlen(text), digest);
    snprintf(key.text, sizeof(key.text), "%s", digest);
    return key;
}

char *model_id(const ModelConfig *model)
{
    return xasprintf("%s-%s", model->name, model_key(model).text);
}
