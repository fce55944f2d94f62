#include "catalog/eni_limits.h"

#include "base/text.h"
#include "format/cel.h"

/* The kubelet's own default. */
#define UNKNOWN_TYPE_MAX_PODS 110

typedef struct FamilyRow {
    const char *families;
    const char *sizes; /* each run of sizes is followed by their INTERFACES/ADDRESSES */
} FamilyRow;

/* EC2's DescribeInstanceTypes, as gathered in awslabs/amazon-eks-ami v20260724 (MIT-0). */
static const FamilyRow rows[] = {
    {"a1", "medium 2/4 large 3/10 xlarge 2xlarge 4/15 4xlarge metal 8/30"},
    {"bmn-sf1 u-18tb1 u-24tb1", "metal 15/50"},
    {"c1", "medium 2/6 xlarge 4/15"},
    {"c3 c4 r3", "large 3/10 xlarge 2xlarge 4/15 4xlarge 8xlarge 8/30"},
    {"c5 c5d",
     "large 3/10 xlarge 2xlarge 4/15 4xlarge 9xlarge 12xlarge 8/30 18xlarge 24xlarge metal "
     "15/50"},
    {"c5a c5ad m5 m5d m5dn m5n r5 r5b r5d r5dn r5n",
     "large 3/10 xlarge 2xlarge 4/15 4xlarge 8xlarge 12xlarge 8/30 16xlarge 24xlarge metal "
     "15/50"},
    {"c5n", "large 3/10 xlarge 2xlarge 4/15 4xlarge 9xlarge 8/30 18xlarge metal 15/50"},
    {"c6a m6a r6a",
     "large 3/10 xlarge 2xlarge 4/15 4xlarge 8xlarge 12xlarge 8/30 16xlarge 24xlarge 32xlarge "
     "48xlarge metal 15/50"},
    {"c6g c6gd c7g c7gd c7gn m6g m6gd m7g m7gd r6g r6gd r7g r7gd x2gd",
     "medium 2/4 large 3/10 xlarge 2xlarge 4/15 4xlarge 8xlarge 12xlarge 8/30 16xlarge metal "
     "15/50"},
    {"c6gn",
     "medium 2/4 large 3/10 xlarge 2xlarge 4/15 4xlarge 8xlarge 12xlarge 8/30 16xlarge 15/50"},
    {"c6i c6id m6i m6id r6i r6id",
     "large 3/10 xlarge 2xlarge 4/15 4xlarge 8xlarge 12xlarge 8/30 16xlarge 24xlarge 32xlarge "
     "metal 15/50"},
    {"c6in m6idn m6in r6idn r6in",
     "large 3/10 xlarge 2xlarge 4/15 4xlarge 8xlarge 12xlarge 8/30 16xlarge 24xlarge 15/50 "
     "32xlarge metal 8/50"},
    {"c7a m7a r7a",
     "medium 2/4 large 3/10 xlarge 2xlarge 4/15 4xlarge 8xlarge 12xlarge 8/30 16xlarge "
     "24xlarge 32xlarge 48xlarge metal-48xl 15/50"},
    {"c7i i7i i8g m7i r7i",
     "large 3/10 xlarge 2xlarge 4/15 4xlarge 8xlarge 12xlarge 8/30 16xlarge 24xlarge 48xlarge "
     "metal-24xl metal-48xl 15/50"},
    {"c7i-flex m7i-flex",
     "large 3/10 xlarge 2xlarge 4/15 4xlarge 8xlarge 12xlarge 8/30 16xlarge 15/50"},
    {"c8a m8a r8a",
     "medium 2/4 large 3/20 xlarge 4/20 2xlarge 4/40 4xlarge 8/40 8xlarge 10/40 12xlarge 12/64 "
     "16xlarge 24xlarge metal-24xl 16/64 48xlarge metal-48xl 24/64"},
    {"c8g c8gd m8g m8gd r8g r8gd x8g",
     "medium 2/4 large 3/10 xlarge 2xlarge 4/15 4xlarge 8xlarge 12xlarge 8/30 16xlarge "
     "24xlarge 48xlarge metal-24xl metal-48xl 15/50"},
    {"c8gb c8gn m8gb m8gn r8gb r8gn",
     "medium 2/4 large 3/10 xlarge 2xlarge 4/15 4xlarge 8/30 8xlarge 10/30 12xlarge 12/30 "
     "16xlarge 16/50 24xlarge metal-24xl 24/50 48xlarge metal-48xl 12/50"},
    {"c8i c8id m8i m8id r8i r8id",
     "large 3/20 xlarge 2xlarge 4/30 4xlarge 8/50 8xlarge 10/50 12xlarge 12/50 16xlarge "
     "24xlarge 16/64 32xlarge 48xlarge 96xlarge metal-48xl metal-96xl 24/64"},
    {"c8i-flex m8i-flex r8i-flex",
     "large 3/20 xlarge 2xlarge 4/30 4xlarge 8/50 8xlarge 10/50 12xlarge 12/50 16xlarge 16/64"},
    {"c8ib c8in m8ib m8idb m8idn m8in r8ib r8idb r8idn r8in",
     "large 4/20 xlarge 2xlarge 4/30 4xlarge 8xlarge 8/50 12xlarge 12/50 16xlarge 24xlarge "
     "32xlarge 16/64 48xlarge metal-48xl 24/64 96xlarge metal-96xl 12/64"},
    {"c8ine m8ine", "large 4/20 xlarge 2xlarge 4/30 4xlarge 8xlarge 8/50 12xlarge 12/50"},
    {"c9g c9gd m9g m9gd",
     "medium 2/20 large 3/20 xlarge 2xlarge 4/30 4xlarge 8/50 8xlarge 10/50 12xlarge 12/50 "
     "16xlarge 16/64 24xlarge 48xlarge metal-48xl 24/64"},
    {"cr1 hs1", "8xlarge 8/30"},
    {"d2 i2", "xlarge 2xlarge 4/15 4xlarge 8xlarge 8/30"},
    {"d3", "xlarge 4/3 2xlarge 4/5 4xlarge 4/10 8xlarge 3/20"},
    {"d3en", "xlarge 4/3 2xlarge 4/5 4xlarge 4/10 6xlarge 4/15 8xlarge 4/20 12xlarge 3/30"},
    {"f1", "2xlarge 4/15 4xlarge 8/30 16xlarge 8/50"},
    {"p3", "2xlarge 4/15 8xlarge 16xlarge 8/30"},
    {"dl1 dl2q p3dn p4d p4de", "24xlarge 15/50"},
    {"f2", "6xlarge 12xlarge 8/30 48xlarge 15/50"},
    {"g4ad", "xlarge 2xlarge 2/4 4xlarge 3/10 8xlarge 4/15 16xlarge 8/30"},
    {"g4dn", "xlarge 2xlarge 4xlarge 3/10 8xlarge 16xlarge 4/15 12xlarge 8/30 metal 15/50"},
    {"g5",
     "xlarge 2xlarge 4/15 4xlarge 8xlarge 16xlarge 8/30 12xlarge 24xlarge 15/50 48xlarge 7/50"},
    {"g5g", "xlarge 2xlarge 4/15 4xlarge 8xlarge 8/30 16xlarge metal 15/50"},
    {"g6", "xlarge 2xlarge 4/15 4xlarge 8xlarge 12xlarge 8/30 16xlarge 24xlarge 48xlarge 15/50"},
    {"g6e",
     "xlarge 2xlarge 4/15 4xlarge 8xlarge 8/30 12xlarge 10/30 16xlarge 15/50 24xlarge 48xlarge "
     "10/50"},
    {"g6f", "large 2/10 xlarge 2xlarge 4/15 4xlarge 8/30"},
    {"g7", "2xlarge 4/64 4xlarge 8/64 8xlarge 10/64 12xlarge 48xlarge 12/64 24xlarge 24/64"},
    {"g7e", "2xlarge 4/64 4xlarge 8xlarge 8/64 12xlarge 24xlarge 48xlarge 10/64"},
    {"gr6", "4xlarge 8xlarge 8/30"},
    {"gr6f", "4xlarge 8/30"},
    {"h1", "2xlarge 4/15 4xlarge 8xlarge 8/30 16xlarge 8/50"},
    {"hpc6a p5e", "48xlarge 2/50"},
    {"hpc6id", "32xlarge 1/50"},
    {"hpc7a", "12xlarge 24xlarge 48xlarge 96xlarge 2/50"},
    {"hpc7g", "4xlarge 8xlarge 16xlarge 4/50"},
    {"hpc8a", "96xlarge 2/50"},
    {"i3 i4g im4gn r4", "large 3/10 xlarge 2xlarge 4/15 4xlarge 8xlarge 8/30 16xlarge 15/50"},
    {"i3en", "large 3/10 xlarge 2xlarge 3xlarge 4/15 6xlarge 12xlarge 8/30 24xlarge metal 15/50"},
    {"i4i", "large 3/10 xlarge 2xlarge 4/15 4xlarge 8xlarge 12xlarge 8/30 16xlarge 32xlarge metal "
            "15/50 24xlarge 15/30"},
    {"i7ie", "large 3/10 xlarge 2xlarge 3xlarge 4/15 6xlarge 8/30 12xlarge 8/50 18xlarge 24xlarge "
             "48xlarge metal-24xl metal-48xl 15/50"},
    {"i8ge", "large 3/10 xlarge 2xlarge 4/15 3xlarge 6/30 6xlarge 10/30 12xlarge 12/30 18xlarge "
             "24xlarge metal-24xl 16/50 48xlarge metal-48xl 24/50"},
    {"inf1", "xlarge 2xlarge 4/10 6xlarge 8/30 24xlarge 11/30"},
    {"inf2", "xlarge 4/15 8xlarge 8/30 24xlarge 48xlarge 15/50"},
    {"is4gen", "medium 2/4 large 3/10 xlarge 2xlarge 4/15 4xlarge 8xlarge 8/30"},
    {"m1", "small 2/4 medium 2/6 large 3/10 xlarge 4/15"},
    {"m2", "xlarge 4/15 2xlarge 4/30 4xlarge 8/30"},
    {"m3", "medium 2/6 large 3/10 xlarge 4/15 2xlarge 4/30"},
    {"m4", "large 2/10 xlarge 2xlarge 4/15 4xlarge 10xlarge 16xlarge 8/30"},
    {"m5a m5ad r5a r5ad",
     "large 3/10 xlarge 2xlarge 4/15 4xlarge 8xlarge 12xlarge 8/30 16xlarge 24xlarge 15/50"},
    {"m5zn z1d", "large 3/10 xlarge 2xlarge 4/15 3xlarge 6xlarge 8/30 12xlarge metal 15/50"},
    {"m8azn", "medium 3/4 large xlarge 4/20 3xlarge 6xlarge 8/40 12xlarge 24xlarge metal-12xl "
              "metal-24xl 16/64"},
    {"mac-m3ultra mac-m4 mac-m4max mac-m4pro mac1 mac2 mac2-m1ultra mac2-m2 mac2-m2pro",
     "metal 8/30"},
    {"p5", "4xlarge 4/30 48xlarge 2/50"},
    {"p5en p6-b200 p6-b300", "48xlarge 4/50"},
    {"r7iz", "large 3/10 xlarge 2xlarge 4/15 4xlarge 8xlarge 12xlarge 8/30 16xlarge 32xlarge "
             "metal-16xl metal-32xl 15/50"},
    {"t1", "micro 2/2"},
    {"t2", "nano micro 2/2 small 3/4 medium 3/6 large 3/12 xlarge 2xlarge 3/15"},
    {"t3 t4g", "nano micro 2/2 small 3/4 medium 3/6 large 3/12 xlarge 2xlarge 4/15"},
    {"t3a", "nano micro 2/2 small 2/4 medium 3/6 large 3/12 xlarge 2xlarge 4/15"},
    {"trn1", "2xlarge 4/15 32xlarge 5/50"},
    {"trn1n", "32xlarge 5/50"},
    {"trn2", "3xlarge 2/15 48xlarge 2/50"},
    {"u-12tb1 u-9tb1", "metal 5/30"},
    {"u-3tb1", "56xlarge 8/30"},
    {"u-6tb1", "56xlarge 112xlarge 15/50 metal 5/30"},
    {"u7i-12tb", "224xlarge 15/50"},
    {"u7i-6tb u7i-8tb", "112xlarge 15/50"},
    {"u7in-16tb u7in-24tb u7in-32tb", "224xlarge 8/50"},
    {"vt1", "3xlarge 4/15 6xlarge 8/30 24xlarge 15/50"},
    {"x1", "16xlarge 32xlarge 8/30"},
    {"x1e", "xlarge 3/10 2xlarge 4xlarge 8xlarge 4/15 16xlarge 32xlarge 8/30"},
    {"x2idn", "16xlarge 24xlarge 32xlarge metal 15/50"},
    {"x2iedn", "xlarge 2xlarge 4/15 4xlarge 8xlarge 8/30 16xlarge 24xlarge 32xlarge metal 15/50"},
    {"x2iezn", "2xlarge 4/15 4xlarge 6xlarge 8xlarge 8/30 12xlarge metal 15/50"},
    {"x8aedz",
     "large xlarge 4/20 3xlarge 6xlarge 8/40 12xlarge 24xlarge metal-12xl metal-24xl 16/64"},
    {"x8i", "large 3/20 xlarge 2xlarge 4/30 4xlarge 8/50 8xlarge 10/50 12xlarge 12/50 16xlarge "
            "24xlarge 16/64 32xlarge 48xlarge 64xlarge 96xlarge metal-48xl metal-96xl 24/64"},
};

