/* Warm pools, and the signals that end a launch. */
#pragma once

#include "boot/context.h"

/* Sets boot->warm. An instance that has joined is never warm again. */
int auto_scaling_find_state(Boot *boot, int64_t deadline_ms, Error *err);
/* Auto Scaling may stop the instance meanwhile, and the next boot then finds it in service. */
void auto_scaling_wait_in_service(void);
/* Sends the signals that the config asks for, each once a boot. A failure to is a warning. */
void auto_scaling_signal(const Boot *boot, bool success);
