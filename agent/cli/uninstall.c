#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "cli/arguments.h"
#include "cli/commands.h"
#include "gpu/mps.h"
#include "models/sweep.h"
#include "net/systemd.h"
#include "node/image_service.h"
#include "node/model_service.h"
#include "node/units.h"
#include "nvidia/toolkit_config.h"
#include "offer/pod_resources.h"
#include "serve/withdraw.h"
#include "state/files.h"
#include "state/plan.h"
#include "types/paths.h"

#define NODEADM_UNIT "nodeadm-run.service"

static int stop_units(int64_t deadline_ms, Error *err)
{
    static const char *const units[] = {BOOT_UNIT, SERVE_UNIT};
    for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
        UnitState state;
        if (systemd_unit_state(units[i], &state, err) < 0 ||
            ((state.active || state.busy) && systemd_stop(units[i], deadline_ms, err) < 0))
            return error_code(err);
    }
    return 0;
}

static int stop_fetching(int64_t deadline_ms, Error *err)
{
    AUTO_CONFIG Config config = {0};
    AUTO_FACTS Facts facts = {0};
    Error none = {0};
    if (model_service_remove(deadline_ms, err) < 0)
        return error_code(err);
    AUTO_FREE char *directory =
        plan_read(&config, &facts, &none) == 0 ? model_directory_of(&config) : NULL;
    sweep_unfinished(&(ModelPlaces){&config, .directory = directory});
    return 0;
}

static void warn_of_claims(void)
{
    AUTO_CONFIG Config config = {0};
    AUTO_FACTS Facts facts = {0};
    Error none = {0};
    if (plan_read(&config, &facts, &none) == 0 && config.gpu.offerer == OFFERER_DRA &&
        pod_resources_has_gpu_claims(config_kubelet_flag(&config, "root-dir")))
        log_warning("pods hold claims of GPUs, and cannot finish terminating without a DRA driver; "
                    "run NVIDIA's on this node, or delete them with --force");
}

static int uninstall(const char *root, Error *err)
{
    int64_t deadline_ms = clock_now_ms() + 3 * MINUTE_MS;
    if (root || !file_is_directory("/run/systemd/system"))
        return image_service_uninstall(root, 0, err) < 0 || toolkit_config_restore(root, err) < 0
                   ? error_code(err)
                   : units_uninstall(root, err);

    UnitState nodeadm;
    if (stop_units(deadline_ms, err) < 0 || stop_fetching(deadline_ms, err) < 0 ||
        image_service_uninstall(NULL, deadline_ms, err) < 0)
        return error_code(err);
    withdraw_from_node();
    warn_of_claims();
    if (mps_stop(deadline_ms, err) < 0 || toolkit_config_restore(NULL, err) < 0 ||
        units_uninstall(NULL, err) < 0 || file_remove_tree(RUN_DIRECTORY, err) < 0 ||
        systemd_reload(deadline_ms, err) < 0 || systemd_unit_state(NODEADM_UNIT, &nodeadm, err) < 0)
        return error_code(err);
    /* It needs nodeadm-config, which writes nodeadm's own files again. */
    return nodeadm.exists ? systemd_queue_start(NODEADM_UNIT, err) : 0;
}

int command_uninstall(int argc, char **argv)
{
    const char *root = NULL;
    const Option options[] = {
        {"root", "DIR", "Uninstall from the file system under DIR, and stop nothing",
         .value = &root},
    };
    const Usage usage = {
        "gpuboot uninstall [options]",
        "Removes the units and gives the node back to nodeadm. The driver, images and models stay.",
        "sudo gpuboot uninstall",
        .options = options,
        .option_count = ARRAY_SIZE(options),
    };
    arguments_parse(&usage, argc, argv, NULL);

    Error err = {0};
    if (uninstall(root, &err) == 0)
        return EXIT_SUCCESS;
    log_error(&err);
    return EXIT_FAILURE;
}
