/* The steps that prove what the GPUs' own checks cannot: the EFAs, a container, and the user's
 * checks. */
#include "base/process.h"
#include "base/redact.h"
#include "base/retry.h"
#include "boot/proofs.h"
#include "boot/steps.h"
#include "gpu/efa.h"
#include "gpu/job.h"
#include "gpu/proof.h"
#include "state/console.h"
#include "state/gate.h"
#include "state/records.h"
#include "state/user_checks.h"
#include "state/warnings.h"

/* udev may still be loading the driver. */
#define EFA_PATIENCE_MS (15 * SECOND_MS)
#define SHOWN_LINES 3
#define SHOWN_LINE_SIZE 150

bool boot_gpus_are_unproven(const Boot *boot)
{
    return boot->first_join || (!boot->config.gpu.block_join &&
                                !state_is_marked(STATE_GPUS_PASSED, boot->facts.instance_id));
}

static bool blocks_join(const Boot *boot)
{
    return boot->first_join && boot->config.gpu.block_join;
}

static bool expects_gpus(const Boot *boot)
{
    return gpu_job_has_work(&(GpuJob){&boot->config.gpu, .facts = &boot->facts});
}

static bool needs_container(const Boot *boot)
{
    return expects_gpus(boot) && !boot->options->files_only &&
           !(boot->options->omitted_steps & STEP_BIT(STEP_CONTAINERD)) &&
           !state_is_marked(STATE_GATE_OPENED, boot->facts.instance_id);
}

int proofs_announce(const Boot *boot, Error *err)
{
    const Config *config = &boot->config;
    if (needs_container(boot) && gate_report_binding("container", config, HOLD_WAITING,
                                                     "Starting a container on a GPU", err) < 0)
        return error_code(err);
    return config->check_count > 0
               ? gate_report_binding("checks", config, HOLD_WAITING, "Running the checks", err)
               : 0;
}

/* Whether there are GPUs to go on with. One fault is enough to keep a node from its first join. */
static bool gpus_may_be_offered(const Boot *boot, GpuInventory *ret)
{
    Error none = {0};
    return gpu_inventory_read(ret, &none) == 0 && gpu_inventory_any_has_passed(ret) &&
           !(blocks_join(boot) && gpu_inventory_first_fault(ret));
}

/* Returns r. */
static int report(const char *step, const Boot *boot, int r, const char *line, Error *err)
{
    AUTO_FREE char *failure = r < 0 ? xasprintf("%s; %s", err->message, error_remedy(err)) : NULL;
    Error other = {0};
    if (gate_report_binding(step, &boot->config, r < 0 ? HOLD_FAILED : HOLD_RELEASED,
                            r < 0 ? failure : line, &other) < 0 &&
        r >= 0)
        return (*err = other).code;
    return r;
}

int step_efa(Boot *boot, int64_t deadline_ms, Error *err)
{
    Retry retry = {deadline_ms, EFA_PATIENCE_MS, .longest_pause_ms = SECOND_MS};
    if (!expects_gpus(boot))
        return STEP_NOT_NEEDED;
    for (;;) {
        AUTO_EFAS Efas efas = {0};
        efas_examine(boot->facts.efa_count, &efas);
        /* Without strict, `serve` gives the warnings. */
        if (!efas_first_fault(&efas) || !boot->config.gpu.health.is_strict)
            return efas.count > 0 ? 0 : STEP_NOT_NEEDED;
        if (!retry_wait(&retry))
            return (*err = *efas_first_fault(&efas)).code;
    }
}

int step_container(Boot *boot, int64_t deadline_ms, Error *err)
{
    AUTO_INVENTORY GpuInventory inventory = {0};
    if (!needs_container(boot) || !gpus_may_be_offered(boot, &inventory))
        return STEP_NOT_NEEDED;
    AUTO_FREE char *self = realpath(process_self(), NULL);
    int r = proof_run(&boot->config, &inventory, self ? self : boot->facts.gpuboot_path,
                      !blocks_join(boot), deadline_ms, err);
    return report("container", boot, r, "", err);
}