/* The place of word among the blank-separated words, or NULL. */
static const char *find_word(const char *words, const char *word)
{
    size_t length = strlen(word);
    for (const char *at = words; *at; at += strspn(at, " ")) {
        size_t span = strcspn(at, " ");
        if (span == length && memcmp(at, word, length) == 0)
            return at;
        at += span;
    }
    return NULL;
}

bool eni_limits_find(const char *instance_type, EniLimits *ret)
{
    const char *dot = instance_type ? strchr(instance_type, '.') : NULL;
    if (!dot || strchr(dot, '/'))
        return false;

    AUTO_FREE char *family = xstrndup(instance_type, (size_t)(dot - instance_type));
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        const char *size =
            find_word(rows[i].families, family) ? find_word(rows[i].sizes, dot + 1) : NULL;
        if (!size)
            continue;
        const char *slash = strchr(size, '/');
        ret->interfaces = atoi(memrchr(size, ' ', (size_t)(slash - size)));
        ret->addresses_per_interface = atoi(slash + 1);
        return true;
    }
    return false;
}

int eni_limits_max_pods(EniLimits limits)
{
    if (limits.interfaces <= 0)
        return UNKNOWN_TYPE_MAX_PODS;
    /* Each interface keeps one address; kube-proxy and the CNI use the host's network. */
    return limits.interfaces * (limits.addresses_per_interface - 1) + 2;
}

