#include "nvidia/daemons.h"

#include "base/log.h"
#include "base/process.h"
#include "base/version.h"
#include "net/service.h"
#include "net/systemd.h"

#define PERSISTENCE_UNIT "nvidia-persistenced.service"
#define FABRIC_UNIT "nvidia-fabricmanager.service"
#define LICENCE_UNIT "nvidia-gridd.service"

static int start(const char *unit, bool required, int64_t deadline_ms, Error *err)
{
    UnitState state;
    if (systemd_unit_state(unit, &state, err) < 0)
        return error_code(err);
    return state.exists || required ? service_bring_up(unit, NULL, deadline_ms, err) : 0;
}

int daemons_start(const GpuJob *job, Error *err)
{
    int64_t deadline_ms = job->deadline_ms;
    if (start(PERSISTENCE_UNIT, false, deadline_ms, err) < 0)
        log_warning("%s; %s", err->message, error_remedy(err));
    if (job->model && job->model->vgpu_subsystem &&
        start(LICENCE_UNIT, false, deadline_ms, err) < 0)
        log_warning("%s; %s", err->message, error_remedy(err));
    if (!gpu_job_needs_fabric_manager(job))
        return 0;

    if (job->type && job->type->fabric == FABRIC_NVSWITCH_NVLSM &&
        process_run_argv(ARGV("modprobe", "-a", "mlx5_core", "ib_umad"), deadline_ms, err) < 0)
        return error_fix(err, "install the kernel's extra modules, which the NVLink fabric needs");
    if (start(FABRIC_UNIT, true, deadline_ms, err) < 0)
        return error_wrap(err, "the NVSwitch fabric needs fabric manager");
    return 0;
}

char *fabric_manager_version(int64_t deadline_ms)
{
    return version_of_program("nv-fabricmanager", deadline_ms);
}
