#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "cli/arguments.h"
#include "cli/commands.h"

typedef struct CommandRow {
    const char *name;
    CommandFunction *run;
    const char *summary; /* NULL for a command that only gpuboot itself runs */
} CommandRow;

static const CommandRow commands[] = {
    {"check", command_check, "Validate userData and print what it means"},
    {"render", command_render, "Write under a folder the files that init would write"},
    {"convert", command_convert, "Rewrite any supported userData as one GpuNode"},
    {"generate", command_generate, "Write userData, a Karpenter pool or a node group"},
    {"schema", command_schema, "Print the JSON Schema of a GpuNode"},
    {"accept", command_accept, "Launch one node in your cluster, test it and remove it"},
    {"fleet", command_fleet, "Summarize the boots and the readiness of a cluster's nodes"},
    {"install", command_install, "Put the units in place and queue the boot"},
    {"uninstall", command_uninstall, "Give the node back to nodeadm"},
    {"restore-toolkit", command_restore_toolkit,
     "Undo the change to the container toolkit's config"},
    {"init", command_init, "Bring this node up and return when it is ready"},
    {"prepare", command_prepare, "Install the NVIDIA stack, images and models, without joining"},
    {"serve", command_serve, "Offer the GPUs, watch their health and report to the Node"},
    {"status", command_status, "Show each step's state and the boot's timeline"},
    {"pull", command_pull, "Pull images for the kubelet, as a boot does"},
    {"fetch", command_fetch, "Fetch a model from S3 or Hugging Face, as a boot does"},
    {"doctor", command_doctor, "Find why the node is not ready, and say how to fix it"},
    {"gpu-probe", command_gpu_probe, "Check the GPUs by hand, and print what was measured"},
    {"token", command_token, "Print the kubelet's credential for EKS"},
    {"credential-provider", command_credential_provider, "Give the kubelet a login for ECR"},
    {"gpu-list", command_gpu_list, NULL},
    {"gpu-pairs", command_gpu_pairs, NULL},
    {"gpu-load", command_gpu_load, NULL},
    {"gpu-inside", command_gpu_inside, NULL},
    {"gpu-watch", command_gpu_watch, NULL},
    {"gpu-partition", command_gpu_partition, NULL},
    {"pull-background", command_pull_background, NULL},
    {"fetch-models", command_fetch_models, NULL},
    {"image-service", command_image_service, NULL},
    {"yield", command_yield, NULL},
    {"upload-bundle", command_upload_bundle, NULL},
};

static const CommandRow other_names[] = {
    {"nodeadm", command_nodeadm, NULL},
    {"bootstrap.sh", command_bootstrap, NULL},
};

static CommandFunction *find(const CommandRow *rows, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++) {
        if (text_equal(rows[i].name, name))
            return rows[i].run;
    }
    return NULL;
}

static void print_help(FILE *stream)
{
    fputs("Usage: gpuboot COMMAND [options]\n\n"
          "Turns a fresh EC2 GPU instance into a working EKS node.\n\nCommands:\n",
          stream);
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
        if (commands[i].summary)
            fprintf(stream, "  %-21s%s\n", commands[i].name, commands[i].summary);
    }
    fputs("\nRun 'gpuboot COMMAND --help' for its options, 'gpuboot --version' for the version.\n",
          stream);
}

static int dispatch(int argc, char **argv)
{
    CommandFunction *run = find(other_names, ARRAY_SIZE(other_names), path_name(argv[0]));
    if (run)
        return run(argc, argv);

    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    if (text_equal(argv[1], "--help") || text_equal(argv[1], "-h") || text_equal(argv[1], "help")) {
        print_help(stdout);
        return EXIT_SUCCESS;
    }
    if (text_equal(argv[1], "--version")) {
        puts("gpuboot " GPUBOOT_VERSION);
        return EXIT_SUCCESS;
    }
    run = find(commands, ARRAY_SIZE(commands), argv[1]);
    if (!run) {
        fprintf(stderr, "gpuboot: there is no command '%s'; 'gpuboot --help' lists them\n",
                argv[1]);
        return EXIT_USAGE;
    }
    return run(argc - 1, argv + 1);
}

int main(int argc, char **argv)
{
    /* A closed socket or pipe is an error to report, not a reason to die. */
    signal(SIGPIPE, SIG_IGN);
    umask(022);

    int status = dispatch(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        Error err = {0};
        (void)error_errno(&err, -errno, "write to standard output");
        (void)error_fix(&err, "send it to a file with room, or a reader that takes all of it");
        log_error(&err);
        return status == EXIT_SUCCESS ? EXIT_FAILURE : status;
    }
    return status;
}
