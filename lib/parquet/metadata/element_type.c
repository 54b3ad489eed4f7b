/* Gives a primitive column its logical type, by the rules of Parquet's LogicalTypes.md. */
#include "parquet/format/format.h"
#include "parquet/metadata/schema.h"

enum { DECIMAL128_DIGITS = 38, DECIMAL256_DIGITS = 76, INT128_DIGITS = 39 };

/* Restates an older annotation as a LogicalType. */
static needle__element modernize(needle__element e)
{
    int32_t c = e.converted;
    if (e.logical != NEEDLE__LOGICAL_NONE)
        return e;
    if (c == NEEDLE__CONVERTED_UTF8 || c == NEEDLE__CONVERTED_ENUM) {
        e.logical = NEEDLE__LOGICAL_STRING;
    } else if (c == NEEDLE__CONVERTED_JSON) {
        e.logical = NEEDLE__LOGICAL_JSON;
    } else if (c == NEEDLE__CONVERTED_DECIMAL) {
        e.logical = NEEDLE__LOGICAL_DECIMAL;
    } else if (c == NEEDLE__CONVERTED_DATE) {
        e.logical = NEEDLE__LOGICAL_DATE;
    } else if (c >= NEEDLE__CONVERTED_TIME_MILLIS && c <= NEEDLE__CONVERTED_TIMESTAMP_MICROS) {
        e.logical = c <= NEEDLE__CONVERTED_TIME_MICROS ? NEEDLE__LOGICAL_TIME : NEEDLE__LOGICAL_TIMESTAMP;
        e.scale = c == NEEDLE__CONVERTED_TIME_MILLIS || c == NEEDLE__CONVERTED_TIMESTAMP_MILLIS ? 3 : 6;
        e.flag = true;
    } else if (c >= NEEDLE__CONVERTED_UINT_8 && c < NEEDLE__CONVERTED_JSON) {
        e.logical = NEEDLE__LOGICAL_INTEGER;
        e.precision = 8 << (c - NEEDLE__CONVERTED_UINT_8) % 4;
        e.flag = c >= NEEDLE__CONVERTED_INT_8;
    }
    return e;
}

static void set(needle__field *field, needle__type type, int32_t width, int32_t scale)
{
    field->type = type;
    field->width = (uint32_t)width;
    field->scale = scale;
}

static needle_status set_physical(const needle__element *e, needle__field *field, needle_error *err)
{
    /* INT96 becomes microseconds, because nanoseconds cannot hold the years 0001 and 9999. */
    static const struct {
        needle__type type;
        int32_t width, scale;
    } plain[] = {{NEEDLE__BOOL, 0, 0},      {NEEDLE__INT, 4, 0},   {NEEDLE__INT, 8, 0},
                 {NEEDLE__TIMESTAMP, 8, 6}, {NEEDLE__FLOAT, 4, 0}, {NEEDLE__FLOAT, 8, 0},
                 {NEEDLE__BINARY, 0, 0}};
    if (e->physical >= 0 && e->physical < NEEDLE__PHYSICAL_FIXED)
        set(field, plain[e->physical].type, plain[e->physical].width, plain[e->physical].scale);
    else if (e->physical != NEEDLE__PHYSICAL_FIXED)
        return needle__fail(err, NEEDLE_EUNSUPPORTED, "column \"%s\" has the unknown physical type %d",
                            e->name, e->physical);
    else if (e->length <= 0)
        return needle__fail(err, NEEDLE_ECORRUPT, "column \"%s\" has a fixed length of %d", e->name,
                            e->length);
    else if (e->length > NEEDLE__MAX_PAGE_BYTES)
        return needle__fail(err, NEEDLE_ELIMIT,
                            "column \"%s\" claims values of %d bytes, past the limit of %d MiB for one page",
                            e->name, e->length, NEEDLE__MAX_PAGE_BYTES >> 20);
    else
        set(field, NEEDLE__FIXED, e->length, 0);
    return NEEDLE_OK;
}

static needle_status set_decimal(const needle__element *e, needle__field *field, needle_error *err)
{
    if (e->precision > DECIMAL256_DIGITS)
        return needle__fail(err, NEEDLE_ELIMIT,
                            "column \"%s\" is a decimal of %d digits, past the limit of %d", e->name,
                            e->precision, DECIMAL256_DIGITS);
    if (e->precision < 1 || e->scale < 0 || e->scale > e->precision)
        return needle__fail(err, NEEDLE_ECORRUPT, "column \"%s\" has the impossible type decimal(%d,%d)",
                            e->name, e->precision, e->scale);
    set(field, NEEDLE__DECIMAL, e->precision > DECIMAL128_DIGITS ? 32 : 16, e->scale);
    field->precision = e->precision;
    return NEEDLE_OK;
}

