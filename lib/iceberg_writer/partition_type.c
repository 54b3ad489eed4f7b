#include "iceberg_writer/partition_type.h"

#include <math.h>

#include "base/digest.h"
#include "base/memory.h"
#include "iceberg_writer/avro_writer.h"
#include "source/formats/avro/schema.h"

enum { UUID_SIZE = 16, UUID_TEXT_SIZE = 36, WIDEST_DECIMAL = 16 };

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* NULL if the transform or its source is unknown. */
static const needle__field *result_type(const needle__ice_metadata *table, const json_t *field,
                                        const char *transform)
{
    static const needle__field number = {.type = NEEDLE__INT, .width = 4};
    static const needle__field date = {.type = NEEDLE__DATE, .width = 4};
    if (strcmp(transform, "day") == 0)
        return &date;
    if (starts_with(transform, "bucket[") || strcmp(transform, "year") == 0 ||
        strcmp(transform, "month") == 0 || strcmp(transform, "hour") == 0)
        return &number;
    int32_t source;
    needle__path path;
    bool known = needle__doc_int32(field, "source-id", &source) &&
                 needle__ice_metadata_field(table, source, &path) && path.field->type != NEEDLE__NULL &&
                 !needle__field_is_nested(path.field);
    if (strcmp(transform, "void") == 0)
        return known ? path.field : &number;
    return known && (strcmp(transform, "identity") == 0 || starts_with(transform, "truncate[")) ? path.field
                                                                                                : NULL;
}

needle_status needle__ice_partition_type_init(needle__ice_partition_type *out, needle__arena *arena,
                                              const needle__ice_metadata *table, const json_t *spec,
                                              needle_error *err)
{
    const json_t *fields = json_object_get(spec, "fields");
    if (!json_is_array(fields))
        return needle__fail(err, NEEDLE_ECORRUPT, "\"partition-specs\" is missing or malformed");
    *out = (needle__ice_partition_type){.arena = arena, .count = json_array_size(fields)};
    out->columns = needle__arena_alloc(arena, out->count, sizeof *out->columns);
    if (!out->columns)
        return needle__no_memory(err);
    for (size_t i = 0; i < out->count; i++) {
        const json_t *field = json_array_get(fields, i);
        const char *transform = needle__doc_text(field, "transform");
        needle__ice_partition_column *column = &out->columns[i];
        column->name = needle__doc_text(field, "name");
        if (!transform || !column->name || !column->name[0] ||
            !needle__doc_int32(field, "field-id", &column->id))
            return needle__fail(err, NEEDLE_ECORRUPT, "a partition field lacks its name, id or transform");
        column->is_void = strcmp(transform, "void") == 0;
        column->type = result_type(table, field, transform);
        if (!column->type)
            return needle__fail(err, NEEDLE_EUNSUPPORTED,
                                "the partition field \"%s\" cannot be written, because its transform %s or "
                                "its source column is unknown",
                                column->name, transform);
    }
    return NEEDLE_OK;
}

/* The fewest bytes that hold every decimal of this precision, with its sign. */
static size_t decimal_size(const needle__field *type)
{
    return (size_t)ceil((type->precision * log2(10) + 1) / 8);
}

static const char *plain_schema(const needle__field *type)
{
    switch (type->type) {
    case NEEDLE__BOOL:
        return "\"boolean\"";
    case NEEDLE__INT:
        return type->width == 4 ? "\"int\"" : "\"long\"";
    case NEEDLE__FLOAT:
        return type->width == 4 ? "\"float\"" : "\"double\"";
    case NEEDLE__DATE:
        return "{\"type\":\"int\",\"logicalType\":\"date\"}";
    case NEEDLE__TIME:
        return "{\"type\":\"long\",\"logicalType\":\"time-micros\"}";
    case NEEDLE__UTF8:
        return "\"string\"";
    default:
        return "\"bytes\"";
    }
}

