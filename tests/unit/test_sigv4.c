/* The expected signatures are botocore's, for made-up keys. */
#include "aws/sigv4.h"
#include "base/process.h"
#include "unit.h"

#define APRIL_28_2023 1682640000

static const Credentials keys = {"AKIDEXAMPLE", "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY",
                                 .session_token = "a/b+c=="};

static void a_presigned_url(void **state)
{
    SignedRequest request = {
        "GET",
        "https://sts.us-west-2.amazonaws.com/?Action=GetCallerIdentity&Version=2011-06-15",
        ARGV("x-k8s-aws-id:test-cluster"),
        NULL,
        "sts",
        "us-west-2",
        APRIL_28_2023};
    AUTO_FREE char *url = sigv4_presign(&request, &keys, 60);
    (void)state;
    assert_contains(url, "&X-Amz-Security-Token=a%2Fb%2Bc%3D%3D&");
    assert_contains(url, "=c70432b19ddc560ee2319923ee8a99fadefebb1b13b3cb35407741e72ef85c0d");
}

static void signed_headers(void **state)
{
    SignedRequest request = {
        "POST",
        "https://ec2.us-west-2.amazonaws.com/",
        ARGV("content-type:application/x-www-form-urlencoded"),
        "Action=DescribeInstances&Version=2016-11-15&InstanceId.1=i-1234567890abcdef0",
        "ec2",
        "us-west-2",
        APRIL_28_2023};
    AUTO_LIST StringList headers = {0};
    (void)state;
    sigv4_sign(&request, &keys, &headers);
    AUTO_FREE char *text = list_join(&headers, "\n");
    assert_contains(text, "=5239d2d7b08beb33af6565b10e23b2bf558a858ef9b8ca514d9a24b2add87687");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_presigned_url),
        cmocka_unit_test(signed_headers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
