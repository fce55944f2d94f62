/* Writes one file's content, and keeps the disk busy with it meanwhile. */
#pragma once

#include <archive.h>
#include <archive_entry.h>

#include "base/error.h"

/* Creates the last part of name, which must not exist, from the entry that archive is at. */
int layer_file_write(struct archive *archive, struct archive_entry *entry, int folder_fd,
                     const char *name, Error *err);
