/* Which directories containers have mounted. */
#pragma once

#include <stdbool.h>

/*
 * Whether a process in another mount namespace has the directory, or a part of it, mounted. A mount
 * of a parent does not count, or an agent that has the host's root would keep every model.
 */
bool mounts_have(const char *path);
