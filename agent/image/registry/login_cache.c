#include "image/registry/login_cache.h"

#include "base/clock.h"
#include "base/thread.h"

/* Far less than any login lasts. */
#define LIFE_MS MINUTE_MS

typedef struct Entry {
    char *key;
    struct Entry *next;
    pthread_mutex_t lock; /* held while its login is fetched; covers what follows */
    cJSON *response;
    Error error;
    int64_t fetched_ms;
} Entry;

static Entry *find_entry(const char *key)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static Entry *entries;
    HOLD(&lock);
    Entry **entry = &entries;
    while (*entry && !text_equal((*entry)->key, key))
        entry = &(*entry)->next;
    if (!*entry) {
        *entry = xcalloc(1, sizeof(Entry));
        (*entry)->key = xstrdup(key);
    }
    return *entry;
}

int login_cache_get(const char *key, bool shares_failure, LoginFetcher *fetch, const void *context,
                    cJSON **ret, Error *err)
{
    int64_t asked_ms = clock_now_ms();
    Entry *entry = find_entry(key);
    HOLD(&entry->lock);
    if (shares_failure && entry->error.code < 0 && entry->fetched_ms > asked_ms)
        return (*err = entry->error).code;
    if (entry->response && clock_now_ms() < entry->fetched_ms + LIFE_MS) {
        *ret = cJSON_Duplicate(entry->response, true);
        return 0;
    }

    int r = fetch(context, ret, err);
    cJSON_Delete(entry->response);
    entry->response = r > 0 ? cJSON_Duplicate(*ret, true) : NULL;
    entry->error = r < 0 ? *err : (Error){0};
    entry->fetched_ms = clock_now_ms();
    return r < 0 ? r : 0;
}
