/* Arguments in one string, as systemd splits a $VARIABLE on a unit's command line. */
#pragma once

#include "base/text.h"

/* Blanks separate, quotes group, a backslash keeps the next character; an open quote just ends. */
void words_split(StringList *list, const char *text);
/* Text that splits into exactly this word. The caller frees it. */
char *words_quote(const char *word);
/* The same for a shell. */
char *words_quote_for_shell(const char *word);
