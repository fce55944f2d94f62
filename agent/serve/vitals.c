#include "serve/vitals.h"

#include <sys/statvfs.h>

#include "base/clock.h"
#include "base/log.h"
#include "gpu/cdi.h"
#include "gpu/job.h"
#include "gpu/mps.h"
#include "net/systemd.h"
#include "node/image_service.h"
#include "nvidia/toolkit.h"
#include "state/files.h"
#include "types/paths.h"

/* A restart takes less than this, and should not show on the Node. */
#define GRACE_MS (15 * SECOND_MS)
#define GRACE_IN_BOOT_MS MINUTE_MS
#define CDI_LOOK_MS (10 * SECOND_MS)
/* containerd and runc write some tens of kilobytes there for each container. */
#define RUN_ROOM_BYTES (256 << 10)

static const struct {
    const char *unit;
    const char *code;
    bool is_of_gpus;
    PulseTaker *pulse;
} rows[VITAL_COUNT] = {
    [VITAL_CONTAINERD] = {"containerd.service", "service-down", .pulse = pulse_of_containerd},
    [VITAL_KUBELET] = {"kubelet.service", "service-down", .pulse = pulse_of_kubelet},
    [VITAL_IMAGE_SERVICE] = {IMAGE_SERVICE_UNIT, .code = "service-down"},
    [VITAL_MPS] = {MPS_UNIT, "service-down", true},
    [VITAL_FABRIC_MANAGER] = {"nvidia-fabricmanager.service", "service-down", true},
    [VITAL_PERSISTENCE] = {"nvidia-persistenced.service"},
    [VITAL_RUN] = {NULL, "run-full"},
    [VITAL_CDI] = {NULL, "driver-files-missing", true},
    [VITAL_LISTING] = {NULL, "gpus-not-listed"},
};

_Static_assert(VITAL_COUNT + 3 <= AILMENT_LIMIT, "the watcher, an EFA and the offer may ail too");

void vitals_open(Vitals *ret)
{
    AUTO_HARDWARE GpuHardware hardware = {0};
    gpu_discover(PCI_DEVICES_DIRECTORY, &hardware);
    *ret = (Vitals){.monitor = {ret->units, VITAL_UNIT_COUNT},
                    .has_switches = hardware.switch_count > 0};
    for (VitalId id = 0; id < VITAL_UNIT_COUNT; id++)
        ret->units[id].name = rows[id].unit;
}

/* Before the kubelet has first been started nothing is missing, and a failed step says why. */
static int64_t end_of_grace(const Vitals *vitals, const Timeline *timeline, int64_t since_ms)
{
    bool in_boot = timeline_is_under_way(timeline);
    if (!step_passed(timeline_step(timeline, "kubelet")) && (in_boot || !vitals->node_shows_ready))
        return NO_DEADLINE;
    return (since_ms > timeline->updated_ms ? since_ms : timeline->updated_ms) +
           (in_boot ? GRACE_IN_BOOT_MS : GRACE_MS);
}

/* Gives the cause to fill in, or NULL if all is well. */
static Error *note(Vitals *vitals, VitalId id, bool is_down, Situation *situation, int64_t *wake_ms)
{
    Outage *outage = &vitals->outages[id];
    if (!is_down) {
        *outage = (Outage){0};
        return NULL;
    }
    if (!outage->since_ms)
        outage->since_ms = clock_now_ms();
    outage->has_lasted |=
        clock_has_come(end_of_grace(vitals, &situation->timeline, outage->since_ms), wake_ms);
    return situation_add_ailment(situation, rows[id].code, REASON_PODS_CANNOT_START,
                                 outage->has_lasted ? READINESS_FAILED : READINESS_UNKNOWN,
                                 outage->has_lasted && rows[id].is_of_gpus);
}

static void note_kubelet_start(Vitals *vitals)
{
    UnitState kubelet;
    Error next_change = {0};
    if (systemd_unit_state(rows[VITAL_KUBELET].unit, &kubelet, &next_change) == 0)
        vitals->kubelet_start = kubelet.active ? (int64_t)kubelet.started_usec : 0;
}

