/* Puts the kubelet's files in place and starts it. */
#pragma once

#include "types/config.h"
#include "types/facts.h"

int kubelet_apply(const Config *config, const Facts *facts, bool files_only, int64_t deadline_ms,
                  Error *err);
/* Fails with the kubelet's last words if it has exited and is waiting to be started again. */
int kubelet_check_running(Error *err);
