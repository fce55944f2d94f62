#include "aws/partition.h"

#include <ctype.h>
#include <strings.h>

#include "base/text.h"

/* From partitions.json of the AWS SDKs. The last row takes every other region. */
static const Partition partitions[] = {
    {"aws-cn", "cn-", "amazonaws.com.cn", "api.amazonwebservices.com.cn"},
    {"aws-eusc", "eusc-", "amazonaws.eu", "api.amazonwebservices.eu"},
    {"aws-iso", "us-iso-", "c2s.ic.gov", "api.aws.ic.gov"},
    {"aws-iso-b", "us-isob-", "sc2s.sgov.gov", "api.aws.scloud"},
    {"aws-iso-e", "eu-isoe-", "cloud.adc-e.uk", "api.cloud-aws.adc-e.uk"},
    {"aws-iso-f", "us-isof-", "csp.hci.ic.gov", "api.aws.hci.ic.gov"},
    {"aws-us-gov", "us-gov-", "amazonaws.com", "api.aws"},
    {"aws", "", "amazonaws.com", "api.aws"},
};

const Partition *partition_of(const char *region)
{
    const Partition *partition = partitions;

    while (!text_after(region ? region : "", partition->region_prefix))
        partition++;
    return partition;
}

bool partition_has_suffix(const char *suffix)
{
    for (size_t i = 0; i < ARRAY_SIZE(partitions); i++) {
        if (text_equal(suffix, partitions[i].suffix))
            return true;
    }
    return false;
}

bool region_is_valid(const char *region)
{
    return !text_is_empty(region) &&
           !region[strspn(region, "abcdefghijklmnopqrstuvwxyz0123456789-")];
}

static bool setting_is_on(const char *name)
{
    const char *value = getenv(name);
    return value && strcasecmp(value, "true") == 0;
}

const char *endpoint_override(const char *service)
{
    AUTO_FREE char *name = xasprintf(
        "AWS_ENDPOINT_URL_%s", text_equal(service, "secretsmanager") ? "secrets-manager" : service);

    for (char *at = name; *at; at++)
        *at = (char)(*at == '-' ? '_' : toupper((unsigned char)*at));
    const char *url = text_is_empty(getenv(name)) ? getenv("AWS_ENDPOINT_URL") : getenv(name);
    return text_is_empty(url) ? NULL : url;
}

char *endpoint_public_url(const char *service, const char *region)
{
    const Partition *partition = partition_of(region);
    const char *fips = setting_is_on("AWS_USE_FIPS_ENDPOINT") ? "-fips" : "";
    bool dual_stack = setting_is_on("AWS_USE_DUALSTACK_ENDPOINT");

    if (text_equal(service, "s3"))
        return xasprintf("https://s3%s%s.%s.%s", fips, dual_stack ? ".dualstack" : "", region,
                         partition->suffix);
    if (dual_stack)
        return xasprintf("https://%s%s.%s.%s", service, fips, region, partition->dual_stack_suffix);
    if (text_after(service, "ecr"))
        return xasprintf("https://api.%s%s.%s.%s", service, fips, region, partition->suffix);
    if (*fips && text_equal(service, "eks") && text_equal(partition->name, "aws"))
        return xasprintf("https://fips.eks.%s.%s", region, partition->suffix);
    /* GovCloud's plain names are its FIPS ones. */
    return xasprintf("https://%s%s.%s.%s", service,
                     text_equal(partition->name, "aws-us-gov") ? "" : fips, region,
                     partition->suffix);
}

char *endpoint_url(const char *service, const char *region)
{
    const char *url = endpoint_override(service);

    if (!url)
        return endpoint_public_url(service, region);
    return xstrndup(url, strlen(url) - text_ends_with(url, "/"));
}
