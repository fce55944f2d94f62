/* Gives this executable, and the libraries that come with it, a lasting place on an image. */
#pragma once

#include "base/error.h"

/*
 * Copies them under root, unless they are in /usr or /opt of this machine and root is NULL or "/".
 * ret is the path at which the image has the executable. The caller frees it.
 */
int executable_place(const char *root, char **ret, Error *err);
/* What a unit should run: this executable, or its copy if it is in no lasting place. Free it. */
char *executable_path(void);
/* Where the executable at program has its libraries. The caller frees it. */
char *executable_library_directory(const char *program);
