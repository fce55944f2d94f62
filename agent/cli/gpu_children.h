/* How a command that has called NVIDIA's libraries answers its parent. */
#pragma once

#include "format/json.h"

/* Prints and frees result, and gives the exit status. The parent takes any other end for a crash.
 */
int gpu_child_answer(cJSON *result, int r, const Error *err);
