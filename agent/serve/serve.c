#include "serve/serve.h"

#include <malloc.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <systemd/sd-daemon.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/file_events.h"
#include "base/log.h"
#include "diagnose/user_data.h"
#include "diagnose/view.h"
#include "gpu/mps.h"
#include "node/environment.h"
#include "offer/plugin_wait.h"
#include "serve/bundler.h"
#include "serve/efa_watch.h"
#include "serve/health.h"
#include "serve/node_wish.h"
#include "serve/node_writer.h"
#include "serve/other_plugin.h"
#include "serve/publisher.h"
#include "serve/puller.h"
#include "serve/unfinished_boot.h"
#include "serve/vitals.h"
#include "state/records.h"
#include "state/store.h"
#include "state/warnings.h"

/* For the watchdog, and for what has no event, such as the room in /run. */
#define ROUND_EVERY_MS (5 * SECOND_MS)
#define FAREWELL_MS (3 * SECOND_MS)

typedef struct Server {
    int news_fd;
    int stop_fd;
    NodeWriter *writer;
    Outlets outlets;
    OtherPlugin other_plugin;
    Health health;
    EfaWatch efa_watch;
    Vitals vitals;
    Puller puller;
    Bundler bundler;
    int64_t next_boot_look_ms;
    Publisher publisher;
    Error unreadable;
    bool is_stopped; /* for good, and the Node is being told so */
    bool cluster_is_told;
} Server;

static void withhold_gpus(Situation *situation)
{
    for (size_t i = 0; i < situation->ailment_count; i++) {
        for (size_t j = 0; j < situation->inventory.count; j++) {
            Error *fault = &situation->inventory.gpus[j].fault;
            if (situation->ailments[i].withholds_gpus && fault->code == 0)
                *fault = situation->ailments[i].cause;
        }
    }
}

static void say_that_nothing_is_shared(Situation *situation)
{
    Error cause = {0};
    (void)error_set(&cause, -ENOTSUP, "the cluster cannot share a GPU between claims, so %s",
                    mps_is_wanted(&situation->config.gpu) ? "none is offered under MPS"
                                                          : "each is offered whole");
    (void)error_fix(&cause, "use Kubernetes 1.36 or later, or the gate DRAConsumableCapacity, or "
                            "leave gpu.devicePlugin out");
    if (mps_is_wanted(&situation->config.gpu))
        *situation_add_ailment(situation, "cannot-share", REASON_PODS_CANNOT_START,
                               READINESS_FAILED, false) = cause;
    else
        warning_publish("GpusNotShared", "%s; %s", cause.message, cause.fix);
}

static OfferState offer_gpus(Server *server, Situation *situation, int64_t *wake_ms)
{
    bool is_open = judge_gate_is_open(situation);
    AUTO_FREE char *node_uid = node_writer_uid(server->writer);
    Offer offer = {situation->offerer,          &situation->config,
                   &situation->facts,           is_open ? &situation->inventory : NULL,
                   &situation->checked,         .withholds_free = gate_binder(&situation->gate),
                   server->is_stopped,          node_uid,
                   server->vitals.kubelet_start};
    Error err = {0};
    if (is_open && !situation->gate_has_opened &&
        state_mark(STATE_GATE_OPENED, situation->facts.instance_id, &err) < 0)
        log_error(&err);
    for (size_t i = 0; i < situation->ailment_count; i++)
        offer.is_withheld |= situation->ailments[i].withholds_gpus;
    OfferState state = outlets_offer(&server->outlets, &offer, wake_ms);
    vitals_check_listing(&server->vitals, situation, &state, wake_ms);
    situation->cannot_share = state.cannot_share;
    if (state.cannot_share)
        say_that_nothing_is_shared(situation);
    if (situation->unreadable.code == 0)
        plugin_wait_set_needed(offerer_is_gpuboot(situation->offerer) &&
                               (situation->gate_has_opened || is_open));
    return state;
}

