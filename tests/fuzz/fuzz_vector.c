/* A deletion vector: the input as it is, and as the bitmap of a blob whose checksum holds. */
#include <zlib.h>

#include "fuzz.h"
#include "source/formats/roaring/deletion_vector.h"

static void decode(needle__bytes blob)
{
    needle_error err;
    needle__buf runs = {0};
    uint64_t rows, end = 0;
    if (FUZZ_OK(needle__vector_decode(blob, &runs, &rows, &err))) {
        for (size_t at = 0; at < runs.size; at += sizeof(needle__row_range)) {
            needle__row_range run;
            memcpy(&run, runs.data + at, sizeof run);
            FUZZ_REQUIRE(run.count > 0 && run.count <= rows && (at == 0 || run.first > end));
            end = run.first + run.count;
            rows -= run.count;
        }
        FUZZ_REQUIRE(rows == 0);
    }
    needle__buf_release(&runs);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint8_t *blob = malloc(size + 12);
    FUZZ_REQUIRE(blob);
    memcpy(blob, (uint32_t[]){__builtin_bswap32((uint32_t)size + 4), 0x6439d3d1}, 8);
    memcpy(blob + 8, data, size);
    memcpy(blob + 8 + size, &(uint32_t){__builtin_bswap32((uint32_t)crc32_z(0, blob + 4, size + 4))}, 4);
    decode((needle__bytes){blob, size + 12});
    decode((needle__bytes){data, size});
    free(blob);
    return 0;
}
