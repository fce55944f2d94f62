/* Loading one of the driver's libraries into a table of function pointers. */
#pragma once

#include "base/error.h"

typedef struct LibrarySymbol {
    const char *name;
    size_t offset; /* of its pointer in the table */
    bool optional;
} LibrarySymbol;

/* The library is never unloaded: NVIDIA's start threads that outlive their shutdown calls. */
int library_load(const char *name, const LibrarySymbol *symbols, size_t count, void *ret_table,
                 void **ret_handle, Error *err);
/* The path by which the loader found it. */
const char *library_path(void *handle);