static void tell(Server *server, Situation *situation, const OfferState *offer, int64_t *wake_ms)
{
    AUTO_DIAGNOSTICS Diagnostics warnings = {0};
    AUTO_NODE_REPORT NodeReport report = {situation->plan, situation->timeline.updated_ms, getpid(),
                                          .verdict = judge_situation(situation)};
    Verdict *verdict = &report.verdict;
    /* Until the gate has opened once no pod holds a GPU, and the join must not wait. */
    bool has_nothing_to_list = !offer->is_offering && verdict->readiness == READINESS_FAILED;
    plugin_wait_set_listed(offer->is_known || has_nothing_to_list);
    if (server->is_stopped && verdict->readiness != READINESS_FAILED) {
        Error cause = {0};
        view_explain_stop(&cause);
        verdict_set(verdict, READINESS_WAITING, REASON_PODS_CANNOT_START, "service-down", &cause);
    }

    Timeline shown = situation->timeline;
    timeline_for_display(&shown);
    warnings_read(&warnings);
    user_data_add_failures(&warnings);
    AUTO_WISH NodeWish wish =
        node_wish_make(situation, verdict, &server->outlets.plugins, &shown, &warnings);
    wish.delays_repair = bundler_delays_repair(&server->bundler, situation, verdict);
    node_writer_set_cluster(server->writer, &situation->config, &situation->facts);
    NodeProgress node = node_writer_wish(server->writer, &wish);

    const Diagnostic *cause = diagnostics_first_error(&verdict->causes);
    report.registered = node.registered;
    report.obstacle = node.obstacle;
    report.ready = node.as_wished && (!cause || text_equal(cause->code, AWAITS_PLUGIN_CODE));
    report.unwatched_since_ms = server->health.watcher.down_since_ms;
    server->cluster_is_told = (node.as_wished && !offer->is_changing) || !node.registered;
    server->vitals.node_shows_ready = node.shows_ready;
    judge_against_node(verdict, &node);
    withhold_gpus(situation);
    publisher_publish(&server->publisher, situation, &report, &shown, wake_ms);
    bundler_tend(&server->bundler, situation, verdict, wake_ms);
}

/* Looks at everything afresh, and returns when to look again if nothing happens. */
static int64_t tend(Server *server)
{
    AUTO_SITUATION Situation situation = {0};
    int64_t wake_ms = clock_now_ms() + ROUND_EVERY_MS;
    unit_monitor_tend(&server->vitals.monitor);
    /* Only another release can have left such a file, so one look is enough if there is none. */
    if (server->unreadable.code < 0 && store_check_versions(&server->unreadable) == 0)
        server->unreadable = (Error){0};
    if (!situation_read(&situation)) {
        /* With no plan there is nothing for the children to do. */
        supervised_want(&server->puller.child, NULL, NULL);
        supervised_tend(&server->puller.child, NULL, &wake_ms);
        supervised_tend(&server->bundler.child, NULL, &wake_ms);
        health_tend(&server->health, &situation, &wake_ms);
        outlets_idle(&server->outlets, &wake_ms);
        (void)node_writer_wish(server->writer, &(NodeWish){0});
        return wake_ms;
    }
    situation.unreadable = server->unreadable;
    server->outlets.plugins.kubelet_root = config_kubelet_flag(&situation.config, "root-dir");

    warnings_begin_step("resident");
    health_tend(&server->health, &situation, &wake_ms);
    efa_watch_tend(&server->efa_watch, &situation);
    puller_tend(&server->puller, &situation, &wake_ms);
    situation.offerer =
        other_plugin_tend(&server->other_plugin, &server->outlets, &situation, &wake_ms);
    vitals_tend(&server->vitals, &situation, offerer_is_gpuboot(situation.offerer), &wake_ms);
    OfferState offer = offer_gpus(server, &situation, &wake_ms);
    warnings_end_step(true);
    tell(server, &situation, &offer, &wake_ms);
    if (!server->is_stopped)
        unfinished_boot_tend(&situation, &server->next_boot_look_ms);
    server->outlets.plugins.kubelet_root = NULL;
    return wake_ms;
}

