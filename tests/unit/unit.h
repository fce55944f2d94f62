/* What every unit test includes: cmocka, a scratch folder and seeded random numbers. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/file.h"

static inline int scratch_make(void **state)
{
    *state = mkdtemp(xstrdup("/tmp/gpuboot-unit-XXXXXX"));
    return *state ? 0 : -1;
}

static inline int scratch_remove(void **state)
{
    AUTO_FREE char *directory = *state;
    Error err = {0};
    return file_remove_tree(directory, &err);
}

/* A test whose *state is the path of an empty folder. */
#define scratch_test(function)                                                                     \
    cmocka_unit_test_setup_teardown(function, scratch_make, scratch_remove)

/* The same sequence on every machine, so that a failure can be replayed. */
static inline uint32_t random_below(uint64_t *seed, uint32_t limit)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*seed >> 33) % limit;
}

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        if (!strstr(text, part))                                                                   \
            fail_msg("\"%s\" is not in \"%s\"", part, text);                                       \
    } while (0)
