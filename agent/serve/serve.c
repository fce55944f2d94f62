#include "serve/serve.h"

#include <malloc.h>
#include <poll.h>
#include <systemd/sd-daemon.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/file_events.h"
#include "base/log.h"
#include "net/systemd.h"
#include "node/environment.h"
#include "node/kubelet_settings.h"
#include "nvidia/toolkit_config.h"
#include "offer/plugin_wait.h"
#include "offer/plugins.h"
#include "serve/gpu_labels.h"
#include "serve/health.h"
#include "serve/metrics.h"
#include "serve/node_writer.h"
#include "serve/verdict.h"
#include "state/files.h"
#include "state/plan.h"
#include "state/records.h"
#include "state/warnings.h"

typedef struct Server {
    NodeWriter *writer;
    Plugins plugins;
    Health health;
    Child puller;
    bool puller_runs;
    bool puller_has_run;
    bool metrics_have_failed;
} Server;

static void situation_clear(Situation *situation)
{
    config_clear(&situation->config);
    facts_clear(&situation->facts);
    gpu_inventory_clear(&situation->inventory);
    image_progress_clear(&situation->images);
}

static bool read_situation(Situation *ret)
{
    Error not_yet = {0};
    if (plan_read(&ret->config, &ret->facts, &not_yet) < 0 ||
        timeline_read(&ret->timeline, &not_yet) < 0)
        return false;
    if (ret->config.gpu.enabled)
        (void)gpu_inventory_read(&ret->inventory, &not_yet);
    image_progress_read(&ret->images);
    ret->gate_has_opened = state_is_marked(STATE_GATE_OPENED, ret->facts.instance_id);
    return true;
}

static void mark(StateRecord record, const Situation *situation)
{
    Error err = {0};
    if (state_mark(record, situation->facts.instance_id, &err) < 0)
        log_error(&err);
}

static void tend_puller(Server *server, const Situation *situation)
{
    struct pollfd ended = {server->puller.exit_fd, .events = POLLIN};
    StepState images = situation->timeline.steps[STEP_IMAGES].state;
    Error err = {0};
    if (server->puller_runs && poll(&ended, 1, 0) > 0) {
        (void)process_finish(&server->puller, clock_now_ms());
        server->puller_runs = false;
    }
    if (server->puller_has_run || (images != STEP_DONE && images != STEP_FAILED))
        return;
    server->puller_has_run = true;
    server->puller_runs =
        process_start(ARGV(process_self(), "pull-background"), NULL, &server->puller, &err) == 0;
    if (!server->puller_runs)
        log_error(&err);
}

static void say_what_is_lost(const GpuConfig *gpu)
{
    warning_publish("DevicePluginYielded",
                    "another device plugin offers this node's GPUs, so gpuboot has stopped for "
                    "good. Its sharing settings are lost (mode %s, %d replicas), and pods from "
                    "before may share a GPU with new ones. Any pod under the nvidia runtime now "
                    "gets the GPUs that its "
                    "environment names; keep that plugin off the node and "
                    "replace it, or set gpu.devicePlugin: external",
                    sharing_mode_name(gpu->sharing.mode), gpu->sharing.replicas);
}

/*
 * Many kubelets take the end of our stream for the end of the other plugin's (kubernetes#121994),
 * and that one registers again only with a new kubelet. A restart leaves running pods alone.
 */
static void finish_yield(Server *server)
{
    Error err = {0};
    plugins_offer(&server->plugins, &(Resources){0});
    plugin_wait_set_needed(false);
    if (systemd_restart("kubelet.service", clock_now_ms() + MINUTE_MS, &err) < 0 ||
        file_remove(YIELDING_PATH, &err) < 0)
        log_error(&err);
}

/* NVIDIA's plugin passes GPUs by a variable that the toolkit has been told to ignore. */
static void restore_toolkit(const Situation *situation)
{
    Error err = {0};
    /* In a unit of its own, since this one may not write to /etc. */
    if (file_exists(TOOLKIT_ORIGINAL_PATH) &&
        process_run_argv(ARGV("systemd-run", "--quiet", "--wait", "--collect",
                              situation->facts.gpuboot_path, "restore-toolkit"),
                         clock_now_ms() + 10 * SECOND_MS, &err) < 0)
        log_error(&err);
}

/* Returns whether the built-in plugin is the one that offers this node's GPUs. */
static bool keep_or_yield(Server *server, const Situation *situation, int64_t *wake_ms)
{
    const GpuConfig *gpu = &situation->config.gpu;
    Error ignored = {0};
    if (!gpu->enabled || gpu->external_plugin ||
        situation->timeline.steps[STEP_GPUS].state == STEP_SKIPPED)
        return false;
    if (!state_is_marked(STATE_YIELDED, situation->facts.instance_id)) {
        if (!plugins_find_rival(&server->plugins, situation->facts.instance_id, wake_ms))
            return true;
        if (situation->gate_has_opened)
            (void)file_write_text(YIELDING_PATH, "", 0644, &ignored);
        mark(STATE_YIELDED, situation);
    }
    restore_toolkit(situation);
    say_what_is_lost(gpu);
    if (file_exists(YIELDING_PATH))
        finish_yield(server);
    return false;
}

static void add_counts(const Plugins *plugins, NodeWish *wish)
{
    wish->capacity = cJSON_CreateObject();
    wish->allocatable = cJSON_CreateObject();
    for (size_t i = 0; i < plugins->count; i++) {
        const Resource *resource = plugin_resource(plugins->slots[i].plugin);
        AUTO_FREE char *all = xasprintf("%zu", resource->count);
        AUTO_FREE char *healthy = xasprintf("%zu", resource_count_healthy(resource));
        json_set_string(wish->capacity, resource->name, all);
        json_set_string(wish->allocatable, resource->name, healthy);
    }
}

