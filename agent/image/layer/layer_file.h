/* Writes one file's content, and keeps the disk busy with it meanwhile. */
#pragma once

#include <archive.h>
#include <archive_entry.h>

#include "base/error.h"

/* Creates path, which must not exist, from the entry that archive is at. name is for messages. */
int layer_file_write(struct archive *archive, struct archive_entry *entry, const char *path,
                     const char *name, Error *err);