/* Returns false once it has been told to stop. */
static bool wait_for_news(Server *server, int64_t wake_ms)
{
    enum {
        NEWS,
        STOP,
        OUTLETS = 4,
        CHILDREN = OUTLETS + OUTLET_SOURCE_COUNT
    };
    struct pollfd sources[CHILDREN + 4 * SUPERVISED_SOURCE_COUNT] = {
        [NEWS] = {server->news_fd, .events = POLLIN},
        [STOP] = {server->is_stopped ? -1 : server->stop_fd, .events = POLLIN},
        {node_writer_fd(server->writer), .events = POLLIN},
        unit_monitor_source(&server->vitals.monitor),
    };
    outlets_sources(&server->outlets, &sources[OUTLETS]);
    const Supervised *children[] = {&server->health.watcher, &server->puller.child,
                                    &server->other_plugin.preparer, &server->bundler.child};
    for (size_t i = 0; i < ARRAY_SIZE(children); i++)
        supervised_sources(children[i], &sources[CHILDREN + i * SUPERVISED_SOURCE_COUNT]);
    /* A write that has failed leaves events, but no news. */
    while (poll(sources, ARRAY_SIZE(sources), clock_left_ms(wake_ms)) == 1 &&
           sources[NEWS].revents && !file_events_wait(server->news_fd, 0))
        continue;
    (void)file_events_wait(server->news_fd, 0);
    return !sources[STOP].revents;
}

/* A last round saves what the watcher has said. Only a stop for good is the cluster's business. */
static void take_leave(Server *server)
{
    int64_t deadline_ms = clock_now_ms() + FAREWELL_MS;
    server->is_stopped = unit_monitor_is_stopping_us();
    (void)tend(server);
    while (server->is_stopped && !server->cluster_is_told && clock_left_ms(deadline_ms) > 0) {
        (void)wait_for_news(server, deadline_ms);
        (void)tend(server);
    }
    supervised_want(&server->health.watcher, NULL, NULL);
    supervised_want(&server->puller.child, NULL, NULL);
    supervised_want(&server->other_plugin.preparer, NULL, NULL);
    supervised_want(&server->bundler.child, NULL, NULL);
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

/* Before any thread starts, so that none of them takes the signal. */
static int open_stop_signals(Error *err)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    (void)sigprocmask(SIG_BLOCK, &signals, NULL);
    int fd = signalfd(-1, &signals, SFD_CLOEXEC);
    return fd < 0 ? error_errno(err, -errno, "make an event descriptor") : fd;
}

int serve_run(Error *err)
{
    static Server server;
    /* Each thread would keep an arena of its own, and this process is meant to stay small. */
    (void)mallopt(M_ARENA_MAX, 1);
    take_environment();
    AUTO_CLOSE int lock = file_lock(SERVE_LOCK_PATH, clock_now_ms() + SECOND_MS, err);
    if (lock < 0)
        return error_fix(err, "leave it to gpuboot-serve.service, which runs as root");
    if ((server.stop_fd = open_stop_signals(err)) < 0 ||
        (server.news_fd = file_events_open(RUN_DIRECTORY, err)) < 0 ||
        outlets_open(&server.outlets, err) < 0 || node_writer_start(&server.writer, err) < 0)
        return error_code(err);
    AUTO_NODE_REPORT NodeReport last = {0};
    node_report_read(&last);
    health_open(&server.health, last.unwatched_since_ms);
    vitals_open(&server.vitals);
    if (store_check_versions(&server.unreadable) < 0)
        log_error(&server.unreadable);

    int64_t wake_ms = tend(&server);
    /* After the first round, so that a restart ends with the GPUs offered again. */
    (void)sd_notify(0, "READY=1");
    while (wait_for_news(&server, wake_ms)) {
        (void)sd_notify(0, "WATCHDOG=1");
        wake_ms = tend(&server);
    }
    take_leave(&server);
    /* The other threads may be inside libraries that exit() would take apart. */
    _exit(EXIT_SUCCESS);
}
