/* The constants of parquet.thrift, the parser of a page header, and the limits on the sizes that a file
 * may claim. */
#ifndef NEEDLE_PARQUET_FORMAT_FORMAT_H
#define NEEDLE_PARQUET_FORMAT_FORMAT_H

#include "base/bytes.h"
#include "base/error.h"

enum {
    NEEDLE__MAX_FOOTER_BYTES = 256 << 20,
    NEEDLE__MAX_SCHEMA_ELEMENTS = 1 << 20,
    NEEDLE__MAX_PAGE_BYTES = 512 << 20,  /* stored or uncompressed */
    NEEDLE__MAX_COLUMN_BYTES = 1 << 30,  /* of one column in one batch, and so in one row */
    NEEDLE__MAX_COLUMN_ENTRIES = 1 << 26 /* values, nulls and empty lists of one column in one batch */
};

enum { NEEDLE__INT96_BYTES = 12, NEEDLE__INTERVAL_BYTES = 12 };
enum { NEEDLE__JULIAN_1970 = 2440588 }; /* the Julian day of 1970-01-01, as an INT96 counts it */

typedef enum {
    NEEDLE__PHYSICAL_BOOLEAN = 0,
    NEEDLE__PHYSICAL_INT32 = 1,
    NEEDLE__PHYSICAL_INT64 = 2,
    NEEDLE__PHYSICAL_INT96 = 3,
    NEEDLE__PHYSICAL_FLOAT = 4,
    NEEDLE__PHYSICAL_DOUBLE = 5,
    NEEDLE__PHYSICAL_BYTE_ARRAY = 6,
    NEEDLE__PHYSICAL_FIXED = 7
} needle__physical;

typedef enum { NEEDLE__REQUIRED = 0, NEEDLE__OPTIONAL = 1, NEEDLE__REPEATED = 2 } needle__repetition;

typedef enum {
    NEEDLE__ENCODING_PLAIN = 0,
    NEEDLE__ENCODING_PLAIN_DICTIONARY = 2,
    NEEDLE__ENCODING_RLE = 3,
    NEEDLE__ENCODING_BIT_PACKED = 4,
    NEEDLE__ENCODING_DELTA_BINARY_PACKED = 5,
    NEEDLE__ENCODING_DELTA_LENGTH_BYTE_ARRAY = 6,
    NEEDLE__ENCODING_DELTA_BYTE_ARRAY = 7,
    NEEDLE__ENCODING_RLE_DICTIONARY = 8,
    NEEDLE__ENCODING_BYTE_STREAM_SPLIT = 9
} needle__encoding;

typedef enum {
    NEEDLE__CODEC_NONE = 0,
    NEEDLE__CODEC_SNAPPY = 1,
    NEEDLE__CODEC_GZIP = 2,
    NEEDLE__CODEC_LZO = 3,
    NEEDLE__CODEC_BROTLI = 4,
    NEEDLE__CODEC_LZ4 = 5,
    NEEDLE__CODEC_ZSTD = 6,
    NEEDLE__CODEC_LZ4_RAW = 7
} needle__codec;

typedef enum {
    NEEDLE__PAGE_DATA = 0,
    NEEDLE__PAGE_INDEX = 1,
    NEEDLE__PAGE_DICTIONARY = 2,
    NEEDLE__PAGE_DATA_V2 = 3
} needle__page_type;

/* ConvertedType, the older annotations. */
typedef enum {
    NEEDLE__CONVERTED_NONE = -1,
    NEEDLE__CONVERTED_UTF8 = 0,
    NEEDLE__CONVERTED_MAP = 1,
    NEEDLE__CONVERTED_MAP_KEY_VALUE = 2,
    NEEDLE__CONVERTED_LIST = 3,
    NEEDLE__CONVERTED_ENUM = 4,
    NEEDLE__CONVERTED_DECIMAL = 5,
    NEEDLE__CONVERTED_DATE = 6,
    NEEDLE__CONVERTED_TIME_MILLIS = 7,
    NEEDLE__CONVERTED_TIME_MICROS = 8,
    NEEDLE__CONVERTED_TIMESTAMP_MILLIS = 9,
    NEEDLE__CONVERTED_TIMESTAMP_MICROS = 10,
    NEEDLE__CONVERTED_UINT_8 = 11, /* then 16, 32 and 64 */
    NEEDLE__CONVERTED_INT_8 = 15,  /* likewise */
    NEEDLE__CONVERTED_INT_32 = 17,
    NEEDLE__CONVERTED_INT_64 = 18,
    NEEDLE__CONVERTED_JSON = 19,
    NEEDLE__CONVERTED_BSON = 20,
    NEEDLE__CONVERTED_INTERVAL = 21
} needle__converted;

/* The members of the LogicalType union. */
typedef enum {
    NEEDLE__LOGICAL_NONE = 0,
    NEEDLE__LOGICAL_STRING = 1,
    NEEDLE__LOGICAL_MAP = 2,
    NEEDLE__LOGICAL_LIST = 3,
    NEEDLE__LOGICAL_ENUM = 4,
    NEEDLE__LOGICAL_DECIMAL = 5,
    NEEDLE__LOGICAL_DATE = 6,
    NEEDLE__LOGICAL_TIME = 7,
    NEEDLE__LOGICAL_TIMESTAMP = 8,
    NEEDLE__LOGICAL_INTEGER = 10,
    NEEDLE__LOGICAL_NULL = 11,
    NEEDLE__LOGICAL_JSON = 12,
    NEEDLE__LOGICAL_BSON = 13,
    NEEDLE__LOGICAL_UUID = 14,
    NEEDLE__LOGICAL_FLOAT16 = 15,
    NEEDLE__LOGICAL_VARIANT = 16
} needle__logical;

typedef struct {
    int32_t type;        /* a needle__page_type */
    int32_t raw_size;    /* uncompressed, with the levels */
    int32_t stored_size; /* without this header */
    uint32_t crc;        /* CRC-32 of the stored bytes */
    bool has_crc;
    int32_t entries; /* num_values: counts nulls and empty lists too */
    int32_t encoding;
    int32_t def_encoding; /* v1 only */
    int32_t rep_encoding;
    int32_t def_size; /* v2 only */
    int32_t rep_size;
    bool uncompressed;
} needle__page_header;

/* Parses a page header from the front of `in`, and consumes it. After a failure, *cut is true if `in`
 * ended too early, so that the caller may try again with more bytes. */
needle_status needle__page_header_parse(needle__bytes *in, needle__page_header *out, bool *cut,
                                        needle_error *err);

/* Each returns the name that the specification uses, or "unknown" for a number that the specification
 * lacks. */
const char *needle__physical_name(int32_t physical);
const char *needle__encoding_name(int32_t encoding);
const char *needle__codec_name(int32_t codec);

#endif
