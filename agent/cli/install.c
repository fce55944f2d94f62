#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "cli/arguments.h"
#include "cli/commands.h"
#include "net/systemd.h"
#include "node/units.h"
#include "types/paths.h"

static int install(const char *root, bool start, Error *err)
{
    if (units_install(root, err) < 0)
        return error_code(err);
    if (root || !file_is_directory("/run/systemd/system"))
        return 0;
    if (systemd_reload(clock_now_ms() + MINUTE_MS, err) < 0)
        return error_code(err);
    return start ? systemd_queue_start(BOOT_UNIT, err) : 0;
}

int command_install(int argc, char **argv)
{
    const char *root = NULL;
    bool no_start = false;
    const Option options[] = {
        {"no-start", NULL, "Only enable it for the next boot, as the bake of an AMI wants",
         .flag = &no_start},
        {"root", "DIR", "Install into the file system under DIR, and start nothing",
         .value = &root},
    };
    const Usage usage = {
        "gpuboot install [options]",
        "Puts the units in place, takes over from nodeadm and bootstrap.sh, queues the boot and\n"
        "returns.",
        "sudo gpuboot install",
        .options = options,
        .option_count = ARRAY_SIZE(options),
    };
    arguments_parse(&usage, argc, argv, NULL);
    if (root && !file_is_directory(root))
        return arguments_mistake(&usage, "'%s' is not a folder", root);

    Error err = {0};
    if (install(root, !no_start, &err) == 0)
        return EXIT_SUCCESS;
    log_error(&err);
    if (!root && !no_start)
        log_console("FAILED install: %s; %s", err.message, error_remedy(&err));
    return EXIT_FAILURE;
}
