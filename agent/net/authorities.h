/* The certificate authorities to trust, parsed once for all of a download's connections. */
#pragma once

#include <curl/curl.h>
#include <openssl/types.h>

#include "base/error.h"
#include "base/text.h"

/* Whether this machine's libcurl can be given authorities in that form. */
bool authorities_can_be_shared(void);
/* The system's and those in the files. Free it with X509_STORE_free. */
int authorities_load(const StringList *files, X509_STORE **ret, Error *err);
/* Makes the handle trust these; for NULL, the system's, which are read when TLS first needs them.
 */
void authorities_share(CURL *handle, X509_STORE *authorities);
/* Reads the system's now, so that no later request waits for that. */
void authorities_preload(void);
/* Those of this file alone, read once for the process. NULL if it has none. */
X509_STORE *authorities_of_file(const char *path);
