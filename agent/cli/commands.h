/* Each command takes its own name as argv[0], and returns the exit status. */
#pragma once

typedef int CommandFunction(int argc, char **argv);

CommandFunction command_init;
CommandFunction command_prepare;
CommandFunction command_serve;
CommandFunction command_install;
CommandFunction command_uninstall;
CommandFunction command_restore_toolkit;
CommandFunction command_status;
CommandFunction command_doctor;
CommandFunction command_upload_bundle;
CommandFunction command_fleet;
CommandFunction command_accept;
CommandFunction command_gpu_probe;
CommandFunction command_check;
CommandFunction command_render;
CommandFunction command_convert;
CommandFunction command_generate;
CommandFunction command_schema;
CommandFunction command_pull;
CommandFunction command_fetch;
CommandFunction command_token;
CommandFunction command_credential_provider;

/* What gpuboot runs in a child of its own. */
CommandFunction command_gpu_list;
CommandFunction command_gpu_pairs;
CommandFunction command_gpu_load;
CommandFunction command_gpu_inside;
CommandFunction command_gpu_watch;
CommandFunction command_gpu_partition;
CommandFunction command_pull_background;
CommandFunction command_fetch_models;
CommandFunction command_yield;
CommandFunction command_image_service;

/* gpuboot called by another program's name. */
CommandFunction command_nodeadm;
CommandFunction command_bootstrap;
