#include "gpu/child.h"

#include "base/clock.h"
#include "base/process.h"

/* Without persistence the first open of eight GPUs takes up to half of this. */
#define CHILD_TIMEOUT_MS MINUTE_MS

int gpu_child_run(const StringList *arguments, int64_t deadline_ms, cJSON **ret, Error *err)
{
    return gpu_child_run_for(arguments, CHILD_TIMEOUT_MS, deadline_ms, ret, err);
}

int gpu_child_run_for(const StringList *arguments, int64_t timeout_ms, int64_t deadline_ms,
                      cJSON **ret, Error *err)
{
    AUTO_LIST StringList argv = {0};
    AUTO_BUFFER Buffer output = {0};
    list_add(&argv, process_self());
    for (size_t i = 0; i < arguments->count; i++)
        list_add(&argv, arguments->items[i]);
    Command command = {(const char *const *)argv.items, .output = &output,
                       .deadline_ms = clock_within(timeout_ms, deadline_ms)};
    int r = process_run(&command, err);
    cJSON_Delete(*ret);
    *ret = r == -ETIMEDOUT ? NULL : cJSON_Parse(buffer_text(&output));
    if (json_member(*ret, "error")) {
        json_to_error(json_member(*ret, "error"), err);
        return err->code = (int)json_int(*ret, "code", -EIO);
    }
    if (*ret)
        return 0;
    if (r == -ETIMEDOUT)
        (void)error_set(err, r, "NVML or CUDA hangs, with no answer in %s",
                        timeout_ms == MINUTE_MS ? "a minute" : "minutes");
    else if (r == 0)
        (void)error_set(err, -EIO, "NVIDIA's libraries garbled the check's answer");
    else
        (void)error_wrap(err, "NVIDIA's libraries crashed");
    return error_fix(err, "replace the instance; dmesg may name an Xid");
}
