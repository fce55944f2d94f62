/* Runs one of gpuboot's commands that call into NVIDIA's libraries. A sick GPU hangs its caller. */
#pragma once

#include "format/json.h"

/* arguments follow the program's name. ret is set whenever the child has answered. */
int gpu_child_run(const StringList *arguments, int64_t deadline_ms, cJSON **ret, Error *err);
/* The same, for one that may take more than a minute. */
int gpu_child_run_for(const StringList *arguments, int64_t timeout_ms, int64_t deadline_ms,
                      cJSON **ret, Error *err);
