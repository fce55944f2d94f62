/* Makes the node fit for the plugin that `serve` has yielded to. */
#include "base/file.h"
#include "base/log.h"
#include "boot/steps.h"
#include "cli/arguments.h"
#include "cli/commands.h"
#include "gpu/mps.h"
#include "net/systemd.h"
#include "node/environment.h"
#include "state/offerer.h"
#include "state/records.h"
#include "state/warnings.h"

static int yield(Boot *boot, Error *err)
{
    int64_t deadline_ms = clock_now_ms() + 3 * MINUTE_MS;
    if (plan_read(&boot->config, &boot->facts, err) < 0)
        return error_code(err);
    Offerer other = offerer_in_force(&boot->config.gpu, boot->facts.instance_id);
    if (other == boot->config.gpu.offerer) {
        (void)error_set(err, -EINVAL, "no record says that gpuboot has yielded");
        return error_fix(err, "leave this command to serve, and see that the disk has room");
    }
    environment_export(&boot->config);
    /* The other plugin's pods get no pipe to our MPS server, which keeps them off the GPUs. */
    if (mps_stop(deadline_ms, err) < 0)
        return error_code(err);
    if (other == OFFERER_OTHER_DRA)
        return file_remove(YIELDING_PATH, err);
    /* NVIDIA's plugin passes GPUs by a variable, which only the nvidia runtime reads. */
    if (step_containerd(boot, deadline_ms, err) < 0)
        return error_code(err);
    warnings_begin_step(boot_steps[STEP_RUNTIME].name);
    int r = step_runtime(boot, deadline_ms, err);
    warnings_end_step(r >= 0);
    /*
     * Many kubelets take the end of our stream for the end of the other plugin's
     * (kubernetes#121994), and that one registers again only with a new kubelet. A restart leaves
     * running pods alone.
     */
    if (r < 0 || (state_is_marked(STATE_GATE_OPENED, boot->facts.instance_id) &&
                  systemd_restart("kubelet.service", deadline_ms, err) < 0))
        return error_code(err);
    return file_remove(YIELDING_PATH, err);
}

int command_yield(int argc, char **argv)
{
    const Usage usage = {"gpuboot yield",
                         .summary = "Run by serve, once another program offers the GPUs."};
    arguments_parse(&usage, argc, argv, NULL);

    Boot boot = {.options = &(BootOptions){0}};
    Error err = {0};
    int r = yield(&boot, &err);
    if (r < 0)
        log_error(&err);
    config_clear(&boot.config);
    facts_clear(&boot.facts);
    return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
