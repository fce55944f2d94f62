#include "serve/serve.h"
#include "base/log.h"
#include "cli/arguments.h"
#include "cli/commands.h"

int command_serve(int argc, char **argv)
{
    const Usage usage = {
        "gpuboot serve",
        "Stays running: offers the GPUs to the kubelet, watches their health and keeps the Node's\n"
        "condition. init starts it as gpuboot-serve.service.",
        .example = "sudo gpuboot serve    # by hand, with the unit stopped"};
    arguments_parse(&usage, argc, argv, NULL);

    Error err = {0};
    (void)serve_run(&err);
    log_error(&err);
    return EXIT_FAILURE;
}
