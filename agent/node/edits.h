/*
 * Scripts' edits of the files that gpuboot writes. Each is kept, or named in a warning. An edit is
 * a change of content in this boot: since gpuboot wrote the file, else since nodeadm did, else any.
 */
#pragma once

#include "node/files.h"
#include "state/records.h"

/* Whether nodeadm has written its files in this boot, for scripts to edit. */
bool edits_follow_nodeadm(void);
/* The file as a script left it, though gpuboot has replaced it since; or NULL. Free it. */
char *edits_find(const char *path);
/*
 * Carries such an edit of a JSON or TOML file into what is to be written, setting by setting.
 * Takes NULL. An edit that cannot be parsed is left to edits_write to name.
 */
void edits_carry_over(NodeFile *file);
/* As node_files_write. Names each edit that this loses, and keeps a mode that is stricter. */
int edits_write(NodeFiles *files, Error *err);
/* The same for only the files that gpuboot now wants otherwise than it last did on this instance.
 */
int edits_write_if_wanted_anew(NodeFiles *files, StateRecord record_name, const char *instance_id,
                               Error *err);
