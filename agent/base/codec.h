/* Base64, hex, percent-encoding and SHA-256. The caller frees every string returned. */
#pragma once

#include "base/text.h"

#define SHA256_SIZE 32
#define SHA256_HEX_SIZE (2 * SHA256_SIZE + 1)

char *base64_encode(const void *data, size_t size);
/* The URL-safe alphabet, without padding. */
char *base64url_encode(const void *data, size_t size);
/* Takes padded standard base64 and skips CR and LF. Appends nothing if it returns false. */
bool base64_decode(const char *text, size_t size, Buffer *ret);

/* Escapes every byte outside RFC 3986's unreserved set and keep, which may be NULL. */
char *url_encode(const char *text, const char *keep);

/* ret needs 2 * size + 1 bytes. */
void hex_encode(const void *data, size_t size, char *ret);
void sha256_hex(const void *data, size_t size, char ret[SHA256_HEX_SIZE]);
void hmac_sha256(const void *key, size_t key_size, const char *text, uint8_t ret[SHA256_SIZE]);
