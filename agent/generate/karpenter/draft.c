#include "generate/karpenter/draft.h"

Draft draft_new(const Recipe *recipe, const char *api_version, const char *kind, const char *name,
                cJSON *objects)
{
    cJSON *object = cJSON_CreateObject();
    cJSON_AddItemToArray(objects, object);
    json_set_string(object, "apiVersion", api_version);
    json_set_string(object, "kind", kind);
    json_set_string(json_ensure_object(object, "metadata"), "name", name);
    return (Draft){recipe, object, .is_new = true};
}

const char *draft_name(const Draft *draft)
{
    const char *name = json_string(draft->object, "metadata.name");
    return name ? name : "";
}

bool draft_is_v1beta1(const Draft *draft)
{
    const char *version = json_string(draft->object, "apiVersion");
    return version && text_ends_with(version, "/v1beta1");
}

bool draft_takes(const Draft *draft, const char *field)
{
    return draft->is_new || (!draft->keeps_pool &&
                             json_at(json_at(draft->recipe->config.document, "spec.pool"), field));
}

void draft_fill(const Draft *draft, const char *path, const char *key, const cJSON *value)
{
    const cJSON *present = json_member(json_at(draft->object, path), key);
    if (!present || cJSON_IsNull(present)) {
        json_set(json_ensure_object(draft->object, path), key, cJSON_Duplicate(value, true));
    } else if (!json_equal(present, value)) {
        AUTO_FREE char *kept = json_compact(present);
        AUTO_FREE char *wanted = json_compact(value);
        draft_warning(draft, "conflict", "make the two agree, or remove one",
                      "the %s %s keeps %s for %s.%s, where the GpuNode has %s",
                      json_string(draft->object, "kind"), draft_name(draft), kept, path, key,
                      wanted);
    }
}