int eni_limits_evaluate(EniLimits limits, const char *expression, int *ret, Error *err)
{
    *ret = eni_limits_max_pods(limits);
    if (text_is_empty(expression) || limits.interfaces <= 0)
        return 0;

    const CelVariable variables[] = {
        {"default_enis", limits.interfaces},
        {"ips_per_eni", limits.addresses_per_interface},
        {"max_pods", *ret},
    };
    int64_t value = 0;
    if (cel_evaluate_int(expression, variables, ARRAY_SIZE(variables), &value, err) < 0)
        return error_fix(err, "write a CEL expression over default_enis, ips_per_eni and max_pods, "
                              "such as \"max_pods < 110 ? max_pods : 110\"");
    if (value < 1 || value > INT32_MAX) {
        (void)error_set(err, -ERANGE, "it gives %lld pods", (long long)value);
        return error_fix(err, "make it give a number from 1 to %d", INT32_MAX);
    }
    *ret = (int)value;
    return 0;
}

void eni_limits_fill(Facts *facts)
{
    EniLimits limits = {0};
    if (facts->network_interfaces == 0 && eni_limits_find(facts->instance_type, &limits)) {
        facts->network_interfaces = limits.interfaces;
        facts->addresses_per_interface = limits.addresses_per_interface;
    }
}
