#include <stdio.h>

#include "aws/ecr.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "cli/arguments.h"
#include "cli/commands.h"
#include "format/json.h"
#include "node/environment.h"

#define REQUEST_SIZE_LIMIT ((size_t)1 << 20)
/* The kubelet gives a provider one minute. */
#define LOGIN_TIMEOUT_MS (50 * SECOND_MS)

static int read_host(char **ret, Error *err)
{
    AUTO_BUFFER Buffer text = {0};
    AUTO_JSON cJSON *request = NULL;
    if (file_read_fd(STDIN_FILENO, REQUEST_SIZE_LIMIT, &text) == 0)
        (void)json_parse(buffer_text(&text), text.size, &request, err);
    const char *image = json_string(request, "image");
    if (!image) {
        (void)error_set(err, -EINVAL, "standard input is not a CredentialProviderRequest");
        return error_fix(err, "send JSON with the member \"image\", as the kubelet does");
    }
    *ret = xstrndup(image, strcspn(image, "/"));
    if (ecr_is_private_registry(*ret) || ecr_is_public_registry(*ret))
        return 0;
    (void)error_set(err, -EINVAL, "%.200s is not an ECR registry", *ret);
    return error_fix(err, "list only ECR's hosts under matchImages");
}

static void print_response(const char *host, const EcrLogin *login)
{
    long long seconds = (long long)(login->expires - time(NULL)) / 2;
    AUTO_FREE char *duration = xasprintf("%llds", seconds > 0 ? seconds : 0);
    cJSON *entry = cJSON_CreateObject();
    json_set_string(entry, "username", login->username);
    json_set_string(entry, "password", login->password);

    AUTO_JSON cJSON *response = cJSON_CreateObject();
    json_set_string(response, "kind", "CredentialProviderResponse");
    json_set_string(response, "apiVersion", "credentialprovider.kubelet.k8s.io/v1");
    json_set_string(response, "cacheKeyType", "Registry");
    json_set_string(response, "cacheDuration", duration);
    json_set(json_ensure_object(response, "auth"), host, entry);
    AUTO_FREE char *text = json_format(response);
    fputs(text, stdout);
}

int command_credential_provider(int argc, char **argv)
{
    const Usage usage = {
        "gpuboot credential-provider",
        "Answers the kubelet's CredentialProviderRequest on standard input with a login for ECR.",
        .example = "echo '{\"image\": \"public.ecr.aws/a/b\"}' | gpuboot credential-provider"};
    arguments_parse(&usage, argc, argv, NULL);

    AUTO_FREE char *host = NULL;
    AUTO(ecr_login_clear) EcrLogin login = {0};
    Error err = {0};
    if (read_host(&host, &err) < 0) {
        log_error(&err);
        return EXIT_USAGE;
    }
    environment_export(&(Config){0});
    if (ecr_login(host, clock_now_ms() + LOGIN_TIMEOUT_MS, &login, &err) < 0) {
        log_error(&err);
        return EXIT_FAILURE;
    }
    print_response(host, &login);
    return EXIT_SUCCESS;
}
