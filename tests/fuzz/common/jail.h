/*
 * A small, empty root file system and a network with only loopback, so that no input can make the
 * code under test touch this machine. It needs root.
 */
#pragma once

#include <stddef.h>

#include "../fuzz.h"

/* REQUIRE from inside, where libFuzzer could not save the input. */
#define EXPECT(condition) ((condition) ? (void)0 : (jail_leave(), abort()))

/* Call it once, before any thread starts. */
void jail_build(void);
/* libFuzzer keeps its files outside, so each input enters and leaves. */
void jail_enter(void);
void jail_leave(void);
/* These two work from inside. Emptying spares the names at the top that start with a dot. */
void jail_empty(void);
void jail_write(const char *path, const void *data, size_t size);