static void add_last_lines(const Buffer *output, Buffer *ret)
{
    const size_t looked_at = 16 << 10;
    AUTO_FREE char *clean =
        redact_all(buffer_text(output) + (output->size > looked_at ? output->size - looked_at : 0));
    AUTO_LIST StringList lines = {0};
    list_split(&lines, clean, "\r\n");
    for (size_t i = lines.count > SHOWN_LINES ? lines.count - SHOWN_LINES : 0; i < lines.count;
         i++) {
        if (*text_one_line(lines.items[i]))
            buffer_printf(ret, "%s%.*s", ret->size > 0 ? " | " : ": ", SHOWN_LINE_SIZE,
                          lines.items[i]);
    }
}

static int run_check(const UserCheck *check, Error *err)
{
    AUTO_BUFFER Buffer output = {0}, errors = {0}, said = {0};
    int status = -1;
    Command command = {(const char *const *)check->command.items, .output = &output,
                       .errors = &errors, .ret_status = &status,
                       .deadline_ms = clock_now_ms() + check->timeout_ms};
    int r = process_run(&command, err);
    if (r == 0)
        return 0;
    add_last_lines(&output, &said);
    add_last_lines(&errors, &said);
    if (r == -ETIMEDOUT) {
        (void)error_set(err, r, "the check %s did not end within its timeout%s", check->name,
                        buffer_text(&said));
        return error_fix(err, "find what it waits for, or give it a longer timeout");
    }
    if (status >= 0)
        (void)error_set(err, r, "the check %s exited with %d%s", check->name, status,
                        buffer_text(&said));
    else if (r == -EIO)
        (void)error_set(err, r, "the check %s was killed by a signal%s", check->name,
                        buffer_text(&said));
    else
        (void)error_wrap(err, "the check %s", check->name);
    return error_fix(err, "mend what it tests or its command, or give it 'policy: warn'");
}

/* In their order and one at a time, since each may want the GPUs to itself. */
static int run_checks(const Boot *boot, Buffer *ret_warnings, Error *err)
{
    const Config *config = &boot->config;
    for (const UserCheck *check = config->checks; check < config->checks + config->check_count;
         check++) {
        if (user_check_outcome(check) == OUTCOME_PASSED)
            continue;
        AUTO_FREE char *line = xasprintf("Running the check %s", check->name);
        Error failure = {0};
        /* One that has failed stays so for the cluster while it is tried again. */
        if (user_check_outcome(check) == OUTCOME_NOT_RUN && !check->only_warns &&
            gate_report_binding("checks", config, HOLD_WAITING, line, err) < 0)
            return error_code(err);
        int r = run_check(check, &failure);
        if (user_check_publish(check, r == 0, err) < 0)
            return error_code(err);
        if (r < 0 && !check->only_warns)
            return (*err = failure).code;
        if (r == 0)
            continue;
        AUTO_FREE char *subject = xasprintf("check-%s", check->name);
        AUTO_FREE char *sentence =
            xasprintf("%s; mend what it tests or its command", failure.message);
        warning_publish("CheckWarning", "%s", sentence);
        console_tell_failure(subject, sentence);
        buffer_printf(ret_warnings, "%s%s", ret_warnings->size > 0 ? ". " : "", failure.message);
    }
    return 0;
}

int step_checks(Boot *boot, int64_t deadline_ms, Error *err)
{
    AUTO_INVENTORY GpuInventory inventory = {0};
    AUTO_BUFFER Buffer warnings = {0};
    (void)deadline_ms;
    if (boot->config.check_count == 0 || boot->options->files_only ||
        (expects_gpus(boot) && !gpus_may_be_offered(boot, &inventory)))
        return STEP_NOT_NEEDED;
    int r = run_checks(boot, &warnings, err);
    return report("checks", boot, r, buffer_text(&warnings), err);
}
