#include "base/codec.h"

#include <ctype.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

char *base64_encode(const void *data, size_t size)
{
    unsigned char *text = xmalloc((size + 2) / 3 * 4 + 1);
    EVP_EncodeBlock(text, data, (int)size);
    return (char *)text;
}

char *base64url_encode(const void *data, size_t size)
{
    char *text = base64_encode(data, size);

    text[strcspn(text, "=")] = '\0';
    for (char *at = text; (at = strpbrk(at, "+/"));)
        *at = *at == '+' ? '-' : '_';
    return text;
}

bool base64_decode(const char *text, size_t size, Buffer *ret)
{
    AUTO_BUFFER Buffer digits = {0};
    size_t padding = 0;

    /* libcrypto takes padding anywhere and counts it as data, so that is checked here. */
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '\r' || text[i] == '\n')
            continue;
        if (text[i] == '=')
            padding++;
        else if (padding > 0 ||
                 !(isalnum((unsigned char)text[i]) || text[i] == '+' || text[i] == '/'))
            return false;
        buffer_add_char(&digits, text[i]);
    }
    if (digits.size % 4 != 0 || padding > 2)
        return false;

    AUTO_FREE unsigned char *bytes = xmalloc(digits.size);
    int length =
        EVP_DecodeBlock(bytes, (const unsigned char *)buffer_text(&digits), (int)digits.size);
    if (length < 0)
        return false;
    buffer_append(ret, bytes, (size_t)length - padding);
    return true;
}

char *url_encode(const char *text, const char *keep)
{
    Buffer encoded = {0};

    for (; *text; text++) {
        if (isalnum((unsigned char)*text) || strchr("-._~", *text) || (keep && strchr(keep, *text)))
            buffer_add_char(&encoded, *text);
        else
            buffer_printf(&encoded, "%%%02X", (unsigned char)*text);
    }
    return buffer_take(&encoded);
}

void hex_encode(const void *data, size_t size, char *ret)
{
    static const char digits[] = "0123456789abcdef";
    const uint8_t *bytes = data;

    for (size_t i = 0; i < size; i++) {
        *ret++ = digits[bytes[i] >> 4];
        *ret++ = digits[bytes[i] & 15];
    }
    *ret = '\0';
}

void sha256_hex(const void *data, size_t size, char ret[SHA256_HEX_SIZE])
{
    uint8_t digest[SHA256_SIZE];

    SHA256(data, size, digest);
    hex_encode(digest, sizeof(digest), ret);
}

void hmac_sha256(const void *key, size_t key_size, const char *text, uint8_t ret[SHA256_SIZE])
{
    uint8_t digest[SHA256_SIZE];

    HMAC(EVP_sha256(), key, (int)key_size, (const uint8_t *)text, strlen(text), digest, NULL);
    memcpy(ret, digest, sizeof(digest));
}
