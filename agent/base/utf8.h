/* Telling UTF-8 from other bytes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Of the well-formed character that text starts with, or 0. */
size_t utf8_character_length(const char *text);
bool utf8_is_valid(const char *text);
