/* The variables that systemd would give a service if it started now, as name to text. */
#pragma once

#include "format/json.h"

/*
 * Reads the unit's files and not systemd's view of them, which lacks the drop-ins of a unit that
 * is not installed yet, and all that has changed since the last reload. The caller frees it.
 */
cJSON *unit_environment(const char *unit);
/* Adds the variables of a file such as /etc/environment. An absent file has none. */
void unit_environment_add_file(cJSON *variables, const char *path);
/* Adds NAME=value entries, up to a NULL. */
void unit_environment_add_entries(cJSON *variables, char *const *entries);
