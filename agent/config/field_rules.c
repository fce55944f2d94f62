#include "config/field_rules.h"

#include <strings.h>

#include "base/duration.h"
#include "base/version.h"
#include "net/url.h"
#include "types/pool.h"

#define DIGITS "0123456789"
#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz"
#define LETTERS LOWER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

static bool is_made_of(const char *text, const char *characters)
{
    return *text && text[strspn(text, characters)] == '\0';
}

static bool is_one_word(const char *text)
{
    for (; *text; text++) {
        if ((unsigned char)*text <= ' ' || *text == 0x7f)
            return false;
    }
    return true;
}

const char *wants_version(const char *text)
{
    return version_request_is_valid(text) ? NULL : "a version such as \"580\" or \">=535\"";
}

const char *wants_sha256(const char *text)
{
    return strlen(text) == 64 && is_made_of(text, DIGITS "abcdefABCDEF")
               ? NULL
               : "the 64 hex digits that sha256sum prints";
}

const char *wants_location(const char *text)
{
    bool known = text_after(text, "https://") || text_after(text, "http://") ||
                 text_after(text, "s3://") || text_after(text, "file:///") || *text == '/';
    return known && is_one_word(text) ? NULL
                                      : "an https, http, s3 or file URL, or an absolute path";
}

const char *wants_path(const char *text)
{
    return *text == '/' && !strstr(text, "..") && is_made_of(text, LETTERS DIGITS "/._-+@")
               ? NULL
               : "an absolute path of letters, digits and / . _ - + @";
}

const char *wants_word(const char *text)
{
    return is_one_word(text) && !strpbrk(text, "\\\"'") ? NULL : "one word, with no blank or quote";
}

const char *wants_mig_profile(const char *text)
{
    return strstr(text, "g.") && is_made_of(text, LETTERS DIGITS ".+-")
               ? NULL
               : "a MIG profile such as 1g.5gb";
}

/* It becomes a label's value, and the start of its overlays' names. */
const char *wants_pool_name(const char *text)
{
    return is_made_of(text, LOWER_CASE DIGITS "-") && strlen(text) <= 40 && *text != '-' &&
                   !text_ends_with(text, "-")
               ? NULL
               : "up to 40 lower-case letters and digits, with '-' between them";
}

const char *wants_instance_type(const char *text)
{
    const char *dot = strchr(text, '.');
    return is_made_of(text, LETTERS DIGITS ".-") && strlen(text) <= 40 && strchr(LETTERS, *text) &&
                   dot && dot[1] && !strchr(dot + 1, '.') && !text_ends_with(text, "-")
               ? NULL
               : "one family and size, as in g4dn.xlarge, or a list of them";
}

const char *wants_karpenter_duration(const char *text)
{
    int64_t ms = 0;
    return strcasecmp(text, "Never") == 0 ||
                   (is_made_of(text, DIGITS "hms") && !strstr(text, "ms") &&
                    !text_equal(text, "0") && duration_parse(text, &ms))
               ? NULL
               : "whole hours, minutes and seconds, such as 720h, 1h30m or 0s, or Never";
}

const char *wants_iam_name(const char *text)
{
    return is_made_of(text, text_after(text, "arn:") ? LETTERS DIGITS "+=,.@_-:/"
                                                     : LETTERS DIGITS "+=,.@_-") &&
                   !text_ends_with(text, "/")
               ? NULL
               : "its name in IAM, or its ARN";
}

static bool is_id_or_tag(const char *text, const char *id_prefix)
{
    const char *id = text_after(text, id_prefix);
    const char *equals = strchr(text, '=');
    if (!equals)
        return id && is_made_of(id, DIGITS "abcdef");
    return equals > text && equals[1] && is_made_of(text, LETTERS DIGITS " +-=._:/@*");
}

const char *wants_subnet(const char *text)
{
    return is_id_or_tag(text, "subnet-") ? NULL
                                         : "an id such as subnet-0abc1234, or a tag as KEY=VALUE";
}

const char *wants_security_group(const char *text)
{
    return is_id_or_tag(text, "sg-") ? NULL : "an id such as sg-0abc1234, or a tag as KEY=VALUE";
}

const char *wants_capacity_reservation(const char *text)
{
    return is_id_or_tag(text, "cr-") ? NULL : "an id such as cr-0abc1234, or a tag as KEY=VALUE";
}

const char *wants_placement_group(const char *text)
{
    const char *id = text_after(text, "pg-");
    if (text_after(text, "arn:") || (id && strlen(id) == 17 && is_made_of(id, DIGITS "abcdef")))
        return "the group's name, not its id or ARN";
    return strlen(text) <= 255 && text_is_ascii(text) && !strpbrk(text, "\n\r\t")
               ? NULL
               : "a name of up to 255 ASCII characters";
}

const char *wants_ami(const char *text)
{
    const char *release = text_after(text, AMI_ALIAS_PREFIX);
    const char *id = text_after(text, "ami-");
    if (id && is_made_of(id, LETTERS DIGITS) && !is_made_of(id, DIGITS "abcdef"))
        return "an id such as ami-0abc1234, or a name with a '*' at its end";
    bool valid =
        release ? text_equal(release, "latest") ||
                      (*release == 'v' && strlen(release) == 9 && is_made_of(release + 1, DIGITS))
                : is_made_of(text, LETTERS DIGITS "()[] ./-_*");
    return valid ? NULL
                 : "an AMI's id or name, the path of an SSM parameter, " AMI_NEWEST_STOCK
                   " or a release such as " AMI_ALIAS_PREFIX "v20260724";
}

const char *wants_volume_size(const char *text)
{
    return volume_size_gib(text) ? NULL : "a whole size such as 100Gi or 1Ti, up to 59000Gi";
}

const char *wants_arn_or_id(const char *text)
{
    return is_made_of(text, LETTERS DIGITS ":/_-") ? NULL : "its id, alias or ARN";
}

const char *wants_tarball(const char *text)
{
    const char *object = text_after(text, "s3://");
    const char *key = object ? strchr(object, '/') : NULL;
    bool is_web = text_after(text, "https://") || text_after(text, "http://");
    AUTO_URL Url url = {0};
    if (!is_one_word(text) || !(key ? key > object && key[1] : is_web && url_parse(text, &url)))
        return "an https:// or http:// URL, or s3://BUCKET/KEY";
    const char *path = key ? key : url.path;
    return text_ends_with(path, ".rpm") || text_ends_with(path, ".deb")
               ? "the URL of gpuboot's .tar.gz, which needs no package manager"
               : NULL;
}
