#include <signal.h>
#include <stdio.h>

#include "base/file.h"
#include "base/log.h"
#include "base/thread.h"
#include "cli/arguments.h"
#include "cli/child.h"
#include "cli/commands.h"
#include "image/batch.h"
#include "image/first_use.h"
#include "image/prepull.h"
#include "node/environment.h"

#define ATTEMPTS_BY_HAND 3

static atomic_bool interrupted;

static void on_signal(int number)
{
    (void)number;
    interrupted = true;
}

/* The first signal lets the pull clean up. A second one ends it at once. */
static void catch_signals(void)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

static int pull_all(const PullOptions *options, const StringList *names)
{
    AUTO_FREE BatchItem *items = xcalloc(names->count, sizeof(*items));
    for (size_t i = 0; i < names->count; i++)
        items[i] = (BatchItem){names->items[i], .max_attempts = ATTEMPTS_BY_HAND};
    catch_signals();
    batch_run(&(BatchOptions){*options, .interrupted = &interrupted}, items, names->count);

    int status = EXIT_SUCCESS;
    for (BatchItem *item = items; item < items + names->count; item++) {
        if (item->error.code == 0) {
            printf("%s %s\n", item->name, item->id);
        } else {
            (void)error_wrap(&item->error, "pull %s", item->name);
            log_error(&item->error);
            status = EXIT_FAILURE;
        }
        free(item->id);
    }
    return status;
}

int command_pull(int argc, char **argv)
{
    PullOptions pull = {.refresh = true};
    const Option options[] = {
        {"address", "SOCKET", "containerd's socket, if not the one in its config",
         .value = &pull.socket_path},
        {"hosts-dir", "DIR", "The folder of hosts.toml files, if not containerd's own",
         .value = &pull.hosts_directory},
    };
    const Usage usage = {
        "gpuboot pull [options] IMAGE...",
        "Pulls images for the kubelet as a boot does, pins them, and prints each name and ID.",
        "sudo gpuboot pull tensorflow/tensorflow:2.12.0-gpu",
        .options = options,
        .option_count = ARRAY_SIZE(options),
        .min_operands = 1,
        .max_operands = SIZE_MAX,
    };
    AUTO_LIST StringList operands = {0};
    AUTO_LIST StringList names = {0};
    arguments_parse(&usage, argc, argv, &operands);
    if (pull.hosts_directory && !file_is_directory(pull.hosts_directory))
        return arguments_mistake(&usage, "'%s' is not a folder", pull.hosts_directory);

    for (size_t i = 0; i < operands.count; i++) {
        AUTO_FREE char *name = NULL;
        Error err = {0};
        if (image_ref_normalize(operands.items[i], &name, &err) < 0) {
            log_error(&err);
            return EXIT_USAGE;
        }
        if (!list_contains(&names, name))
            list_add(&names, name);
    }

    environment_export(&(Config){0});
    AUTO_CONTAINERD_SETTINGS ContainerdSettings settings = {0};
    containerd_settings_read(&settings);
    if (!pull.socket_path)
        pull.socket_path = settings.socket_path;
    if (text_after(pull.socket_path, "unix://"))
        pull.socket_path += strlen("unix://");
    return pull_all(&pull, &names);
}

static void *watch_first_use(void *config)
{
    first_use_watch(config);
    return NULL;
}

int command_pull_background(int argc, char **argv)
{
    const Usage usage = {"gpuboot pull-background",
                         .summary = "Run by serve, for the pulls that outlast init, and to unpin "
                                    "images after their first use."};
    arguments_parse(&usage, argc, argv, NULL);

    AUTO_CONFIG Config config = {0};
    AUTO_FACTS Facts facts = {0};
    if (!child_take_plan(&config, &facts))
        return EXIT_FAILURE;
    Error err = {0};
    pthread_t watcher = thread_start("first-use", watch_first_use, &config);
    /* What has failed by now is published and permanent, so a new start would gain nothing. */
    (void)prepull_images(&config, PREPULL_IN_BACKGROUND, &err);
    pthread_join(watcher, NULL);
    return EXIT_SUCCESS;
}
