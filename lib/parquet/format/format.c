#include "parquet/format/format.h"

#include "base/memory.h"
#include "parquet/format/thrift.h"

/* Reads the header's member for one type of page. `slots` says where each field id's integer goes. */
static void parse_member(needle__thrift *t, needle__thrift_field member, int32_t *const *slots,
                         size_t slot_count, bool *uncompressed)
{
    enum { IS_COMPRESSED = 7 };
    for (needle__thrift_field f = needle__thrift_struct(t, member); needle__thrift_next(t, &f);) {
        if ((size_t)f.id < slot_count && slots[f.id])
            *slots[f.id] = needle__thrift_i32(t, f);
        else if (f.id == IS_COMPRESSED && uncompressed)
            *uncompressed = !needle__thrift_bool(t, f);
        else
            needle__thrift_skip(t, f);
    }
}

static needle_status check_header(const needle__page_header *h, needle_error *err)
{
    bool known =
        h->type == NEEDLE__PAGE_DATA || h->type == NEEDLE__PAGE_DICTIONARY || h->type == NEEDLE__PAGE_DATA_V2;
    if (h->type < 0 || h->raw_size < 0 || h->stored_size < 0 ||
        (known && (h->entries < 0 || h->encoding < 0)) || h->def_size < 0 || h->rep_size < 0 ||
        (int64_t)h->def_size + h->rep_size > NEEDLE__MIN(h->raw_size, h->stored_size))
        return needle__fail(err, NEEDLE_ECORRUPT, "its header is damaged");
    int32_t size = NEEDLE__MAX(h->raw_size, h->stored_size);
    if (size > NEEDLE__MAX_PAGE_BYTES)
        return needle__fail(err, NEEDLE_ELIMIT, "it claims %d bytes, past the limit of %d MiB for one page",
                            size, NEEDLE__MAX_PAGE_BYTES >> 20);
    return NEEDLE_OK;
}

needle_status needle__page_header_parse(needle__bytes *in, needle__page_header *out, bool *cut,
                                        needle_error *err)
{
    *out =
        (needle__page_header){.type = -1, .raw_size = -1, .stored_size = -1, .entries = -1, .encoding = -1};
    int32_t *const v1[] = {[1] = &out->entries, &out->encoding, &out->def_encoding, &out->rep_encoding};
    int32_t *const dictionary[] = {[1] = &out->entries, &out->encoding};
    int32_t *const v2[] = {[1] = &out->entries, [4] = &out->encoding, &out->def_size, &out->rep_size};

    needle__thrift t = {.in = *in};
    for (needle__thrift_field f = {0}; needle__thrift_next(&t, &f);) {
        switch (f.id) {
        case 1:
            out->type = needle__thrift_i32(&t, f);
            break;
        case 2:
            out->raw_size = needle__thrift_i32(&t, f);
            break;
        case 3:
            out->stored_size = needle__thrift_i32(&t, f);
            break;
        case 4:
            out->crc = (uint32_t)needle__thrift_i64(&t, f);
            out->has_crc = true;
            break;
        case 5:
            parse_member(&t, f, v1, NEEDLE__COUNT(v1), NULL);
            break;
        case 7:
            parse_member(&t, f, dictionary, NEEDLE__COUNT(dictionary), NULL);
            break;
        case 8:
            parse_member(&t, f, v2, NEEDLE__COUNT(v2), &out->uncompressed);
            break;
        default:
            needle__thrift_skip(&t, f);
        }
    }
    *cut = t.fault == NEEDLE__THRIFT_CUT;
    if (t.fault)
        return needle__fail(err, NEEDLE_ECORRUPT, "its header is %s", *cut ? "cut short" : "damaged");
    *in = t.in;
    return check_header(out, err);
}

static const char *name_in(const char *const *names, size_t count, int32_t number)
{
    return (size_t)number < count && names[number] ? names[number] : "unknown";
}

const char *needle__physical_name(int32_t physical)
{
    static const char *const names[] = {"BOOLEAN", "INT32",  "INT64",      "INT96",
                                        "FLOAT",   "DOUBLE", "BYTE_ARRAY", "FIXED_LEN_BYTE_ARRAY"};
    return name_in(names, NEEDLE__COUNT(names), physical);
}

const char *needle__encoding_name(int32_t encoding)
{
    static const char *const names[] = {"PLAIN",
                                        NULL,
                                        "PLAIN_DICTIONARY",
                                        "RLE",
                                        "BIT_PACKED",
                                        "DELTA_BINARY_PACKED",
                                        "DELTA_LENGTH_BYTE_ARRAY",
                                        "DELTA_BYTE_ARRAY",
                                        "RLE_DICTIONARY",
                                        "BYTE_STREAM_SPLIT",
                                        "ALP"};
    return name_in(names, NEEDLE__COUNT(names), encoding);
}

const char *needle__codec_name(int32_t codec)
{
    static const char *const names[] = {"UNCOMPRESSED", "SNAPPY", "GZIP", "LZO",
                                        "BROTLI",       "LZ4",    "ZSTD", "LZ4_RAW"};
    return name_in(names, NEEDLE__COUNT(names), codec);
}
