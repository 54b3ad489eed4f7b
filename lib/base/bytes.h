/* A borrowed span of untrusted bytes, consumed from the front. Every read passes one length check. */
#ifndef NEEDLE_BASE_BYTES_H
#define NEEDLE_BASE_BYTES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && sizeof(size_t) == 8,
               "Needle reads little-endian formats in place, with 64-bit offsets");

typedef struct {
    const uint8_t *next;
    size_t left;
} needle__bytes;

enum { NEEDLE__VARINT_MAX = 10 };

static inline uint32_t needle__load32(const void *p)
{
    uint32_t value;
    memcpy(&value, p, sizeof value);
    return value;
}

static inline uint64_t needle__load64(const void *p)
{
    uint64_t value;
    memcpy(&value, p, sizeof value);
    return value;
}

static inline uint64_t needle__zigzag(int64_t value)
{
    return (uint64_t)value << 1 ^ (uint64_t)(value >> 63);
}

static inline int64_t needle__unzigzag(uint64_t value)
{
    return (int64_t)(value >> 1 ^ (0 - (value & 1)));
}

static inline bool needle__bytes_take(needle__bytes *in, size_t n, const uint8_t **out)
{
    if (n > in->left)
        return false;
    *out = in->next;
    if (n > 0)
        in->next += n;
    in->left -= n;
    return true;
}

/* Copies the next `n` bytes: reads a little-endian integer or a stored struct. */
static inline bool needle__bytes_copy(needle__bytes *in, void *out, size_t n)
{
    const uint8_t *p;
    if (!needle__bytes_take(in, n, &p))
        return false;
    memcpy(out, p, n);
    return true;
}

/* Reads an unsigned LEB128 number. */
static inline bool needle__bytes_varint(needle__bytes *in, uint64_t *out)
{
    uint64_t value = 0;
    for (size_t i = 0; i < in->left && i < NEEDLE__VARINT_MAX; i++) {
        value |= (uint64_t)(in->next[i] & 0x7f) << (7 * i);
        if (in->next[i] < 0x80) {
            in->next += i + 1;
            in->left -= i + 1;
            *out = value;
            return true;
        }
    }
    return false;
}

/* Reads a varint length and that many bytes, which `value` borrows. */
static inline bool needle__bytes_sized(needle__bytes *in, needle__bytes *value)
{
    uint64_t size;
    if (!needle__bytes_varint(in, &size) || !needle__bytes_take(in, size, &value->next))
        return false;
    value->left = size;
    return true;
}

/* Reads a string and the NUL that ends it. *out borrows from `in`. */
static inline bool needle__bytes_string(needle__bytes *in, const char **out)
{
    const uint8_t *end = in->left > 0 ? memchr(in->next, 0, in->left) : NULL;
    const uint8_t *start;
    if (!end || !needle__bytes_take(in, (size_t)(end - in->next) + 1, &start))
        return false;
    *out = (const char *)start;
    return true;
}

/* Writes at most NEEDLE__VARINT_MAX bytes, and returns their end. */
static inline uint8_t *needle__put_varint(uint8_t *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    return out;
}

/* Orders as unsigned bytes, with a prefix first. */
static inline int needle__bytes_compare(needle__bytes a, needle__bytes b)
{
    size_t shared = a.left < b.left ? a.left : b.left;
    int order = shared ? memcmp(a.next, b.next, shared) : 0;
    return order ? order : (a.left > b.left) - (a.left < b.left);
}

#endif
