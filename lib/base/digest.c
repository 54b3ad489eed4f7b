#include "base/digest.h"

#include <mbedtls/base64.h>
#include <mbedtls/sha256.h>
#include <mbedtls/version.h>

#if MBEDTLS_VERSION_MAJOR < 3
#define mbedtls_sha256_starts mbedtls_sha256_starts_ret
#define mbedtls_sha256_update mbedtls_sha256_update_ret
#define mbedtls_sha256_finish mbedtls_sha256_finish_ret
#endif

enum { SHA256_BLOCK = 64 };

/* mbedTLS's SHA-256 fails only on hardware back ends, which its Linux builds do not have. */
static void sha256_of_two(const void *a, size_t a_size, const void *b, size_t b_size, uint8_t *out)
{
    mbedtls_sha256_context context;
    mbedtls_sha256_init(&context);
    (void)mbedtls_sha256_starts(&context, 0);
    (void)mbedtls_sha256_update(&context, a, a_size);
    (void)mbedtls_sha256_update(&context, b, b_size);
    (void)mbedtls_sha256_finish(&context, out);
    mbedtls_sha256_free(&context);
}

void needle__sha256(const void *data, size_t size, uint8_t out[NEEDLE__SHA256_SIZE])
{
    sha256_of_two(data, size, "", 0, out);
}

/* RFC 2104, spelled out because mbedtls_md_hmac() allocates and so could fail. */
void needle__hmac_sha256(const void *key, size_t key_size, const void *data, size_t size,
                         uint8_t out[NEEDLE__SHA256_SIZE])
{
    uint8_t pad[SHA256_BLOCK] = {0}, inner[NEEDLE__SHA256_SIZE];
    if (key_size > sizeof pad)
        needle__sha256(key, key_size, pad);
    else if (key_size > 0)
        memcpy(pad, key, key_size);
    for (size_t i = 0; i < sizeof pad; i++)
        pad[i] ^= 0x36;
    sha256_of_two(pad, sizeof pad, data, size, inner);
    for (size_t i = 0; i < sizeof pad; i++)
        pad[i] ^= 0x36 ^ 0x5c;
    sha256_of_two(pad, sizeof pad, inner, sizeof inner, out);
    explicit_bzero(pad, sizeof pad);
}

bool needle__secret_equal(const void *a, const void *b, size_t size)
{
    const volatile uint8_t *x = a, *y = b;
    volatile uint8_t difference = 0;
    for (size_t i = 0; i < size; i++)
        difference |= x[i] ^ y[i];
    return difference == 0;
}

void needle__hex(const void *data, size_t size, char *out)
{
    static const char digits[] = "0123456789abcdef";
    const uint8_t *bytes = data;
    for (size_t i = 0; i < size; i++) {
        out[2 * i] = digits[bytes[i] >> 4];
        out[2 * i + 1] = digits[bytes[i] & 15];
    }
    out[2 * size] = '\0';
}

static int hex_digit(char c)
{
    if (c >= '0' && c <= '9')
        return c - '0';
    int lower = c | 0x20;
    return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

bool needle__hex_parse(const char *text, void *out, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        int high = hex_digit(text[2 * i]), low = high < 0 ? -1 : hex_digit(text[2 * i + 1]);
        if (low < 0)
            return false;
        ((uint8_t *)out)[i] = (uint8_t)(high << 4 | low);
    }
    return text[2 * size] == '\0';
}

bool needle__buf_base64(needle__buf *out, const void *data, size_t size, needle__base64_kind kind)
{
    size_t room = (size + 2) / 3 * 4 + 1, length = 0;
    if (!needle__buf_reserve(out, room))
        return false;
    uint8_t *text = out->data + out->size;
    (void)mbedtls_base64_encode(text, room, &length, data, size); /* fails only for want of room */
    if (kind == NEEDLE__BASE64_URL) {
        while (length > 0 && text[length - 1] == '=')
            length--;
        for (size_t i = 0; i < length; i++) {
            if (text[i] == '+' || text[i] == '/')
                text[i] = text[i] == '+' ? '-' : '_';
        }
    }
    out->size += length;
    return true;
}

static int base64_digit(char c, needle__base64_kind kind)
{
    if (c >= 'A' && c <= 'Z')
        return c - 'A';
    if (c >= 'a' && c <= 'z')
        return c - 'a' + 26;
    if (c >= '0' && c <= '9')
        return c - '0' + 52;
    if (c == (kind == NEEDLE__BASE64_URL ? '-' : '+'))
        return 62;
    if (c == (kind == NEEDLE__BASE64_URL ? '_' : '/'))
        return 63;
    return -1;
}

/* mbedTLS's decoder skips blanks and ignores spare bits, so one signature would have many spellings. */
bool needle__buf_unbase64(needle__buf *out, const char *text, size_t size, needle__base64_kind kind)
{
    if (kind == NEEDLE__BASE64_STANDARD) {
        if (size % 4 != 0)
            return false;
        for (int pads = 0; pads < 2 && size > 0 && text[size - 1] == '='; pads++)
            size--;
    }
    if (size % 4 == 1 || !needle__buf_reserve(out, size))
        return false;
    size_t end = out->size;
    uint32_t held = 0, bits = 0;
    for (size_t i = 0; i < size; i++) {
        int digit = base64_digit(text[i], kind);
        if (digit < 0)
            return false;
        held = held << 6 | (uint32_t)digit;
        bits += 6;
        if (bits >= 8) {
            bits -= 8;
            out->data[end++] = (uint8_t)(held >> bits);
            held &= (1U << bits) - 1;
        }
    }
    if (held == 0)
        out->size = end;
    return held == 0;
}
