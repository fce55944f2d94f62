/* Names in a list separated by blanks, and the name that a misspelt one was meant to be. */
#pragma once

#include "base/text.h"

bool spelling_is_listed(const char *names, const char *word);
/* The position of word, which may be NULL; or 0, where a choice's default stands. */
int spelling_index(const char *names, const char *word);
/* The name that differs from word at most in case, '-' and '_'; or NULL. The caller frees it. */
char *spelling_match(const char *names, const char *word);
/* The closest name, if it is within a slip or two of word; or NULL. The caller frees it. */
char *spelling_nearest(const char *names, const char *word);
/* "a b c" gives "a, b or c". The caller frees it. */
char *spelling_alternatives(const char *names);
