/* Scripts' edits of the files that gpuboot writes. Each is kept, or named in a warning. */
#pragma once

#include "node/files.h"

/*
 * Files that are written together. An edit is a change of content: from what nodeadm wrote in this
 * boot, from what gpuboot last wrote, or else any since the machine started.
 */
typedef struct EditScope {
    const char *record_name;
    const char *instance_id;
} EditScope;

/* Whether nodeadm has written its files in this boot, for scripts to edit. */
bool edits_follow_nodeadm(void);
/* The file as a script left it in this boot, though gpuboot has replaced it since; or NULL. */
char *edits_find(EditScope scope, const char *path);
/*
 * Carries such an edit of a JSON or TOML file into what is to be written, setting by setting.
 * Takes NULL. An edit that cannot be parsed is left to edits_write to name.
 */
void edits_carry_over(EditScope scope, NodeFile *file);
/* As node_files_write. Names each edit that this loses, and keeps a mode that is stricter. */
int edits_write(EditScope scope, NodeFiles *files, Error *err);
/* The same for only the files that gpuboot now wants otherwise than the named record says. */
int edits_write_if_wanted_anew(EditScope scope, const char *wanted_record_name, NodeFiles *files,
                               Error *err);
