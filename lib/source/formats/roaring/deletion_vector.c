#include "source/formats/roaring/deletion_vector.h"

#include <zlib.h>

#include "source/formats/roaring/roaring.h"

enum { PORTABLE_MAGIC = 1681511377, NATIVE_MAGIC = 1681511376 };

static bool take_number(needle__bytes *in, bool big_endian, uint32_t *out)
{
    if (!needle__bytes_copy(in, out, sizeof *out))
        return false;
    if (big_endian)
        *out = __builtin_bswap32(*out);
    return true;
}

/* Delta's first format has a count, and then the size and the bytes of a 32-bit bitmap for each 2^32 rows. */
static bool make_portable(needle__bytes in, bool big_endian, needle__buf *out)
{
    uint32_t count, size;
    const uint8_t *bitmap;
    if (!take_number(&in, big_endian, &count))
        return false;
    needle__buf_append(out, &(uint64_t){count}, sizeof(uint64_t));
    for (uint32_t key = 0; key < count; key++) {
        if (!take_number(&in, big_endian, &size) || !needle__bytes_take(&in, size, &bitmap))
            return false;
        needle__buf_append(out, &key, sizeof key);
        needle__buf_append(out, bitmap, size);
    }
    return in.left == 0;
}

static needle_status decode_native(needle__bytes in, bool big_endian, needle__buf *ranges,
                                   uint64_t *cardinality, needle_error *err)
{
    needle__buf portable = {0};
    needle_status st = make_portable(in, big_endian, &portable)
                           ? needle__buf_status(&portable, err)
                           : needle__fail(err, NEEDLE_ECORRUPT, "its bitmap is corrupt");
    if (st == NEEDLE_OK)
        st = needle__roaring64_decode(needle__buf_bytes(&portable), ranges, cardinality, err);
    needle__buf_release(&portable);
    return st;
}

needle_status needle__vector_decode_bare(needle__bytes vector, needle__buf *ranges, uint64_t *cardinality,
                                         needle_error *err)
{
    uint32_t magic;
    if (!take_number(&vector, false, &magic))
        return needle__fail(err, NEEDLE_ECORRUPT, "it is cut short");
    if (magic == PORTABLE_MAGIC)
        return needle__roaring64_decode(vector, ranges, cardinality, err);
    /* Spark writes the first format little-endian, but the example in Delta's protocol is big-endian. */
    if (magic == NATIVE_MAGIC || __builtin_bswap32(magic) == NATIVE_MAGIC)
        return decode_native(vector, magic != NATIVE_MAGIC, ranges, cardinality, err);
    return needle__fail(err, NEEDLE_ECORRUPT, "its magic number is wrong");
}

needle_status needle__vector_decode(needle__bytes blob, needle__buf *ranges, uint64_t *cardinality,
                                    needle_error *err)
{
    uint32_t length, checksum;
    const uint8_t *body;
    if (!take_number(&blob, true, &length))
        return needle__fail(err, NEEDLE_ECORRUPT, "it is cut short");
    if (!needle__bytes_take(&blob, length, &body) || !take_number(&blob, true, &checksum) || blob.left > 0)
        return needle__fail(err, NEEDLE_ECORRUPT, "its length is not the one that the table gives");
    if (crc32_z(0, body, length) != checksum)
        return needle__fail(err, NEEDLE_ECORRUPT, "its checksum is wrong");
    return needle__vector_decode_bare((needle__bytes){body, length}, ranges, cardinality, err);
}
