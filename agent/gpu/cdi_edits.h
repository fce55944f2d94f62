/* The entries of a CDI spec's containerEdits. */
#pragma once

#include "format/json.h"

/* access is "ro", "rw", or "noexec" for a socket. */
void cdi_add_mount(cJSON *edits, const char *path, const char *container_path, const char *access);
void cdi_add_nodes(cJSON *edits, const StringList *paths);
/* One of the toolkit's hooks. arguments may be NULL. */
void cdi_add_hook(cJSON *edits, const char *name, const StringList *arguments);
/* Adds the arguments of the hook create-symlinks for one link, unless they are there. */
void cdi_list_link(StringList *arguments, const char *target, const char *path);