static void put_schema(const needle__field *type, size_t at, needle__buf *out)
{
    static const char fixed[] = "{\"type\":\"fixed\",\"name\":\"fixed_";
    if (type->type == NEEDLE__TIMESTAMP)
        needle__buf_printf(out, "{\"type\":\"long\",\"logicalType\":\"timestamp-%s\",\"adjust-to-utc\":%s}",
                           type->scale == 9 ? "nanos" : "micros", type->utc ? "true" : "false");
    else if (type->type == NEEDLE__DECIMAL)
        needle__buf_printf(out,
                           "%s%zu\",\"size\":%zu,\"logicalType\":\"decimal\",\"precision\":%d,\"scale\":%d}",
                           fixed, at, decimal_size(type), type->precision, type->scale);
    else if (type->type == NEEDLE__UUID)
        needle__buf_printf(out, "%s%zu\",\"size\":16,\"logicalType\":\"uuid\"}", fixed, at);
    else if (type->type == NEEDLE__FIXED)
        needle__buf_printf(out, "%s%zu\",\"size\":%u}", fixed, at, type->width);
    else
        needle__buf_text(out, plain_schema(type));
}

/* Avro allows few characters in a name. Readers go by the id. */
static void put_name(const char *name, needle__buf *out)
{
    if (name[0] >= '0' && name[0] <= '9')
        needle__buf_byte(out, '_');
    for (const char *c = name; *c; c++) {
        if (strchr("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_", *c))
            needle__buf_byte(out, (uint8_t)*c);
        else
            needle__buf_printf(out, "_x%X", (uint8_t)*c);
    }
}

void needle__ice_partition_type_schema(const needle__ice_partition_type *type, needle__buf *out)
{
    for (size_t i = 0; i < type->count; i++) {
        needle__buf_text(out, i > 0 ? ",{\"name\":\"" : "{\"name\":\"");
        put_name(type->columns[i].name, out);
        needle__buf_text(out, "\",\"type\":[\"null\",");
        put_schema(type->columns[i].type, i, out);
        needle__buf_printf(out, "],\"default\":null,\"field-id\":%d}", type->columns[i].id);
    }
}

static bool is_whole(const needle__field *type)
{
    return type->type <= NEEDLE__TIMESTAMP && type->type != NEEDLE__FLOAT && type->type != NEEDLE__DECIMAL;
}

static double real_of(needle__bytes value)
{
    double real;
    memcpy(&real, value.next, sizeof real);
    return real;
}

static void put_real(const needle__field *type, needle__bytes value, needle__buf *out)
{
    if (type->width == sizeof(float))
        needle__buf_append(out, &(float){(float)real_of(value)}, sizeof(float));
    else
        needle__buf_append(out, value.next, value.left);
}

static void extend_sign(needle__bytes value, uint8_t out[WIDEST_DECIMAL])
{
    memset(out, value.next[0] & 0x80 ? 0xff : 0, WIDEST_DECIMAL);
    memcpy(out + WIDEST_DECIMAL - value.left, value.next, value.left);
}

/* Some writers store a UUID as its text. */
static bool put_uuid_text(needle__bytes value, needle__buf *out)
{
    char digits[UUID_TEXT_SIZE + 1] = {0};
    uint8_t bytes[UUID_SIZE];
    for (size_t i = 0, size = 0; i < UUID_TEXT_SIZE; i++) {
        if (value.next[i] != '-')
            digits[size++] = (char)value.next[i];
    }
    if (!needle__hex_parse(digits, bytes, sizeof bytes))
        return false;
    needle__buf_append(out, bytes, sizeof bytes);
    return true;
}

static bool put_value(const needle__field *type, needle__bytes value, needle__buf *out)
{
    uint8_t wide[WIDEST_DECIMAL];
    if ((is_whole(type) || type->type == NEEDLE__FLOAT) && value.left != sizeof(int64_t))
        return false;
    if (type->type == NEEDLE__BOOL) {
        needle__buf_byte(out, needle__load64(value.next) != 0);
    } else if (is_whole(type)) {
        needle__avro_put_long(out, (int64_t)needle__load64(value.next));
    } else if (type->type == NEEDLE__FLOAT) {
        put_real(type, value, out);
    } else if (type->type == NEEDLE__DECIMAL) {
        if (value.left == 0 || value.left > decimal_size(type))
            return false;
        extend_sign(value, wide);
        needle__buf_append(out, wide + WIDEST_DECIMAL - decimal_size(type), decimal_size(type));
    } else if (needle__field_is_bytes(type)) {
        needle__avro_put_bytes(out, value);
    } else if (type->type == NEEDLE__UUID && value.left == UUID_TEXT_SIZE) {
        return put_uuid_text(value, out);
    } else {
        needle__buf_append(out, value.next, value.left);
        return value.left == type->width;
    }
    return true;
}

