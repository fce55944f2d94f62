#include "accept/run.h"

#include <strings.h>

#include "accept/node_checks.h"
#include "accept/pod_checks.h"
#include "accept/pods.h"
#include "accept/pool.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/process.h"
#include "diagnose/waterfall.h"
#include "kube/node_patch.h"
#include "kube/objects.h"
#include "state/timeline_line.h"

static const struct {
    const char *name;
    int (*run)(Trial *trial, Buffer *ret, Error *err);
    bool is_needed; /* by those after it */
} checks[] = {
    {"join", check_join, true},
    {"gate", check_gate, true},
    {"cuda", check_cuda, false},
    {"sharing", check_sharing, false},
    {"pid-limit", check_pid_limit, false},
};

/* Finds a cluster without Karpenter, and a user who may not, before anything is made. */
static int prepare(Trial *trial, const cJSON *objects, Error *err)
{
    AUTO_JSON cJSON *settings = NULL;
    if (trial_kubectl(trial, ARGV("config", "view", "--minify"), NULL, &settings, err) < 0)
        return error_code(err);
    text_default(&trial->context, json_string(settings, "current-context"));
    return trial_kubectl(trial, ARGV("create", "--dry-run=server", "--filename=-"), objects, NULL,
                         err);
}

/* The run's taint can keep one off its node that would take the GPUs of a real pool. */
static void warn_of_other_plugins(const Trial *trial)
{
    AUTO_JSON cJSON *sets = NULL;
    const cJSON *set = NULL;
    Error err = {0};
    if (trial_kubectl(trial, ARGV("get", "daemonsets", "--all-namespaces"), NULL, &sets, &err) < 0)
        log_warning("cannot look for NVIDIA's device plugin: %s", err.message);
    cJSON_ArrayForEach (set, json_member(sets, "items")) {
        const char *image = json_string(
            cJSON_GetArrayItem(json_at(set, "spec.template.spec.containers"), 0), "image");
        if (image && strstr(image, "k8s-device-plugin"))
            log_warning("the DaemonSet %s/%s has the image of NVIDIA's device plugin, and this run "
                        "cannot tell whether it would reach your real pool; keep it off gpuboot's "
                        "nodes",
                        json_string(set, "metadata.namespace"), json_string(set, "metadata.name"));
    }
}

static bool is_wanted(void)
{
    char answer[8] = "";
    fputs("Go on? [y/N] ", stdout);
    (void)fflush(stdout);
    return fgets(answer, sizeof(answer), stdin) &&
           (strcasecmp(text_trim(answer), "y") == 0 || strcasecmp(answer, "yes") == 0);
}

static void interrupt(int number)
{
    trial_is_interrupted = number;
}

/* A second Ctrl-C ends the program at once. The others come twice by themselves. */
static void catch_signals(void)
{
    struct sigaction action = {.sa_handler = interrupt, .sa_flags = SA_RESTART};
    (void)sigaction(SIGTERM, &action, NULL);
    (void)sigaction(SIGHUP, &action, NULL);
    action.sa_flags |= SA_RESETHAND;
    (void)sigaction(SIGINT, &action, NULL);
}

static int launch(Trial *trial, const cJSON *objects, Error *err)
{
    trial->start_ms = clock_now_ms();
    if (trial_kubectl(trial, ARGV("create", "--filename=-"), objects, NULL, err) < 0 ||
        trial_pod_create(trial, &(TrialPod){CUDA_POD, .has_gpu = true}, err) < 0)
        return error_code(err);
    /* Karpenter launches for this one also if it does not know the GPUs' resource. */
    return trial_pod_create(trial, &(TrialPod){"launcher", .script = "exec sleep 3600"}, err);
}

static bool run_checks(Trial *trial)
{
    bool has_passed = true, can_go_on = true;
    for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
        AUTO_BUFFER Buffer seen = {0};
        Error err = {0};
        if (!can_go_on || trial_is_interrupted) {
            printf("SKIP  %s\n", checks[i].name);
            has_passed = false;
            continue;
        }
        bool has_failed = checks[i].run(trial, &seen, &err) < 0;
        if (has_failed)
            buffer_printf(&seen, "%s%s%s", text_trim(err.message), *err.fix ? "; " : "", err.fix);
        printf("%s  %-10s %s\n", has_failed ? "FAIL" : "PASS", checks[i].name,
               text_one_line(seen.data));
        has_passed &= !has_failed;
        can_go_on = !has_failed || !checks[i].is_needed;
    }
    return has_passed;
}

static void print_timeline(Trial *trial)
{
    Timeline timeline;
    Error keeps_the_last = {0};
    (void)trial_read_node(trial, &keeps_the_last);
    const char *line = kube_annotation(trial->node, TIMELINE_ANNOTATION);
    if (!line || !timeline_line_parse(line, &timeline))
        return;
    putchar('\n');
    waterfall_print(&timeline, stdout);
}

static bool tidy_up(const Trial *trial, bool keeps)
{
    AUTO_FREE char *removal = trial_pool_removal(trial);
    Error err = {0};
    if (keeps) {
        printf("\nThe instance is kept. To remove it:\n  %s\n", removal);
        return true;
    }
    printf("\nRemoving %s, and waiting for its instance to end.\n", trial->name);
    if (trial_pool_remove(trial, &err) == 0)
        return true;
    (void)error_wrap(&err, "the instance may still be running");
    (void)error_fix(&err, "run: %s", removal);
    log_error(&err);
    return false;
}

bool trial_run(Trial *trial, const cJSON *objects, bool asks, bool keeps)
{
    Error err = {0};
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    if (prepare(trial, objects, &err) < 0) {
        log_error(&err);
        return false;
    }
    warn_of_other_plugins(trial);
    trial_pool_describe(trial, objects, stdout);
    if (asks && !is_wanted()) {
        puts("\nNothing was made. With --yes it does not ask.");
        return false;
    }

    AUTO_FREE char *removal = trial_pool_removal(trial);
    printf("Should this run be killed, remove its objects with:\n  %s\n\n", removal);
    catch_signals();
    bool is_launched = launch(trial, objects, &err) == 0;
    if (!is_launched)
        log_error(&err);
    bool has_passed = is_launched && run_checks(trial);
    if (!trial_is_interrupted)
        print_timeline(trial);
    bool is_tidy = tidy_up(trial, keeps);
    puts(has_passed             ? "Every check has passed."
         : trial_is_interrupted ? "The run was interrupted."
                                : "The run has failed.");
    return has_passed && is_tidy;
}
