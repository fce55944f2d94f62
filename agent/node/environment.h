/* instance.environment and instance.network: proxies and DNS for systemd's services. */
#pragma once

#include "node/files.h"
#include "types/config.h"

void environment_render(const Config *config, NodeFiles *files);
/* Adds the files that could give a service variables, so that a change or a removal restarts it. */
void environment_list_files(const char *service, NodeFiles *files);
/*
 * Takes the default variables into this process, and if it then has no proxy, one that scripts have
 * set up on the machine. config may be zeroed. No other thread may be reading variables.
 */
void environment_export(const Config *config);
/* Takes the variables that this process would have if its unit had started only now. */
void environment_take_anew(const char *unit);
int environment_apply(const Config *config, bool files_only, int64_t deadline_ms, Error *err);
/* Removes the files that an earlier spec asked for and this config does not. */
int environment_take_back(const cJSON *earlier_spec, const Config *config, int64_t deadline_ms,
                          Error *err);
