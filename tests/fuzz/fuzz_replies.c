/* What comes over a connection: AWS, IMDS, the API server, a registry, and gRPC in both roles. */
#include <sys/socket.h>
#include <sys/un.h>

#include "aws/credentials.h"
#include "aws/ec2.h"
#include "aws/ecr.h"
#include "aws/eks.h"
#include "aws/s3_list.h"
#include "aws/signals.h"
#include "base/clock.h"
#include "base/process.h"
#include "common/jail.h"
#include "common/peer.h"
#include "common/script.h"
#include "image/containerd/cri.h"
#include "image/containerd/store.h"
#include "image/use_cri.h"
#include "kube/client.h"
#include "kube/node_patch.h"
#include "net/grpc_server.h"
#include "offer/kubelet_api.pb-c.h"

#define REGION "us-west-2"
#define SERVER_SOCKET "/server"

/* Each retry takes a piece, so retries end without any pause. */
void __wrap_clock_sleep_ms(int64_t duration_ms);
void __wrap_clock_sleep_ms(int64_t duration_ms)
{
    (void)duration_ms;
}

static int64_t soon(void)
{
    return clock_now_ms() + 2 * SECOND_MS;
}

static void expect_explained(int r, const Error *err)
{
    EXPECT(r >= 0 || (*err->message && (*err->fix || r == PULL_USE_CRI)));
}

static void read_eks(void)
{
    AUTO_FACTS Facts facts = {0};
    Error err = {0};
    int r = eks_describe_cluster("demo", REGION, soon(), &facts.cluster, &err);
    expect_explained(r, &err);
    EXPECT(r < 0 || (*facts.cluster.endpoint && *facts.cluster.cidr));
}

static void read_ec2(void)
{
    AUTO_FREE char *name = NULL;
    int interfaces = 0, addresses = 0;
    Error err = {0};
    expect_explained(ec2_describe_instance("i-1", REGION, soon(), &name, &interfaces, &err), &err);
    int r = ec2_network_limits("g9.large", REGION, soon(), &interfaces, &addresses, &err);
    expect_explained(r, &err);
    EXPECT(r < 0 || (interfaces > 0 && addresses > 0));
}

static void read_ecr(void)
{
    AUTO(ecr_login_clear) EcrLogin login = {0};
    AUTO_FREE char *host = script_next_text();
    Error err = {0};
    expect_explained(ecr_login(host, soon(), &login, &err), &err);
}

static void read_s3(void)
{
    AUTO_LIST StringList keys = {0};
    AUTO_FREE char *url = script_next_text();
    Error err = {0};
    expect_explained(s3_list("bucket", "a/", REGION, soon(), &keys, &err), &err);
    (void)s3_download(url, REGION, "/object", soon(), &err);
}

static void read_signals(void)
{
    const ReportConfig report = {.stack = "stack", .resource = "nodes", .hook_name = "hook"};
    const Facts facts = {.instance_id = "i-1", .region = REGION};
    Error err = {0};
    expect_explained(lifecycle_action_complete(&report, &facts, true, soon(), &err), &err);
    expect_explained(cloudformation_signal(&report, &facts, true, soon(), &err), &err);
}

static void read_role(void)
{
    AUTO_CREDENTIALS Credentials credentials = {0};
    Error err = {0};
    unsetenv("AWS_ACCESS_KEY_ID");
    expect_explained(credentials_get(soon(), &credentials, &err), &err);
    setenv("AWS_ACCESS_KEY_ID", "key", 1);
}

static void make_patch(const cJSON *node)
{
    AUTO_JSON cJSON *counts = cJSON_Parse("{\"nvidia.com/gpu\": \"1000\"}");
    AUTO_JSON cJSON *labels = cJSON_Parse("{\"team\": \"a\"}");
    AUTO_JSON cJSON *patch = NULL;
    const NodeWish wish = {READINESS_FAILED,
                           REASON_GPU_UNHEALTHY,
                           "sick",
                           true,
                           .version = "1",
                           "line",
                           labels,
                           counts,
                           counts};
    EXPECT(node_patch_make(node, &wish, 0, &patch) == NODE_UNCHANGED || patch);
}

static void read_api_server(void)
{
    AUTO(kube_client_free)
    KubeClient *client = kube_client_new(&(KubeTarget){PEER_URL, "", "demo", REGION, "node"});
    AUTO_JSON cJSON *node = NULL;
    AUTO_JSON cJSON *user = NULL;
    Error err = {0};
    int r = kube_get_node(client, &node, &err);
    expect_explained(r, &err);
    if (r == 0)
        make_patch(node);
    expect_explained(kube_who_am_i(client, &user, &err), &err);
    for (int64_t deadline_ms = soon(); clock_left_ms(deadline_ms) > 0;) {
        AUTO_JSON cJSON *changed = NULL;
        if (kube_watch_node(client, -1, deadline_ms, &changed, &err) < 0)
            break;
        if (changed)
            make_patch(changed);
    }
}

