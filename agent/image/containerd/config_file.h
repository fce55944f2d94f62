/* containerd's config, read as containerd reads it. */
#pragma once

#include "format/json.h"

/*
 * The file with all that it imports, in the layout of schema 3. A file that is absent or does not
 * parse adds nothing. The caller frees it.
 */
cJSON *containerd_config_read(const char *path);
