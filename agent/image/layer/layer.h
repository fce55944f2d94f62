/* One layer from the registry to a folder: download, two hashes, decoding and writing at once. */
#pragma once

#include "image/layer/layer_extract.h"
#include "image/registry/download.h"
#include "image/registry/manifest.h"

/*
 * Succeeds only if both digests match; else fails with -EBADMSG, or as a download or layer_extract
 * does. It sets the transfer's stop flag when the disk fails, and gives -ECANCELED if another has.
 */
int layer_fetch(Transfer *transfer, const LayerSpec *layer, const LayerTarget *target, Error *err);
