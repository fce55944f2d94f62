/* Warnings of this boot that the cluster should hear of. `serve` records each as an event. */
#pragma once

#include "format/json.h"

/* Also logs it. reason is one word, as an Event takes it. */
void warning_publish(const char *reason, const char *format, ...) PRINTF_LIKE(2, 3);
/* Reason to message. The caller frees it. */
cJSON *warnings_read(void);
