#include "parquet/logical/from_physical.h"

#include <inttypes.h>

#include "column/scalar.h"
#include "parquet/logical/rebase.h"

enum { MS_NS = 1000000 };

bool needle__from_physical_is_copy(const needle__leaf *leaf)
{
    const needle__field *field = leaf->field;
    if (leaf->legacy || leaf->storage == NEEDLE__STORAGE_SECONDS)
        return false;
    return needle__field_is_bytes(field) ||
           (field->type != NEEDLE__DECIMAL && field->width > 0 && field->width == leaf->width);
}

/* Nanoseconds of the day, then a Julian day. The sum wraps, as it did in Spark when it wrote far dates. */
static void convert_int96(const uint8_t *in, size_t count, uint8_t *out)
{
    const uint64_t day_us = 86400000000;
    for (size_t i = 0; i < count; i++, in += 12) {
        int64_t ns = (int64_t)needle__load64(in), day = (int32_t)needle__load32(in + 8);
        uint64_t us =
            (uint64_t)(day - NEEDLE__JULIAN_1970) * day_us + (uint64_t)(ns / 1000 - (ns % 1000 < 0));
        memcpy(out + i * sizeof us, &us, sizeof us);
    }
}

static needle_status convert_int96_ns(const uint8_t *in, size_t count, uint8_t *out, needle_error *err)
{
    const int64_t day_ns = INT64_C(1000000000) * NEEDLE__DAY_SECONDS;
    for (size_t i = 0; i < count; i++, in += NEEDLE__INT96_BYTES) {
        __int128 day = (int32_t)needle__load32(in + 8);
        __int128 ns = (day - NEEDLE__JULIAN_1970) * day_ns + (int64_t)needle__load64(in);
        if (ns < INT64_MIN || ns > INT64_MAX)
            return needle__fail(err, NEEDLE_EUNSUPPORTED,
                                "it counts nanoseconds, but has a time outside the years 1677 to 2262, which "
                                "timestamp_ns cannot hold");
        memcpy(out + i * sizeof(int64_t), &(int64_t){(int64_t)ns}, sizeof(int64_t));
    }
    return NEEDLE_OK;
}

/* Seconds become milliseconds, and the milliseconds of a date become days. */
static needle_status change_unit(const needle__leaf *leaf, const uint8_t *in, size_t count, uint8_t *out,
                                 needle_error *err)
{
    for (size_t i = 0; i < count; i++, in += leaf->width, out += leaf->field->width) {
        int64_t stored = leaf->width == 4 ? (int32_t)needle__load32(in) : (int64_t)needle__load64(in);
        uint64_t rest;
        needle__wide value = needle__wide_from((__int128)stored * 1000);
        if (leaf->storage == NEEDLE__STORAGE_DATE64)
            value =
                needle__wide_from(needle__floor_divide(stored, INT64_C(1000) * NEEDLE__DAY_SECONDS, &rest));
        if (!needle__wide_store(&value, leaf->field, out))
            return needle__fail(err, NEEDLE_ECORRUPT, "the date or time %" PRId64 " is out of range", stored);
    }
    return NEEDLE_OK;
}

/* The specification has all parts unsigned, but writers that allow negative months and days just store them.
 */
static void convert_intervals(const needle__leaf *leaf, const uint8_t *in, size_t count, uint8_t *out)
{
    for (size_t i = 0; i < count; i++, in += leaf->width) {
        needle__interval interval = {.months = (int32_t)needle__load32(in)};
        if (leaf->storage != NEEDLE__STORAGE_MONTHS) {
            int64_t ms = needle__load32(in + 8);
            if (leaf->storage == NEEDLE__STORAGE_SIGNED_INTERVAL)
                ms = (int32_t)ms;
            interval.days = (int32_t)needle__load32(in + 4);
            interval.ns = ms * MS_NS;
        }
        memcpy(out + i * sizeof interval, &interval, sizeof interval);
    }
}

