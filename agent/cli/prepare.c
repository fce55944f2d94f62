#include "boot/boot.h"
#include "cli/arguments.h"
#include "cli/commands.h"

int command_prepare(int argc, char **argv)
{
    BootOptions boot = {.preparing = true};
    const Option options[] = {
        {"config", "SOURCE", "imds://user-data, a file or a folder; repeatable",
         .values = &boot.sources},
        {"instance-type", "TYPE", "The type that the AMI is for, if this machine is another",
         .value = &boot.instance_type},
    };
    const Usage usage = {
        "gpuboot prepare [options]",
        "Installs the driver, the toolkit and CUDA and fetches the images and models,\n"
        "for an AMI or a warm pool.\nIt needs no cluster and no GPU, and a later init installs "
        "nothing.",
        "sudo gpuboot prepare --config gpunode.yaml --instance-type g4dn.xlarge",
        .options = options,
        .option_count = ARRAY_SIZE(options),
    };
    arguments_parse(&usage, argc, argv, NULL);
    if (boot.instance_type && !strchr(boot.instance_type, '.'))
        return arguments_mistake(&usage, "'%s' is not an instance type such as g4dn.xlarge",
                                 boot.instance_type);

    int status = boot_run(&boot);
    list_clear(&boot.sources);
    return status;
}
