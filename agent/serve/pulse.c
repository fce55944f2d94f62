#include "serve/pulse.h"

#include "base/clock.h"
#include "image/containerd/cri.h"
#include "offer/pod_resources.h"

#define TAKE_EVERY_MS (10 * SECOND_MS)
#define TAKE_AGAIN_MS (2 * SECOND_MS)

int pulse_of_containerd(const Config *config, Error *err)
{
    AUTO_CONTAINERD_SETTINGS ContainerdSettings settings = {0};
    AUTO_GRPC GrpcClient *client = NULL;
    (void)config;
    containerd_settings_read(&settings);
    if (grpc_connect(settings.socket_path, clock_now_ms(), &client, err) < 0)
        return error_code(err);
    return cri_ping(client, clock_now_ms() + SECOND_MS, err);
}

int pulse_of_kubelet(const Config *config, Error *err)
{
    AUTO_KUBELET_DEVICES KubeletDevices devices = {0};
    return pod_resources_allocatable(config_kubelet_flag(config, "root-dir"), &devices, err);
}

void pulse_tend(Pulse *pulse, PulseTaker *take, const Config *config, int64_t *wake_ms)
{
    if (pulse->next_ms && clock_has_come(pulse->next_ms, wake_ms)) {
        Error err = {0};
        /* Silence begins a hang, and only an answer ends one: its socket's queue will fill. */
        pulse->hangs = take(config, &err) < 0 && (pulse->hangs || err.code == -ETIMEDOUT);
        pulse->next_ms = 0;
    }
    if (!pulse->next_ms)
        pulse->next_ms = clock_now_ms() + (pulse->hangs ? TAKE_AGAIN_MS : TAKE_EVERY_MS);
    clock_wake_by(wake_ms, pulse->next_ms);
}
