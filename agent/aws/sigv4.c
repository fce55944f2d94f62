#include "aws/sigv4.h"

#include "base/codec.h"
#include "net/url.h"

#define ALGORITHM "AWS4-HMAC-SHA256"

typedef struct Signer {
    const SignedRequest *request;
    const Credentials *credentials;
    char date[20];
    char *scope;
    StringList headers;
} Signer;

static void signer_open(Signer *signer, const SignedRequest *request,
                        const Credentials *credentials)
{
    AUTO_URL Url url = {0};
    struct tm parts;

    (void)url_parse(request->url, &url);
    *signer = (Signer){.request = request, .credentials = credentials};
    strftime(signer->date, sizeof(signer->date), "%Y%m%dT%H%M%SZ", gmtime_r(&request->now, &parts));
    signer->scope =
        xasprintf("%.8s/%s/%s/aws4_request", signer->date, request->region, request->service);
    list_printf(&signer->headers, "host:%s", url.authority);
    for (const char *const *header = request->headers; header && *header; header++)
        list_add(&signer->headers, *header);
}

static void signer_close(Signer *signer)
{
    free(signer->scope);
    list_clear(&signer->headers);
}

/* Sorts the headers and gives their names. */
static char *signed_names(Signer *signer)
{
    AUTO_LIST StringList names = {0};

    list_sort(&signer->headers);
    for (size_t i = 0; i < signer->headers.count; i++)
        list_adopt(&names,
                   xstrndup(signer->headers.items[i], strcspn(signer->headers.items[i], ":")));
    return list_join(&names, ";");
}

static char *canonical_request(Signer *signer, const char *url_text)
{
    AUTO_URL Url url = {0};
    const char *body = signer->request->body ? signer->request->body : "";
    AUTO_LIST StringList parameters = {0};
    char body_hash[SHA256_HEX_SIZE];

    (void)url_parse(url_text, &url);
    list_split(&parameters, url.query, "&");
    list_sort(&parameters);
    sha256_hex(body, signer->request->body_size ? signer->request->body_size : strlen(body),
               body_hash);

    AUTO_FREE char *names = signed_names(signer);
    AUTO_FREE char *query = list_join(&parameters, "&");
    AUTO_FREE char *headers = list_join(&signer->headers, "\n");
    return xasprintf("%s\n%s\n%s\n%s\n\n%s\n%s", signer->request->method, url.path, query, headers,
                     names, body_hash);
}

static void compute_signature(Signer *signer, const char *url, char ret[SHA256_HEX_SIZE])
{
    AUTO_FREE char *canonical = canonical_request(signer, url);
    AUTO_FREE char *secret = xasprintf("AWS4%s", signer->credentials->secret);
    AUTO_FREE char *day = xstrndup(signer->date, 8);
    char request_hash[SHA256_HEX_SIZE];
    uint8_t key[SHA256_SIZE];

    sha256_hex(canonical, strlen(canonical), request_hash);
    AUTO_FREE char *text =
        xasprintf(ALGORITHM "\n%s\n%s\n%s", signer->date, signer->scope, request_hash);
    const char *chain[] = {signer->request->region, signer->request->service, "aws4_request", text};

    hmac_sha256(secret, strlen(secret), day, key);
    for (size_t i = 0; i < ARRAY_SIZE(chain); i++)
        hmac_sha256(key, sizeof(key), chain[i], key);
    hex_encode(key, sizeof(key), ret);
}

void sigv4_sign(const SignedRequest *request, const Credentials *credentials, StringList *ret)
{
    AUTO(signer_close) Signer signer;
    char signature[SHA256_HEX_SIZE];

    signer_open(&signer, request, credentials);
    list_printf(&signer.headers, "x-amz-date:%s", signer.date);
    if (credentials->session_token)
        list_printf(&signer.headers, "x-amz-security-token:%s", credentials->session_token);
    compute_signature(&signer, request->url, signature);

    AUTO_FREE char *names = signed_names(&signer);
    for (size_t i = 0; i < signer.headers.count; i++)
        list_add(ret, signer.headers.items[i]);
    list_printf(ret, "authorization:" ALGORITHM " Credential=%s/%s, SignedHeaders=%s, Signature=%s",
                credentials->key_id, signer.scope, names, signature);
}

static void add_parameter(Buffer *url, const char *name, const char *value)
{
    AUTO_FREE char *encoded = url_encode(value, NULL);
    buffer_printf(url, "&X-Amz-%s=%s", name, encoded);
}

char *sigv4_presign(const SignedRequest *request, const Credentials *credentials,
                    int lifetime_seconds)
{
    AUTO(signer_close) Signer signer;
    char signature[SHA256_HEX_SIZE];
    Buffer url = {0};

    signer_open(&signer, request, credentials);
    AUTO_FREE char *credential = xasprintf("%s/%s", credentials->key_id, signer.scope);
    AUTO_FREE char *names = signed_names(&signer);

    buffer_add(&url, request->url);
    add_parameter(&url, "Algorithm", ALGORITHM);
    add_parameter(&url, "Credential", credential);
    add_parameter(&url, "Date", signer.date);
    buffer_printf(&url, "&X-Amz-Expires=%d", lifetime_seconds);
    if (credentials->session_token)
        add_parameter(&url, "Security-Token", credentials->session_token);
    add_parameter(&url, "SignedHeaders", names);
    compute_signature(&signer, url.data, signature);
    add_parameter(&url, "Signature", signature);
    return buffer_take(&url);
}
