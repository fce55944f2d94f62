/* The far end of the jail's connections, which answers each with the script's next pieces. */
#pragma once

#include "base/text.h"

#define PEER_URL "http://127.0.0.1"
#define PEER_SOCKET "/.peer"

/*
 * At PEER_URL a piece is a whole HTTP reply. At PEER_SOCKET a reply takes three: the gRPC status,
 * its message, and a body as peer_add_body takes it. With no piece left it refuses for good.
 */
void peer_start(void);

/* HTTP/2 frames of stream 1. headers are names and values in turn, up to a NULL. */
void peer_add_settings(Buffer *out);
void peer_add_headers(Buffer *out, const char *const headers[], bool ends);
/* A body that starts with "=" is sent as it is after that. Any other gets gRPC's prefix. */
void peer_add_body(Buffer *out, const Buffer *body, bool ends);
