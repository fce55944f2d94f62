#include "base/log.h"
#include "boot/boot.h"
#include "boot/pause.h"
#include "boot/scripts.h"
#include "cli/arguments.h"
#include "cli/commands.h"
#include "node/units.h"

int command_init(int argc, char **argv)
{
    BootOptions boot = {0};
    bool after_scripts = false;
    const Option options[] = {
        {"config", "SOURCE",
         "imds://user-data, a file or a folder; repeatable, and saved for later boots",
         .values = &boot.sources},
        {"after-scripts", NULL, "Let cloud-init run the userData's scripts first, as the unit does",
         .flag = &after_scripts},
    };
    const Usage usage = {
        "gpuboot init [options]",
        "Brings this node up and returns when it is ready. A second run changes nothing.\n"
        "By default it reads the userData, /etc/eks/nodeadm.d and /etc/gpuboot/config.d.",
        "sudo gpuboot init",
        .options = options,
        .option_count = ARRAY_SIZE(options),
    };
    arguments_parse(&usage, argc, argv, NULL);

    /* Only systemd gives that variable. */
    if (after_scripts && getenv("NOTIFY_SOCKET"))
        pause_before_try();
    Error err = {0};
    if (after_scripts && scripts_wait(&err) < 0)
        boot.scripts_error = &err;
    int status = boot_run(&boot);
    if (status == EXIT_SUCCESS && !units_are_installed())
        log_warning("the node will not come back from a reboot until 'gpuboot install' has run");
    list_clear(&boot.sources);
    return status;
}