/* The kubelet sets its labels only as it registers, so a change of them has to come from here. */
static cJSON *make_labels(const Situation *situation, NodeReason reason, bool builtin)
{
    GpuConfig in_force = situation->config.gpu;
    if (reason == REASON_INSTALLING)
        return NULL;
    if (!builtin && !in_force.external_plugin)
        in_force.sharing = (SharingConfig){.replicas = 1};
    cJSON *labels =
        gpu_labels_make(&in_force, &situation->inventory, situation->facts.instance_type);
    AUTO_JSON cJSON *configured = kubelet_labels(&situation->config, &situation->facts);
    json_merge(labels, configured);
    return labels;
}

static void write_metrics(Server *server, const Situation *situation, NodeReason reason)
{
    const char *path = situation->config.report.metrics_file;
    AUTO_FREE char *text = metrics_format(situation, reason);
    Error err = {0};
    bool failed = file_write_text(path ? path : METRICS_PATH, text, 0644, &err) < 0;
    if (failed && !server->metrics_have_failed)
        log_warning("%s; correct report.metricsFile", err.message);
    server->metrics_have_failed = failed;
}

static void tell_node(Server *server, const Situation *situation, Verdict *verdict, bool builtin)
{
    AUTO_FREE char *cuda_warning = verdict_cuda_warning(situation);
    if (cuda_warning)
        warning_publish("ImageNeedsNewerCuda", "%s", cuda_warning);

    AUTO_WISH NodeWish wish = {verdict->reason, buffer_take(&verdict->message),
                               situation->config.report.repair, .warnings = warnings_read()};
    wish.labels = make_labels(situation, verdict->reason, builtin);
    if (situation->timeline.state != BOOT_BOOTING)
        wish.timeline = metrics_timeline_line(&situation->timeline);
    if (builtin && server->plugins.confirmed)
        add_counts(&server->plugins, &wish);
    else if (builtin && wish.reason == REASON_READY)
        wish.reason = REASON_UNCHANGED;
    node_writer_set_cluster(server->writer, &situation->config, &situation->facts);
    node_writer_set_wish(server->writer, &wish);
}

/* Looks at everything afresh, and returns when to look again if nothing happens. */
static int64_t tend(Server *server)
{
    AUTO(situation_clear) Situation situation = {0};
    AUTO_RESOURCES Resources resources = {0};
    int64_t wake_ms = NO_DEADLINE;
    if (!read_situation(&situation)) {
        plugins_tend(&server->plugins, &wake_ms);
        return wake_ms;
    }
    server->plugins.kubelet_root = config_kubelet_flag(&situation.config, "root-dir");
    health_tend(&server->health, &situation.inventory, &wake_ms);
    tend_puller(server, &situation);

    Verdict verdict = verdict_reach(&situation);
    bool builtin = keep_or_yield(server, &situation, &wake_ms);
    if (verdict.gate_open && !situation.gate_has_opened)
        mark(STATE_GATE_OPENED, &situation);
    if (builtin && verdict.gate_open) {
        offer_make(&situation.config.gpu, &situation.inventory, &resources);
        plugins_keep_held_ids(&server->plugins, situation.facts.instance_id, &resources);
    }
    plugins_offer(&server->plugins, &resources);
    plugins_tend(&server->plugins, &wake_ms);

    /* Until the gate has opened once no pod holds a GPU, and the join must not wait. */
    bool has_nothing_to_list = server->plugins.count == 0 && node_reason_is_failure(verdict.reason);
    plugin_wait_set_listed(server->plugins.confirmed || has_nothing_to_list);
    plugin_wait_set_needed(builtin && (situation.gate_has_opened || verdict.gate_open));
    tell_node(server, &situation, &verdict, builtin);
    write_metrics(server, &situation, verdict.reason);
    server->plugins.kubelet_root = NULL;
    return wake_ms;
}

/* systemd passes on the proxy settings, but not in the lower case that libcurl reads. */
static void take_environment(void)
{
    AUTO_CONFIG Config config = {0};
    AUTO_FACTS Facts facts = {0};
    Error not_yet = {0};
    (void)plan_read(&config, &facts, &not_yet);
    environment_export(&config);
}

int serve_run(Error *err)
{
    Server server = {0};
    /* Each thread would keep an arena of its own, and this process is meant to stay small. */
    (void)mallopt(M_ARENA_MAX, 1);
    take_environment();
    AUTO_CLOSE int lock = file_lock(SERVE_LOCK_PATH, clock_now_ms() + SECOND_MS, err);
    if (lock < 0)
        return error_fix(err, "leave it to gpuboot-serve.service, which runs as root");
    AUTO_CLOSE int news = file_events_open(RUN_DIRECTORY, err);
    if (news < 0 || plugins_open(&server.plugins, err) < 0 ||
        node_writer_start(&server.writer, err) < 0)
        return error_code(err);
    health_open(&server.health);

    for (bool has_notified = false;;) {
        (void)file_events_wait(news, 0);
        int64_t wake_ms = tend(&server);
        /* After the first round, so that a restart ends with the GPUs offered again. */
        if (!has_notified)
            has_notified = sd_notify(0, "READY=1") >= 0;
        struct pollfd sources[] = {
            {news, .events = POLLIN},
            {server.plugins.change_fd, .events = POLLIN},
            {server.plugins.directory_fd, .events = POLLIN},
            {health_fd(&server.health), .events = POLLIN},
            {server.puller_runs ? server.puller.exit_fd : -1, .events = POLLIN},
        };
        (void)poll(sources, ARRAY_SIZE(sources), clock_left_ms(wake_ms));
    }
}
