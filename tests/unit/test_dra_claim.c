#include "offer/dra_claim.h"
#include "unit.h"

#define CONFIG(source, requests, parameters)                                                       \
    "{'source':'From" source "','requests':[" requests "],'opaque':{'driver':'gpu.nvidia.com',"    \
    "'parameters':{'apiVersion':'resource.nvidia.com/v1beta1'," parameters "}}}"
#define GPU "'kind':'GpuConfig'"
#define MPS GPU ",'sharing':{'strategy':'MPS'}"
#define SLICING GPU ",'sharing':{'strategy':'TimeSlicing'"
#define TOLERANT                                                                                   \
    "{'name':'t','exactly':{'tolerations':[{}]}},{'name':'a','firstAvailable':[{'name':'b'},{'"    \
    "name':'t','tolerations':[{}]}]}"

static cJSON *parse(const char *quoted)
{
    AUTO_FREE char *text = xstrdup(quoted);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    cJSON *json = cJSON_Parse(text);
    assert_non_null(json);
    return json;
}

static void assert_judged(const char *result, const char *configs, bool uses_mps, const char *words)
{
    AUTO_JSON cJSON *devices = parse("[{'name':'gpu-0'},{'name':'gpu-1'},{'name':'mig','attributes'"
                                     ":{'type':{'string':'mig'}}}]");
    AUTO_JSON cJSON *faults = parse("{'gpu-1':{'message':'XID 79','fix':'reboot'}}");
    AUTO_FREE char *text =
        xasprintf("{'spec':{'devices':{'requests':[" TOLERANT
                  "]}},'status':{'allocation':{'devices':{'results':[{'driver':'dra.net'},"
                  "{'driver':'gpu.nvidia.com',%s,'request':'a/b'}],'config':[%s]}}}}",
                  result, configs);
    AUTO_JSON cJSON *claim = parse(text);
    Error err = {0};
    int r = dra_claim_check(claim, &(DraStock){devices, faults, uses_mps}, &err);
    if (words ? r == 0 || !strstr(err.message, words) || !*err.fix : r < 0)
        fail_msg("%s gives '%s'", text, err.message);
}

static void a_device_must_be_there_and_fit(void **state)
{
    (void)state;
    assert_judged("'device':'gpu-0'", "", false, NULL);
    assert_judged("'device':'gpu-9'", "", false, "the request a/b: the node has no device gpu-9");
    assert_judged("'device':'gpu-1'", "", false, "gpu-1 is withdrawn: XID 79");
    assert_judged("'device':'gpu-1','adminAccess':true", "", false, NULL);
    assert_judged("'device':'gpu-1','request':'t'", "", false, NULL);
    assert_judged("'device':'gpu-1','request':'a/t'", "", false, NULL);
}

static void the_config_that_wins_is_honoured_or_refused_by_name(void **state)
{
    static const struct {
        const char *configs;
        const char *words;
    } cases[] = {
        {CONFIG("Claim", "", SLICING ",'timeSlicingConfig':{'interval':'Default'}}"), NULL},
        {CONFIG("Claim", "'a'", SLICING ",'timeSlicingConfig':{'interval':'Short'}}"),
         "interval Short"},
        {CONFIG("Claim", "'a/b'", MPS), "sharing.strategy MPS"},
        {CONFIG("Claim", "'a/c','ab'", MPS), NULL},
        {CONFIG("Claim", "", GPU) "," CONFIG("Class", "", MPS), NULL},
        {CONFIG("Claim", "", GPU) "," CONFIG("Claim", "", MPS), "MPS"},
        {CONFIG("Class", "", "'kind':'MigDeviceConfig','sharing':{'strategy':'MPS'}"), NULL},
        {CONFIG("Claim", "'a'", "'kind':'MigDeviceConfig'"), "its device takes a GpuConfig"},
        {CONFIG("Claim", "", "'kind':'VfioDeviceConfig'"), "kind VfioDeviceConfig"},
        {CONFIG("Claim", "", GPU ",'shareing':{}"), "field shareing"},
        {CONFIG("Claim", "", GPU ",'sharing':'MPS'"), "value of sharing"},
        {"{'opaque':{'driver':'gpu.nvidia.com','parameters':{'apiVersion':'v2'}}}",
         "apiVersion v2"},
        {"{'opaque':{'driver':'dra.net','parameters':{'mtu':9000}}}", NULL},
    };
    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_judged("'device':'gpu-0'", cases[i].configs, false, cases[i].words);
    assert_judged("'device':'mig'", CONFIG("Class", "", MPS), false, NULL);
    assert_judged("'device':'gpu-0'", CONFIG("Claim", "", MPS), true, NULL);
    assert_judged(
        "'device':'gpu-0'",
        CONFIG("Claim", "", GPU ",'sharing':{'strategy':'MPS','mpsConfig':{'multiUser':true}}"),
        true, "field sharing.mpsConfig.multiUser");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_device_must_be_there_and_fit),
        cmocka_unit_test(the_config_that_wins_is_honoured_or_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
