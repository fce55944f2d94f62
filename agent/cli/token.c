#include <stdio.h>

#include "aws/partition.h"
#include "aws/token.h"
#include "base/clock.h"
#include "base/log.h"
#include "cli/arguments.h"
#include "cli/commands.h"
#include "format/json.h"
#include "offer/plugin_wait.h"

#define CREDENTIALS_TIMEOUT_MS (30 * SECOND_MS)

static void print_credential(const EksToken *token)
{
    const char *request_text = getenv("KUBERNETES_EXEC_INFO");
    AUTO_JSON cJSON *request = request_text ? cJSON_Parse(request_text) : NULL;
    const char *version = json_string(request, "apiVersion");
    char expiry[CLOCK_TEXT_SIZE];
    clock_format_utc(token->expires, expiry);

    AUTO_JSON cJSON *credential = cJSON_CreateObject();
    json_set_string(credential, "kind", "ExecCredential");
    json_set_string(credential, "apiVersion",
                    version ? version : "client.authentication.k8s.io/v1beta1");
    (void)json_ensure_object(credential, "spec");
    cJSON *status = json_ensure_object(credential, "status");
    json_set_string(status, "expirationTimestamp", expiry);
    json_set_string(status, "token", token->text);
    AUTO_FREE char *text = json_format(credential);
    fputs(text, stdout);
}

int command_token(int argc, char **argv)
{
    const char *cluster = NULL;
    const char *region = getenv("AWS_REGION") ? getenv("AWS_REGION") : getenv("AWS_DEFAULT_REGION");
    const Option options[] = {
        {"cluster-name", "NAME", "The cluster's name, or its id on an Outpost", .value = &cluster},
        {"region", "REGION", "The cluster's region (default: $AWS_REGION)", .value = &region},
    };
    const Usage usage = {
        "gpuboot token --cluster-name NAME --region REGION",
        "Prints the kubelet's ExecCredential, as `aws eks get-token` does.",
        "gpuboot token --cluster-name demo --region us-west-2",
        .options = options,
        .option_count = ARRAY_SIZE(options),
    };
    arguments_parse(&usage, argc, argv, NULL);
    if (text_is_empty(cluster) || strpbrk(cluster, " \t\r\n"))
        return arguments_mistake(&usage, "--cluster-name needs the cluster's name");
    if (!region || !region_is_valid(region))
        return arguments_mistake(&usage, "--region needs a region such as us-west-2");

    plugin_wait_listed();
    AUTO(eks_token_clear) EksToken token = {0};
    Error err = {0};
    if (eks_token_make(cluster, region, clock_now_ms() + CREDENTIALS_TIMEOUT_MS, &token, &err) <
        0) {
        log_error(&err);
        return EXIT_FAILURE;
    }
    print_credential(&token);
    return EXIT_SUCCESS;
}
