/* A `wait` image is pinned only until a container has been made from it. */
#pragma once

#include "types/config.h"

/* Unpins each as that happens. Returns once none is left pinned, which may be never. */
void first_use_watch(const Config *config);