/* Some writers sign-extend small unsigned values, so only the low bytes count. */
static void narrow_int32(const uint8_t *in, size_t count, size_t width, uint8_t *out)
{
    for (size_t i = 0; i < count; i++) {
        for (size_t k = 0; k < width; k++)
            out[i * width + k] = in[i * 4 + k];
    }
}

static void extend_little_endian(const uint8_t *in, size_t size, size_t width, uint8_t *out)
{
    memset(out, in[size - 1] & 0x80 ? 0xff : 0, width);
    memcpy(out, in, size);
}

/* False if the number does not fit. */
static bool extend_big_endian(const uint8_t *in, size_t size, size_t width, uint8_t *out)
{
    uint8_t sign = size > 0 && in[0] & 0x80 ? 0xff : 0;
    for (size_t k = 0; k < width; k++)
        out[k] = k < size ? in[size - 1 - k] : sign;
    for (size_t k = width; k < size; k++) {
        if (in[size - 1 - k] != sign)
            return false;
    }
    return !((out[width - 1] ^ sign) & 0x80);
}

static needle_status convert_decimal(const needle__leaf *leaf, needle__sink from, size_t count, uint8_t *out,
                                     needle_error *err)
{
    size_t width = leaf->field->width, size = leaf->width;
    const uint8_t *in = from.data->data;
    bool integer = leaf->physical == NEEDLE__PHYSICAL_INT32 || leaf->physical == NEEDLE__PHYSICAL_INT64 ||
                   leaf->storage == NEEDLE__STORAGE_INT128;
    for (size_t i = 0; i < count; i++, in += size, out += width) {
        if (leaf->physical == NEEDLE__PHYSICAL_BYTE_ARRAY)
            size = needle__load32(from.ends->data + i * 4 + 4) - needle__load32(from.ends->data + i * 4);
        if (leaf->storage == NEEDLE__STORAGE_UINT128)
            memcpy(memset(out, 0, width), in, size);
        else if (integer)
            extend_little_endian(in, size, width, out);
        else if (!extend_big_endian(in, size, width, out))
            return needle__fail(err, NEEDLE_ECORRUPT, "a decimal has more than its %" PRId32 " digits",
                                leaf->field->precision);
    }
    return NEEDLE_OK;
}

static needle_status convert(const needle__leaf *leaf, needle__sink from, size_t count, uint8_t *out,
                             needle_error *err)
{
    const needle__field *field = leaf->field;
    const uint8_t *in = from.data->data;
    if (field->type == NEEDLE__DECIMAL)
        return convert_decimal(leaf, from, count, out, err);
    if (leaf->storage == NEEDLE__STORAGE_SECONDS || leaf->storage == NEEDLE__STORAGE_DATE64)
        return change_unit(leaf, in, count, out, err);
    if (leaf->physical == NEEDLE__PHYSICAL_INT96 && field->scale == 9)
        return convert_int96_ns(in, count, out, err);
    if (field->type == NEEDLE__INTERVAL)
        convert_intervals(leaf, in, count, out);
    else if (leaf->physical == NEEDLE__PHYSICAL_INT96)
        convert_int96(in, count, out);
    else if (leaf->width != field->width)
        narrow_int32(in, count, field->width, out);
    else if (count > 0)
        memcpy(out, in, count * field->width);
    return NEEDLE_OK;
}

needle_status needle__from_physical(const needle__leaf *leaf, needle__sink from, size_t count,
                                    needle__buf *out, needle_error *err)
{
    uint8_t *room;
    NEEDLE__TRY(needle__sink_extend(out, count * leaf->field->width, &room, err));
    NEEDLE__TRY(convert(leaf, from, count, room, err));
    if (leaf->legacy && leaf->field->type == NEEDLE__TIMESTAMP)
        return needle__rebase_timestamps(leaf->legacy, leaf->field->scale, room, count, err);
    if (leaf->legacy)
        needle__rebase_dates(room, count);
    return NEEDLE_OK;
}
