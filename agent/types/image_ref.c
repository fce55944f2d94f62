#include "types/image_ref.h"

#include "base/text.h"

#define DIGITS "0123456789"
#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define NAME_LIMIT 255
#define TAG_LIMIT 128

static bool only(const char *text, const char *allowed)
{
    return text[0] != '\0' && text[strspn(text, allowed)] == '\0';
}

static bool is_hex(const char *text, size_t length)
{
    return text && strlen(text) == length && only(text, DIGITS "abcdef");
}

bool image_digest_is_valid(const char *text)
{
    return text &&
           (is_hex(text_after(text, "sha256:"), 64) || is_hex(text_after(text, "sha384:"), 96) ||
            is_hex(text_after(text, "sha512:"), 128));
}

static bool tag_is_valid(const char *tag)
{
    return only(tag, LOWER UPPER DIGITS "_.-") && !strchr(".-", tag[0]) && strlen(tag) <= TAG_LIMIT;
}

/* Returns what follows the DNS name or bracketed IPv6 address, or NULL. */
static const char *skip_host_name(const char *text)
{
    if (text[0] == '[') {
        size_t length = strspn(text + 1, DIGITS "abcdefABCDEF:");
        return length > 0 && text[length + 1] == ']' ? text + length + 2 : NULL;
    }
    for (;;) {
        size_t length = strspn(text, LOWER UPPER DIGITS "-");
        if (length == 0 || text[0] == '-' || text[length - 1] == '-')
            return NULL;
        if (text[length] != '.')
            return text + length;
        text += length + 1;
    }
}

static bool host_is_valid(const char *host)
{
    const char *rest = skip_host_name(host);
    return rest && (rest[0] == '\0' || (rest[0] == ':' && only(rest + 1, DIGITS)));
}

static bool repository_is_valid(const char *text)
{
    for (;;) {
        size_t word = strspn(text, LOWER DIGITS);
        if (word == 0)
            return false;
        text += word;
        if (text[0] == '\0')
            return true;
        if (text[0] == '-')
            text += strspn(text, "-");
        else if (text_after(text, "__"))
            text += 2;
        else if (strchr("._/", text[0]))
            text++;
        else
            return false;
    }
}

/* The first part names a registry only if it could not be a Docker Hub account. */
static void split_name(const char *name, ImageRef *ref)
{
    size_t first = strcspn(name, "/");
    bool has_host =
        name[first] == '/' && (strcspn(name, ".:" UPPER) < first || text_after(name, "localhost/"));
    const char *path = has_host ? name + first + 1 : name;

    ref->host = has_host ? xstrndup(name, first) : xstrdup(DOCKER_HUB);
    if (text_equal(ref->host, "index." DOCKER_HUB))
        text_replace(&ref->host, DOCKER_HUB);
    bool official = text_equal(ref->host, DOCKER_HUB) && !strchr(path, '/');
    ref->repository = xasprintf("%s%s", official ? "library/" : "", path);
}

static void split(const char *text, ImageRef *ref)
{
    AUTO_FREE char *name = xstrndup(text, strcspn(text, "@"));
    if (text[strlen(name)] == '@')
        ref->digest = xstrdup(text + strlen(name) + 1);
    char *colon = strrchr(name, ':');
    if (colon && !strchr(colon, '/')) {
        ref->tag = xstrdup(colon + 1);
        *colon = '\0';
    }
    split_name(name, ref);
}

static const char *find_fault(const char *text, const ImageRef *ref)
{
    if (text[0] == '\0')
        return "it is empty";
    if (strstr(text, "://"))
        return "it starts with a URL scheme";
    if (strpbrk(text, " \t\r\n"))
        return "it holds white space";
    if (is_hex(text, 64))
        return "it is an image ID";
    if (!host_is_valid(ref->host))
        return "its registry is not a host name with an optional port";
    if (strpbrk(ref->repository, UPPER))
        return "its repository has capital letters";
    if (!repository_is_valid(ref->repository))
        return "its repository must be letters and digits, joined by '.', '_', '-' or '/'";
    if (strlen(ref->host) + 1 + strlen(ref->repository) > NAME_LIMIT)
        return "its name is over 255 characters long";
    if (ref->tag && !tag_is_valid(ref->tag))
        return "its tag must be 1 to 128 letters, digits, '_', '.' or '-', and not start with "
               "'.' or '-'";
    if (ref->digest && !image_digest_is_valid(ref->digest))
        return "its digest must be 'sha256:' and 64 lowercase hex digits";
    return NULL;
}

int image_ref_parse(const char *text, ImageRef *ret, Error *err)
{
    ImageRef ref = {0};

    split(text, &ref);
    const char *fault = find_fault(text, &ref);
    if (fault) {
        image_ref_clear(&ref);
        (void)error_set(err, -EINVAL, "'%.300s' is not an image reference: %s", text, fault);
        return error_fix(err, "write [REGISTRY/]REPOSITORY[:TAG][@sha256:DIGEST], as in a pod's "
                              "image field");
    }
    if (ref.digest)
        text_replace(&ref.tag, NULL);
    else if (!ref.tag)
        ref.tag = xstrdup("latest");
    *ret = ref;
    return 0;
}

char *image_ref_format(const ImageRef *ref)
{
    return xasprintf("%s/%s%c%s", ref->host, ref->repository, ref->digest ? '@' : ':',
                     ref->digest ? ref->digest : ref->tag);
}

void image_ref_clear(ImageRef *ref)
{
    free(ref->host);
    free(ref->repository);
    free(ref->tag);
    free(ref->digest);
    *ref = (ImageRef){0};
}

int image_ref_normalize(const char *text, char **ret, Error *err)
{
    AUTO_IMAGE_REF ImageRef ref = {0};

    if (image_ref_parse(text, &ref, err) < 0)
        return error_code(err);
    *ret = image_ref_format(&ref);
    return 0;
}
