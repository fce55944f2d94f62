#include "format/json_index.h"

#include <search.h>

/* Below these, searching is cheaper than indexing. */
#define SMALL_OBJECT 32
#define FREE_SEARCHES 16

typedef struct Entry {
    const cJSON *first; /* stands for the object, and changes when the whole object is replaced */
    const char *key;
    cJSON *member;
} Entry;

static int compare_entries(const void *left, const void *right)
{
    const Entry *a = left, *b = right;
    if (a->first != b->first)
        return (uintptr_t)a->first < (uintptr_t)b->first ? -1 : 1;
    return strcmp(a->key, b->key);
}

static cJSON *look_up(const JsonIndex *index, const cJSON *object, const char *key)
{
    Entry *const *found = tfind(&(Entry){object->child, key, NULL}, &index->tree, compare_entries);
    return found ? (*found)->member : NULL;
}

static bool is_indexed(const JsonIndex *index, const cJSON *object)
{
    return object->child && look_up(index, object, object->child->string);
}

static void enter(JsonIndex *index, const cJSON *object, cJSON *member)
{
    Entry *entry = xmalloc(sizeof(*entry));
    *entry = (Entry){object->child, member->string, member};
    Entry **kept = tsearch(entry, &index->tree, compare_entries);
    if (!kept)
        abort();
    if (*kept != entry)
        free(entry);
}

cJSON *json_index_find(JsonIndex *index, const cJSON *object, const char *key)
{
    if (!cJSON_IsObject(object))
        return NULL;
    cJSON *member = object->child;
    for (size_t i = 0; member && i < SMALL_OBJECT; member = member->next, i++) {
        if (text_equal(member->string, key))
            return member;
    }
    if (!member)
        return NULL;
    if (index->long_searches++ < FREE_SEARCHES)
        return cJSON_GetObjectItemCaseSensitive(object, key);
    if (!is_indexed(index, object)) {
        cJSON_ArrayForEach (member, object)
            enter(index, object, member);
    }
    return look_up(index, object, key);
}

static void take_value(cJSON *to, const cJSON *from)
{
    to->type = from->type;
    to->child = from->child;
    to->valuestring = from->valuestring;
    to->valueint = from->valueint;
    to->valuedouble = from->valuedouble;
}

cJSON *json_index_set(JsonIndex *index, cJSON *object, const char *key, cJSON *value)
{
    cJSON *member = json_index_find(index, object, key);
    if (!member) {
        cJSON_AddItemToObject(object, key, value);
        if (object && is_indexed(index, object))
            enter(index, object, value);
        return value;
    }
    /* The member keeps its address, which the tree holds. */
    cJSON old = *member;
    take_value(member, value);
    take_value(value, &old);
    value->next = index->replaced;
    index->replaced = value;
    return member;
}

void json_index_merge(JsonIndex *index, cJSON *base, const cJSON *over)
{
    if (!cJSON_IsObject(over))
        return;
    for (const cJSON *item = over->child; item; item = item->next) {
        cJSON *present = json_index_find(index, base, item->string);
        if (cJSON_IsObject(present) && cJSON_IsObject(item))
            json_index_merge(index, present, item);
        else
            (void)json_index_set(index, base, item->string, cJSON_Duplicate(item, true));
    }
}

void json_index_clear(JsonIndex *index)
{
    tdestroy(index->tree, free);
    cJSON_Delete(index->replaced);
    *index = (JsonIndex){0};
}
