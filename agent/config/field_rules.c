#include "config/field_rules.h"

#include <strings.h>

#include "base/duration.h"
#include "base/file.h"
#include "base/redact.h"
#include "base/spelling.h"
#include "base/version.h"
#include "net/url.h"
#include "types/model.h"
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

const char *wants_s3_prefix(const char *text)
{
    AUTO_MODEL_SOURCE ModelSource place = {0};
    Error err = {0};
    return model_source_parse(text, &place, &err) == 0 && !place.is_hub
               ? NULL
               : "s3://BUCKET/PREFIX/, with the bucket's name in lower case";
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

const char *wants_directory(const char *text)
{
    static const char *const kept[] = {"/proc", "/sys", "/run/gpuboot", "/run/gpuboot-models"};
    AUTO_FREE char *path = path_tidy(xstrdup(text));
    bool is_kept = text_equal(path, "/");
    for (size_t i = 0; i < ARRAY_SIZE(kept); i++)
        is_kept |= path_is_within(path, kept[i]);
    if (is_kept || strlen(path) > 1024)
        return "a directory of its own, such as /mnt/models";
    return wants_path(text);
}

const char *wants_dns_label(const char *text)
{
    return is_made_of(text, LOWER_CASE DIGITS "-") && strlen(text) <= 63 && *text != '-' &&
                   !text_ends_with(text, "-")
               ? NULL
               : "up to 63 lower-case letters and digits, with '-' between them";
}

const char *wants_mount_path(const char *text)
{
    AUTO_FREE char *path = path_tidy(xstrdup(text));
    /* A read-only mount on these would leave no container able to start. */
    bool is_needed = path_is_within(path, "/dev") ||
                     spelling_is_listed("/bin /etc /lib /lib64 /run /sbin /usr /usr/bin /usr/lib "
                                        "/usr/lib64 /var /var/run",
                                        path);
    return strcasecmp(text, "none") == 0 || (!is_needed && !wants_directory(text))
               ? NULL
               : "none, or an absolute path that the container does not need, such as /models/NAME";
}

const char *wants_glob(const char *text)
{
    return *text && *text != '/' && !text_after(text, "./") && !strpbrk(text, "\n\r\t") &&
                   strlen(text) <= 1024
               ? NULL
               : "a glob for paths inside the model, such as *.safetensors or original/*";
}

const char *wants_secret_name(const char *text)
{
    AUTO_FREE char *without_tokens = redact_urls(text);
    AUTO_LIST StringList parts = {0};
    list_split(&parts, text, ":");
    bool is_arn = text_after(text, "arn:");
    bool is_known =
        !is_arn || (parts.count >= 6 && is_made_of(parts.items[3], LOWER_CASE DIGITS "-") &&
                    spelling_is_listed("ssm secretsmanager", parts.items[2]));
    return is_known && text_equal(text, without_tokens) && strlen(text) <= 2048 &&
                   is_made_of(text, is_arn ? LETTERS DIGITS "/_.-:+=@!" : LETTERS DIGITS "/_.-:")
               ? NULL
               : "an SSM parameter's name or a Secrets Manager ARN, and never the token itself";
}

/* It becomes a label's value, and the start of its overlays' names. */
const char *wants_pool_name(const char *text)
{
    return !wants_dns_label(text) && strlen(text) <= 40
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
