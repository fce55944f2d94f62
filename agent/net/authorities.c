#include "net/authorities.h"

#include <openssl/ssl.h>
#include <sys/stat.h>

#include "base/thread.h"
#include "net/http.h"

static struct {
    pthread_mutex_t lock;
    X509_STORE *store;
    struct timespec changed; /* of the bundle, to which a script may add at any time */
} cache;

static const curl_version_info_data *libcurl(void)
{
    http_start();
    return curl_version_info(CURLVERSION_NOW);
}

bool authorities_can_be_shared(void)
{
    return libcurl()->ssl_version && text_after(libcurl()->ssl_version, "OpenSSL/3.");
}

static X509_STORE *load_system(void)
{
    const curl_version_info_data *curl = libcurl();
    X509_STORE *store = X509_STORE_new();
    if (!store)
        abort();
    X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
    if (curl->capath)
        (void)X509_STORE_load_path(store, curl->capath);
    if (!curl->cainfo || !X509_STORE_load_file(store, curl->cainfo))
        (void)X509_STORE_set_default_paths(store);
    return store;
}

int authorities_load(const StringList *files, X509_STORE **ret, Error *err)
{
    X509_STORE *store = load_system();
    for (size_t i = 0; i < files->count; i++) {
        if (X509_STORE_load_file(store, files->items[i]))
            continue;
        X509_STORE_free(store);
        return error_set(err, -EINVAL, "%s holds no certificate", files->items[i]);
    }
    *ret = store;
    return 0;
}

X509_STORE *authorities_of_file(const char *path)
{
    static StringList paths;
    static X509_STORE **stores;
    static size_t count;
    HOLD(&cache.lock);
    for (size_t i = 0; i < count; i++) {
        if (text_equal(paths.items[i], path))
            return stores[i];
    }
    X509_STORE *store = X509_STORE_new();
    if (!store || !X509_STORE_load_file(store, path)) {
        X509_STORE_free(store);
        return NULL;
    }
    X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
    list_add(&paths, path);
    return *(X509_STORE **)array_append(&stores, &count, sizeof(X509_STORE *)) = store;
}

static void refresh_cache(void)
{
    struct stat bundle = {0};
    if (libcurl()->cainfo)
        (void)stat(libcurl()->cainfo, &bundle);
    if (cache.store && memcmp(&cache.changed, &bundle.st_ctim, sizeof(cache.changed)) == 0)
        return;
    X509_STORE_free(cache.store);
    cache.store = load_system();
    cache.changed = bundle.st_ctim;
}

void authorities_preload(void)
{
    HOLD(&cache.lock);
    refresh_cache();
}

static CURLcode on_tls_context(CURL *handle, void *context, void *authorities)
{
    (void)handle;
    HOLD(&cache.lock);
    if (!authorities)
        refresh_cache();
    SSL_CTX_set1_cert_store(context, authorities ? authorities : cache.store);
    return CURLE_OK;
}

void authorities_share(CURL *handle, X509_STORE *authorities)
{
    curl_easy_setopt(handle, CURLOPT_CAINFO, NULL);
    curl_easy_setopt(handle, CURLOPT_CAPATH, NULL);
    curl_easy_setopt(handle, CURLOPT_SSL_CTX_FUNCTION, on_tls_context);
    curl_easy_setopt(handle, CURLOPT_SSL_CTX_DATA, authorities);
}
