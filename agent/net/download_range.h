/* One request for the rest of a range, and what follows from how it ends. */
#pragma once

#include "net/download_state.h"

/*
 * Called with the downloader's lock, which it lets go during the request. It delivers the range, or
 * puts it off. rouse is called, with the lock, once more connections could be of use.
 */
void download_fetch_range(Download *download, Range *range, CURL *handle,
                          void (*rouse)(Downloader *));
