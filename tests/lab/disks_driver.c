/* Runs the disks step alone, for a virtual machine that has no IMDS, systemd or kubelet. */
#include <stdio.h>

#include "base/clock.h"
#include "base/log.h"
#include "config/load.h"
#include "node/disks.h"

int main(int argc, char **argv)
{
    AUTO_INPUTS ConfigInputs inputs = {0};
    AUTO_CONFIG Config config = {0};
    AUTO_DIAGNOSTICS Diagnostics diagnostics = {0};
    Error err = {0};
    if (argc != 2)
        return 2;
    config_inputs_add(&inputs, "argument", argv[1], strlen(argv[1]));
    if (!config_load(&inputs, &(LoadOptions){.cluster_optional = true}, &config, &diagnostics)) {
        diagnostics_print(&diagnostics, stderr);
        return 2;
    }
    if (disks_set_up(&config.instance, clock_now_ms() + 5 * MINUTE_MS, &err) >= 0)
        return 0;
    log_error(&err);
    return 1;
}
