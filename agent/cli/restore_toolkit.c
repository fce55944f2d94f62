#include "base/log.h"
#include "cli/arguments.h"
#include "cli/commands.h"
#include "nvidia/toolkit_config.h"

/* For a downgrade to a release that knows nothing of the change. */
int command_restore_toolkit(int argc, char **argv)
{
    const Usage usage = {"gpuboot restore-toolkit",
                         "Lets any pod ask for GPUs in NVIDIA_VISIBLE_DEVICES again.",
                         .example = "sudo gpuboot restore-toolkit"};
    arguments_parse(&usage, argc, argv, NULL);

    Error err = {0};
    if (toolkit_config_restore(NULL, &err) >= 0)
        return EXIT_SUCCESS;
    log_error(&err);
    return EXIT_FAILURE;
}
