/*
 * The images that the image service is pulling. A mark that outlasts the service names one that may
 * have crashed it. With no room in /run there are none, and the pulls go on.
 */
#pragma once

#include "base/text.h"

/* Gives what pull_mark_clear takes. The caller frees it. */
char *pull_mark_set(const char *name);
void pull_mark_clear(const char *mark);
/* Appends the names in the marks that are left, and clears those. */
void pull_marks_take(StringList *ret);