static void check_units(Vitals *vitals, Situation *situation, bool builtin, int64_t *wake_ms)
{
    const GpuJob job = {.type = gpu_type_find(situation->facts.instance_type),
                        .hardware = &(GpuHardware){.switch_count = vitals->has_switches}};
    bool has_gpus = situation->checked.count > 0;
    const bool needed[VITAL_UNIT_COUNT] = {
        [VITAL_CONTAINERD] = true,
        [VITAL_KUBELET] = true,
        [VITAL_IMAGE_SERVICE] = situation->config.serves_pod_pulls && image_service_is_installed(),
        [VITAL_MPS] = has_gpus && builtin && mps_is_wanted(&situation->config.gpu),
        [VITAL_FABRIC_MANAGER] = has_gpus && gpu_job_needs_fabric_manager(&job),
    };
    for (VitalId id = 0; id < VITAL_UNIT_COUNT; id++) {
        MonitoredUnit *unit = &vitals->units[id];
        Pulse *pulse = &vitals->pulses[id];
        if (unit->is_down)
            *pulse = (Pulse){0};
        else if (rows[id].pulse)
            pulse_tend(pulse, rows[id].pulse, &situation->config, wake_ms);
        Error *cause =
            note(vitals, id, needed[id] && (unit->is_down || pulse->hangs), situation, wake_ms);
        if (cause && pulse->hangs) {
            (void)error_set(cause, -ETIMEDOUT, "%s runs, but does not answer", unit->name);
            (void)error_fix(cause, "see 'journalctl -u %s', and restart it", unit->name);
        } else if (cause) {
            (void)error_set(cause, -ESRCH, "%s is not running", unit->name);
            (void)error_fix(cause, "see 'journalctl -u %s', and start it", unit->name);
        }
        if (unit->has_changed && id == VITAL_KUBELET &&
            situation->config.gpu.offerer == OFFERER_DRA)
            note_kubelet_start(vitals);
        /* A daemon's socket comes and goes with it. */
        if (unit->has_changed)
            vitals->next_cdi_look_ms = 0;
        unit->has_changed = false;
    }
}

static void check_run(Vitals *vitals, Situation *situation, int64_t *wake_ms)
{
    struct statvfs run;
    bool is_full = statvfs(RUN_DIRECTORY, &run) == 0 && run.f_blocks > 0 &&
                   run.f_bavail * run.f_frsize < RUN_ROOM_BYTES;
    Error *cause = note(vitals, VITAL_RUN, is_full, situation, wake_ms);
    if (cause) {
        (void)error_set(cause, -ENOSPC, "/run is full, so containerd can start no container");
        (void)error_fix(cause, "remove what fills it; 'du -x /run' shows that");
    }
}

static void follow_host(const Situation *situation, Error *err)
{
    const GpuInventory *checked = &situation->checked;
    *err = (Error){0};
    if (cdi_check(&situation->config, checked, err) != CDI_OUTDATED)
        return;
    AUTO_FREE char *toolkit = toolkit_version(clock_now_ms() + 5 * SECOND_MS);
    if (!toolkit) {
        (void)error_set(err, -ENOENT, "the container toolkit is gone, and pods need its hooks");
        (void)error_fix(err, "run 'gpuboot init' to install it again");
    } else if (cdi_write(&situation->config, checked, toolkit, err) >= 0) {
        log_info("the CDI spec is written again, for the files and sockets that the host has now");
    }
}

static void check_cdi(Vitals *vitals, Situation *situation, bool builtin, int64_t *wake_ms)
{
    /* The gpus step writes the spec just before it publishes the GPUs. */
    if (!builtin || situation->checked.count == 0) {
        vitals->cdi_error = (Error){0};
        vitals->next_cdi_look_ms = clock_now_ms() + CDI_LOOK_MS;
    } else if (clock_left_ms(vitals->next_cdi_look_ms) == 0) {
        follow_host(situation, &vitals->cdi_error);
        vitals->next_cdi_look_ms =
            clock_now_ms() + (vitals->cdi_error.code ? SECOND_MS : CDI_LOOK_MS);
    }
    clock_wake_by(wake_ms, vitals->next_cdi_look_ms);
    Error *cause = note(vitals, VITAL_CDI, vitals->cdi_error.code < 0, situation, wake_ms);
    if (cause)
        *cause = vitals->cdi_error;
}

void vitals_tend(Vitals *vitals, Situation *situation, bool builtin, int64_t *wake_ms)
{
    check_run(vitals, situation, wake_ms);
    check_units(vitals, situation, builtin, wake_ms);
    check_cdi(vitals, situation, builtin, wake_ms);
}

void vitals_check_listing(Vitals *vitals, Situation *situation, const OfferState *offer,
                          int64_t *wake_ms)
{
    Error *cause =
        note(vitals, VITAL_LISTING, offer->is_offering && !offer->is_confirmed, situation, wake_ms);
    if (cause && offer->obstacle.code) {
        *cause = offer->obstacle;
    } else if (cause) {
        (void)error_set(cause, -ETIMEDOUT, "the kubelet does not list the GPUs that it is offered");
        (void)error_fix(cause, "see 'journalctl -u kubelet -u gpuboot-serve'");
    }
}
