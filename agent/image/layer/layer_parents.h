/*
 * Folders that a layer uses without an entry of their own. containerd gives such a folder the
 * owner, mode and attributes that it has in the layers below. Here those layers are still being
 * unpacked, so the folders are noted, and repaired once the layer's turn has come.
 */
#pragma once

#include "base/error.h"
#include "base/text.h"

typedef struct ImplicitParent ImplicitParent;

/* Zeroed is empty. Every path is one that layer_path_resolve gave for root. */
typedef struct LayerParents {
    ImplicitParent **items; /* in the order they were made */
    size_t count;
    void *by_path; /* a tsearch tree of those that still exist */
} LayerParents;

/* As layer_path_open, but it makes the folder and those above it where they are missing. */
int layer_parents_open(LayerParents *parents, const char *root, const char *path);
/* The folder has turned out to have an entry. */
void layer_parents_describe(LayerParents *parents, const char *path);
/* The folder has been removed, with all below it. */
void layer_parents_forget(LayerParents *parents, const char *path);
bool layer_parents_any_below(const LayerParents *parents, const char *path);

/* lower has the folders of the layers below, nearest first. */
int layer_parents_repair(LayerParents *parents, const char *root, const StringList *lower,
                         Error *err);
void layer_parents_clear(LayerParents *parents);