static bool is_less(const needle__field *type, needle__bytes a, needle__bytes b)
{
    if (is_whole(type))
        return (int64_t)needle__load64(a.next) < (int64_t)needle__load64(b.next);
    if (type->type == NEEDLE__FLOAT)
        return real_of(a) < real_of(b) || (signbit(real_of(a)) && !signbit(real_of(b)));
    if (type->type != NEEDLE__DECIMAL)
        return needle__bytes_compare(a, b) < 0;
    uint8_t left[WIDEST_DECIMAL], right[WIDEST_DECIMAL];
    extend_sign(a, left);
    extend_sign(b, right);
    left[0] ^= 0x80;
    right[0] ^= 0x80;
    return memcmp(left, right, WIDEST_DECIMAL) < 0;
}

static bool widen(needle__arena *arena, needle__ice_partition_column *column, needle__bytes value)
{
    if (column->type->type == NEEDLE__FLOAT && isnan(real_of(value))) {
        column->has_nan = true;
        return true;
    }
    bool lowest = !column->lower.next || is_less(column->type, value, column->lower);
    bool highest = !column->upper.next || is_less(column->type, column->upper, value);
    if (!lowest && !highest)
        return true;
    value.next = needle__arena_copy(arena, value.next, value.left);
    if (lowest)
        column->lower = value;
    if (highest)
        column->upper = value;
    return value.next != NULL;
}

needle_status needle__ice_partition_type_put(needle__ice_partition_type *type, needle__bytes partition,
                                             needle__buf *out, needle_error *err)
{
    int64_t spec_id;
    needle__avro_long(&partition, &spec_id);
    for (size_t i = 0; i < type->count; i++) {
        needle__ice_partition_column *column = &type->columns[i];
        uint8_t tag = 0; /* of a null */
        needle__bytes value = {0};
        bool fits = column->is_void ||
                    (needle__bytes_copy(&partition, &tag, 1) && needle__bytes_sized(&partition, &value));
        if (!fits || (needle__avro_put_present(out, tag != 0) && !put_value(column->type, value, out)))
            return needle__fail(err, NEEDLE_ECORRUPT, "its partition value does not fit the field \"%s\"",
                                column->name);
        column->has_null |= tag == 0;
        if (tag != 0 && !widen(type->arena, column, value))
            return needle__no_memory(err);
    }
    return NEEDLE_OK;
}

/* In the binary single-value form, where numbers are little-endian and decimals are at their shortest. */
static void put_bound(const needle__field *type, needle__bytes bound, needle__buf *out)
{
    if (!needle__avro_put_present(out, bound.next != NULL))
        return;
    if (type->type == NEEDLE__FLOAT) {
        needle__avro_put_long(out, type->width);
        put_real(type, bound, out);
        return;
    }
    if (is_whole(type))
        bound.left = type->type == NEEDLE__BOOL ? 1 : type->width;
    needle__avro_put_bytes(out, bound);
}

void needle__ice_partition_type_ranges(const needle__ice_partition_type *type, needle__buf *out)
{
    /* Engines disagree on the order of UUIDs, and a missing bound would say that every value is null. */
    bool ordered = true;
    for (size_t i = 0; i < type->count; i++)
        ordered = ordered && type->columns[i].type->type != NEEDLE__UUID;
    if (!needle__avro_put_present(out, ordered))
        return;
    if (type->count > 0)
        needle__avro_put_long(out, (int64_t)type->count);
    for (size_t i = 0; i < type->count; i++) {
        const needle__ice_partition_column *column = &type->columns[i];
        needle__buf_byte(out, column->has_null);
        needle__avro_put_present(out, true);
        needle__buf_byte(out, column->has_nan);
        put_bound(column->type, column->lower, out);
        put_bound(column->type, column->upper, out);
    }
    needle__avro_put_long(out, 0);
}
