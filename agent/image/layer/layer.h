/* One layer from the registry to a folder: download, decoding, hashing and writing at once. */
#pragma once

#include "image/layer/layer_extract.h"
#include "image/registry/manifest.h"

/*
 * Succeeds only if the tar stream has the layer's diff ID. That proves all that is kept, so the
 * blob is not hashed. Else it fails with -EBADMSG, or as a download or layer_extract does. It may
 * stop the transfer when it fails, and gives -ECANCELED if another has.
 */
int layer_fetch(Transfer *transfer, const LayerSpec *layer, const LayerTarget *target, Error *err);
