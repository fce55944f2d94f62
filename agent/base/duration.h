/* Durations as Go and Kubernetes write them: "90s", "1h30m", "1.5h". */
#pragma once

#include <stdbool.h>
#include <stdint.h>

bool duration_parse(const char *text, int64_t *ret_ms);
