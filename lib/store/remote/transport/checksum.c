#include "store/remote/transport/checksum.h"

#include <mbedtls/base64.h>
#include <mbedtls/md.h>
#include <pthread.h>

#include "base/memory.h"

static const struct {
    const char *header;
    size_t size;
    mbedtls_md_type_t digest;
    uint64_t polynomial; /* reflected */
} kinds[] = {
    [NEEDLE__CHECKSUM_SHA256] = {"x-amz-checksum-sha256", 32, MBEDTLS_MD_SHA256, 0},
    [NEEDLE__CHECKSUM_SHA1] = {"x-amz-checksum-sha1", 20, MBEDTLS_MD_SHA1, 0},
    [NEEDLE__CHECKSUM_MD5] = {"content-md5", 16, MBEDTLS_MD_MD5, 0},
    [NEEDLE__CHECKSUM_CRC64NVME] = {"x-amz-checksum-crc64nvme", 8, MBEDTLS_MD_NONE, 0x9a6c9329ac4bc9b5},
    [NEEDLE__CHECKSUM_CRC32] = {"x-amz-checksum-crc32", 4, MBEDTLS_MD_NONE, 0xedb88320},
    [NEEDLE__CHECKSUM_CRC32C] = {"x-amz-checksum-crc32c", 4, MBEDTLS_MD_NONE, 0x82f63b78},
};

enum { FIRST_CRC = NEEDLE__CHECKSUM_CRC64NVME, CRCS = NEEDLE__COUNT(kinds) - FIRST_CRC };

/* The three CRCs differ only in polynomial and width, so one slicing-by-8 loop serves them all. */
static uint64_t tables[CRCS][8][256];

static void fill_tables(void)
{
    for (size_t crc = 0; crc < CRCS; crc++) {
        for (size_t byte = 0; byte < 256; byte++) {
            uint64_t value = byte;
            for (size_t bit = 0; bit < 64; bit++) {
                value = value >> 1 ^ (value & 1 ? kinds[FIRST_CRC + crc].polynomial : 0);
                tables[crc][bit / 8][byte] = value;
            }
        }
    }
}

static void compute_crc(needle__checksum_kind kind, needle__bytes data, uint8_t *out)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_tables);
    uint64_t(*t)[256] = tables[kind - FIRST_CRC];
    size_t size = kinds[kind].size;
    uint64_t ones = size == 8 ? UINT64_MAX : UINT32_MAX, crc = ones;
    const uint8_t *p;
    while (needle__bytes_take(&data, 8, &p)) {
        uint64_t v = crc ^ needle__load64(p);
        crc = t[7][v & 255] ^ t[6][v >> 8 & 255] ^ t[5][v >> 16 & 255] ^ t[4][v >> 24 & 255] ^
              t[3][v >> 32 & 255] ^ t[2][v >> 40 & 255] ^ t[1][v >> 48 & 255] ^ t[0][v >> 56];
    }
    while (needle__bytes_take(&data, 1, &p))
        crc = crc >> 8 ^ t[0][(crc ^ *p) & 255];
    for (size_t i = 0; i < size; i++)
        out[i] = (uint8_t)((crc ^ ones) >> 8 * (size - 1 - i));
}

void needle__checksum_compute(needle__checksum_kind kind, needle__bytes data, needle__checksum *out)
{
    uint8_t digest[32] = {0};
    size_t length;
    *out = (needle__checksum){.kind = kind};
    if (kinds[kind].polynomial)
        compute_crc(kind, data, digest);
    else
        (void)mbedtls_md(mbedtls_md_info_from_type(kinds[kind].digest), data.next, data.left, digest);
    (void)mbedtls_base64_encode((uint8_t *)out->base64, sizeof out->base64, &length, digest,
                                kinds[kind].size);
}

/* A value of another length is no plain checksum: S3 adds "-3" to that of an upload in three parts. */
static void offer(needle__checksum *sum, needle__checksum_kind kind, const char *value)
{
    size_t length = strcspn(value, ", ");
    if (kind <= sum->kind || length != (kinds[kind].size + 2) / 3 * 4)
        return;
    sum->kind = kind;
    memcpy(sum->base64, value, length);
    sum->base64[length] = '\0';
}

void needle__checksum_note(needle__checksum *sum, const char *name, const char *value)
{
    if (strcmp(name, "x-goog-hash") == 0) {
        const char *crc = strstr(value, "crc32c="), *md5 = strstr(value, "md5=");
        if (crc)
            offer(sum, NEEDLE__CHECKSUM_CRC32C, crc + strlen("crc32c="));
        if (md5)
            offer(sum, NEEDLE__CHECKSUM_MD5, md5 + strlen("md5="));
    } else if (strcmp(name, "x-amz-checksum-type") == 0) {
        sum->of_parts = strcmp(value, "COMPOSITE") == 0;
    } else {
        for (size_t kind = NEEDLE__CHECKSUM_NONE + 1; kind < NEEDLE__COUNT(kinds); kind++) {
            if (strcmp(name, kinds[kind].header) == 0)
                offer(sum, (needle__checksum_kind)kind, value);
        }
    }
}

bool needle__checksum_holds(const needle__checksum *sum, needle__bytes data)
{
    if (sum->kind == NEEDLE__CHECKSUM_NONE || sum->of_parts)
        return true;
    needle__checksum found;
    needle__checksum_compute(sum->kind, data, &found);
    return strcmp(found.base64, sum->base64) == 0;
}