static void read_registry(void)
{
    static const char hosts[] = "server = \"" PEER_URL "\"";
    static const char logins[] = "{\"auths\": {\"a.example\": {\"auth\": \"YTpi\"}}}";
    const PullSettings settings = {"/hosts", .kubelet_directory = "", .provider_config = "/none"};
    const ImageRef ref = {.host = "a.example", .repository = "model", .tag = "1"};
    AUTO_REGISTRY Registry *registry = NULL;
    AUTO_IMAGE Image image = {0};
    Error err = {0};
    jail_write("/hosts/a.example/hosts.toml", hosts, strlen(hosts));
    jail_write("/config.json", logins, strlen(logins));
    EXPECT(registry_open(&ref, &settings, soon(), &registry, &err) == 0);
    expect_explained(manifest_resolve(registry, &ref, NULL, &image, &err), &err);
}

/* Through a registry, a changed manifest or config would only ever fail its digest. */
static void read_manifest(void)
{
    AUTO_FREE char *manifest_text = script_next_text();
    AUTO_FREE char *config_text = script_next_text();
    AUTO_JSON cJSON *manifest = cJSON_Parse(manifest_text);
    AUTO_JSON cJSON *config = cJSON_Parse(config_text);
    AUTO_IMAGE Image image = {0};
    Error err = {0};
    const char *chosen = manifest_choose(manifest, "arm64");
    EXPECT(!chosen || image_digest_is_valid(chosen));
    EXPECT(manifest_read_layers(manifest, config, &image, &err) < 0 || image.layer_count > 0);
    for (size_t i = 0; i < image.layer_count; i++)
        EXPECT(image_digest_is_valid(image.layers[i].chain_id) && image.layers[i].size > 0);
}

static void read_containerd(void)
{
    AUTO_GRPC GrpcClient *client = NULL;
    AUTO_FREE char *question = script_next_text();
    AUTO_CRI_IMAGE CriImage image = {0};
    AUTO_FREE char *directory = NULL;
    AUTO_LIST StringList folders = {0};
    Error err = {0};
    EXPECT(grpc_connect(PEER_SOCKET, soon(), &client, &err) == 0);
    const Store store = {client, "lease", soon()};
    int r = *question == 'i'   ? cri_image_status(client, "a", soon(), &image, &err)
            : *question == 'd' ? cri_snapshotter_directory(client, soon(), &directory, &err)
            : *question == 'c' ? cri_image_is_used(client, &image, soon(), &err)
            : *question == 'l' ? store_others_are_pulling(&store, &err)
            : *question == 'm' ? store_prepare_snapshot(&store, "a", "b", &folders, &err)
                               : store_was_unpinned(&store, "a", &err);
    expect_explained(r, &err);
}

static int echo(void *context, const void *request, Buffer *reply, Error *err)
{
    (void)context, (void)err;
    grpc_reply(reply, request);
    return 0;
}

/* The pieces are a method, a body, and bytes that follow the request. */
static void read_kubelet(void)
{
    static const GrpcMethod methods[] = {{"/unary", &kubelet__choices__descriptor, echo, false},
                                         {"/stream", &kubelet__nothing__descriptor, echo, true}};
    AUTO(grpc_server_stop) GrpcServer *server = NULL;
    AUTO_FREE char *method = script_next_text();
    AUTO_BUFFER Buffer body = {0};
    AUTO_BUFFER Buffer request = {0};
    Error err = {0};
    (void)script_next(&body);
    buffer_add(&request, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n");
    peer_add_settings(&request);
    peer_add_headers(&request,
                     ARGV(":method", "POST", ":scheme", "http", ":authority", "a", ":path", method),
                     false);
    peer_add_body(&request, &body, true);
    (void)script_next(&request);

    const GrpcService service = {methods, ARRAY_SIZE(methods), .change_fd = -1};
    struct sockaddr_un address = {AF_UNIX, SERVER_SOCKET};
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    EXPECT(grpc_server_start(SERVER_SOCKET, &service, &server, &err) == 0 &&
           connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0);
    (void)send(fd, request.data, request.size, MSG_NOSIGNAL);
    (void)shutdown(fd, SHUT_WR);
    for (char reply[4096]; TEMP_FAILURE_RETRY(read(fd, reply, sizeof(reply))) > 0;)
        continue;
    EXPECT(grpc_server_open_streams(server) == 0);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    clearenv();
    setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", PEER_URL, 1);
    setenv("AWS_ENDPOINT_URL", PEER_URL, 1);
    setenv("AWS_ACCESS_KEY_ID", "key", 1);
    setenv("AWS_SECRET_ACCESS_KEY", "secret", 1);
    jail_build();
    peer_start();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const Reader readers[] = {
        {"eks", read_eks},           {"ec2", read_ec2},
        {"ecr", read_ecr},           {"s3", read_s3},
        {"signals", read_signals},   {"role", read_role},
        {"api", read_api_server},    {"registry", read_registry},
        {"manifest", read_manifest}, {"containerd", read_containerd},
        {"kubelet", read_kubelet},
    };
    script_run(data, size, readers, ARRAY_SIZE(readers));
    return 0;
}
