#include "source/iceberg/deletion_vector.h"

#include <zlib.h>

#include "source/formats/roaring/roaring.h"

needle_status needle__ice_vector_decode(needle__bytes blob, needle__buf *ranges, uint64_t *cardinality,
                                        needle_error *err)
{
    static const uint8_t magic[] = {0xd1, 0xd3, 0x39, 0x64};
    uint32_t length, checksum; /* both big-endian, and both cover the magic and the bitmap */
    const uint8_t *body;
    if (!needle__bytes_copy(&blob, &length, sizeof length))
        return needle__fail(err, NEEDLE_ECORRUPT, "it is cut short");
    length = __builtin_bswap32(length);
    if (length < sizeof magic || !needle__bytes_take(&blob, length, &body) ||
        !needle__bytes_copy(&blob, &checksum, sizeof checksum) || blob.left > 0)
        return needle__fail(err, NEEDLE_ECORRUPT, "its length is not the one that the manifest gives");
    if (memcmp(body, magic, sizeof magic) != 0)
        return needle__fail(err, NEEDLE_ECORRUPT, "its magic number is wrong");
    if (crc32_z(0, body, length) != __builtin_bswap32(checksum))
        return needle__fail(err, NEEDLE_ECORRUPT, "its checksum is wrong");

    needle__bytes bitmap = {body + sizeof magic, length - sizeof magic};
    return needle__roaring64_decode(bitmap, ranges, cardinality, err);
}