static void annotate_integer(const needle__element *e, needle__field *field)
{
    int32_t width = (int32_t)field->width;
    bool has_unit = e->scale == 3 || e->scale == 6 || e->scale == 9;
    bool narrow = e->precision == 8 || e->precision == 16 || e->precision == 32;
    if (e->logical == NEEDLE__LOGICAL_INTEGER)
        set(field, e->flag ? NEEDLE__INT : NEEDLE__UINT, width == 4 && narrow ? e->precision / 8 : width, 0);
    else if (e->logical == NEEDLE__LOGICAL_DATE && width == 4)
        set(field, NEEDLE__DATE, width, 0);
    else if (e->logical == NEEDLE__LOGICAL_TIME && has_unit && width == (e->scale == 3 ? 4 : 8))
        set(field, NEEDLE__TIME, width, e->scale);
    else if (e->logical == NEEDLE__LOGICAL_TIMESTAMP && has_unit && width == 8)
        set(field, NEEDLE__TIMESTAMP, width, e->scale);
    field->utc = field->type == NEEDLE__TIMESTAMP && e->flag;
}

/* An element that comes from an index is untrusted, so its storage is checked against its physical type. */
static bool set_stored(const needle__element *e, needle__field *field)
{
    bool int32 = e->physical == NEEDLE__PHYSICAL_INT32, int64 = e->physical == NEEDLE__PHYSICAL_INT64;
    int32_t length = e->physical == NEEDLE__PHYSICAL_FIXED ? e->length : 0;
    switch (e->storage) {
    case NEEDLE__STORAGE_DURATION:
        set(field, NEEDLE__DURATION, 8, e->scale);
        return int64 && e->scale >= 0 && e->scale <= 9 && e->scale % 3 == 0;
    case NEEDLE__STORAGE_SECONDS:
        set(field, int32 ? NEEDLE__TIME : NEEDLE__TIMESTAMP, int32 ? 4 : 8, 3);
        field->utc = e->flag;
        return int32 || int64;
    case NEEDLE__STORAGE_DATE64:
        set(field, NEEDLE__DATE, 4, 0);
        return int64;
    case NEEDLE__STORAGE_INTERVAL:
    case NEEDLE__STORAGE_SIGNED_INTERVAL:
        set(field, NEEDLE__INTERVAL, sizeof(needle__interval), 0);
        return length == NEEDLE__INTERVAL_BYTES;
    case NEEDLE__STORAGE_MONTHS:
        set(field, NEEDLE__INTERVAL, sizeof(needle__interval), 0);
        return int32;
    case NEEDLE__STORAGE_INT128:
    case NEEDLE__STORAGE_UINT128:
        set(field, NEEDLE__DECIMAL, 32, 0);
        field->precision = INT128_DIGITS;
        return length == 16;
    default:
        return false;
    }
}

needle_status needle__element_type(const needle__element *element, needle__field *field, needle_error *err)
{
    needle__element e = modernize(*element);
    NEEDLE__TRY(set_physical(&e, field, err));
    bool integer = field->type == NEEDLE__INT, bytes = field->type == NEEDLE__BINARY,
         fixed = field->type == NEEDLE__FIXED;

    if (e.storage != NEEDLE__STORAGE_USUAL)
        return set_stored(&e, field) ? NEEDLE_OK
                                     : needle__fail(err, NEEDLE_ECORRUPT,
                                                    "the stored type of column \"%s\" is damaged", e.name);
    if (e.physical == NEEDLE__PHYSICAL_INT96 && e.logical == NEEDLE__LOGICAL_TIMESTAMP) {
        field->scale = e.scale == 9 ? 9 : 6;
        field->utc = e.flag;
    }
    if (e.logical == NEEDLE__LOGICAL_DECIMAL && (integer || bytes || fixed))
        return set_decimal(&e, field, err);
    if (e.logical == NEEDLE__LOGICAL_NULL)
        set(field, NEEDLE__NULL, 0, 0);
    else if (integer)
        annotate_integer(&e, field);
    else if (bytes && (e.logical == NEEDLE__LOGICAL_STRING || e.logical == NEEDLE__LOGICAL_ENUM))
        field->type = NEEDLE__UTF8;
    else if (bytes && e.logical == NEEDLE__LOGICAL_JSON)
        field->type = NEEDLE__JSON;
    else if (fixed && e.logical == NEEDLE__LOGICAL_UUID && e.length == 16)
        field->type = NEEDLE__UUID;
    else if (fixed && e.logical == NEEDLE__LOGICAL_FLOAT16 && e.length == 2)
        field->type = NEEDLE__FLOAT;
    return NEEDLE_OK;
}
