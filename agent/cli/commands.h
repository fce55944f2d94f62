/* Each command takes its own name as argv[0], and returns the exit status. */
#pragma once

typedef int CommandFunction(int argc, char **argv);

/* Weak until every command has been written: a missing one is left out of the table. */
CommandFunction command_init __attribute__((weak));
CommandFunction command_prepare __attribute__((weak));
CommandFunction command_serve __attribute__((weak));
CommandFunction command_install __attribute__((weak));
CommandFunction command_uninstall __attribute__((weak));
CommandFunction command_status __attribute__((weak));
CommandFunction command_check __attribute__((weak));
CommandFunction command_render __attribute__((weak));
CommandFunction command_convert __attribute__((weak));
CommandFunction command_schema __attribute__((weak));
CommandFunction command_pull __attribute__((weak));
CommandFunction command_token __attribute__((weak));
CommandFunction command_credential_provider __attribute__((weak));

/* What gpuboot runs in a child of its own. */
CommandFunction command_gpu_probe __attribute__((weak));
CommandFunction command_gpu_watch __attribute__((weak));
CommandFunction command_gpu_partition __attribute__((weak));
CommandFunction command_pull_background __attribute__((weak));

/* gpuboot called by another program's name. */
CommandFunction command_nodeadm __attribute__((weak));
CommandFunction command_bootstrap __attribute__((weak));
