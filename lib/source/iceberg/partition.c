#include "source/iceberg/partition.h"

#include <math.h>

#include "base/memory.h"

typedef enum { TAG_NULL, TAG_LONG, TAG_DOUBLE, TAG_BYTES } tag;

enum { UUID_TEXT_SIZE = 36, DECIMAL_SIZE = 16 };

/* Drops the bytes of a big-endian number that only repeat its sign. */
static needle__bytes shortest(needle__bytes number)
{
    while (number.left > 1 && number.next[0] == (number.next[1] & 0x80 ? 0xff : 0))
        number = (needle__bytes){number.next + 1, number.left - 1};
    return number;
}

static bool encode_value(const needle__ice_partition_field *field, needle__avro_value value, needle__buf *out)
{
    int64_t whole;
    double real;
    needle__bytes bytes = {0};
    tag kind = TAG_NULL;
    if (needle__avro_get_long(value, &whole)) {
        kind = TAG_LONG;
        bytes = (needle__bytes){(const uint8_t *)&whole, sizeof whole};
    } else if (needle__avro_get_double(value, &real)) {
        kind = TAG_DOUBLE;
        real = isnan(real) ? NAN : real;
        bytes = (needle__bytes){(const uint8_t *)&real, sizeof real};
    } else if (needle__avro_get_bytes(value, &bytes)) {
        kind = TAG_BYTES;
        bytes = field->decimal ? shortest(bytes) : bytes;
    }
    needle__buf_byte(out, (uint8_t)kind);
    needle__buf_sized(out, bytes.next, bytes.left);
    return kind != TAG_NULL || !value.type;
}

needle_status needle__ice_partition_encode(const needle__ice_spec *spec, needle__avro_value record,
                                           needle__buf *out, needle_error *err)
{
    needle__buf_varint(out, needle__zigzag(spec->id));
    for (size_t i = 0; i < spec->field_count; i++) {
        const needle__ice_partition_field *field = &spec->fields[i];
        if (field->is_void)
            continue;
        /* Writers respell the names to suit Avro, so without ids only the position is left. */
        ptrdiff_t at = record.type ? needle__avro_type_find(record.type, field->id, NULL) : -1;
        if (at < 0 && record.type && record.type->kind == NEEDLE__AVRO_RECORD &&
            record.type->child_count == spec->field_count)
            at = (ptrdiff_t)i;
        if (at < 0 || !encode_value(field, needle__avro_child(record, (size_t)at), out))
            return needle__fail(err, NEEDLE_ECORRUPT, "its partition does not fit partition spec %d",
                                spec->id);
    }
    return needle__buf_status(out, err);
}

const needle__ice_spec *needle__ice_partition_spec(const needle__ice_metadata *table, needle__bytes partition)
{
    int64_t id;
    return needle__avro_long(&partition, &id) ? needle__ice_metadata_spec(table, id) : NULL;
}

static tag tag_for(const needle__field *field)
{
    switch (field->type) {
    case NEEDLE__BOOL:
    case NEEDLE__INT:
    case NEEDLE__DATE:
    case NEEDLE__TIME:
    case NEEDLE__TIMESTAMP:
        return TAG_LONG;
    case NEEDLE__FLOAT:
        return TAG_DOUBLE;
    default:
        return TAG_BYTES;
    }
}

/* Turns a stored value into the bytes that a column holds, in `room` if need be. */
static bool to_column_form(const needle__field *field, tag kind, needle__bytes *value,
                           uint8_t room[DECIMAL_SIZE])
{
    if (needle__field_is_nested(field) || kind != tag_for(field) ||
        (kind != TAG_BYTES && value->left != sizeof(int64_t)))
        return false;
    if (kind == TAG_LONG) {
        int64_t whole = (int64_t)needle__load64(value->next);
        value->left = field->type == NEEDLE__BOOL ? 1 : field->width;
        return value->left == sizeof whole || whole == (int32_t)whole;
    }
    if (kind == TAG_DOUBLE && field->width == sizeof(float)) {
        double real;
        memcpy(&real, value->next, sizeof real);
        memcpy(room, &(float){(float)real}, sizeof(float));
        *value = (needle__bytes){room, sizeof(float)};
    } else if (field->type == NEEDLE__DECIMAL && value->left > 0 && value->left <= DECIMAL_SIZE) {
        memset(room, value->next[0] & 0x80 ? 0xff : 0, DECIMAL_SIZE);
        for (size_t i = 0; i < value->left; i++)
            room[i] = value->next[value->left - 1 - i];
        *value = (needle__bytes){room, DECIMAL_SIZE};
    }
    return needle__field_is_bytes(field) || value->left == field->width;
}

static needle_status value_text(needle__arena *arena, const needle__ice_partition_field *field, tag kind,
                                needle__bytes value, needle_text *out, needle_error *err)
{
    const needle__field *source = field->source;
    uint8_t room[DECIMAL_SIZE];
    if (kind == TAG_NULL)
        return NEEDLE_OK;
    if (field->was_date)
        return needle__fail(
            err, NEEDLE_EUNSUPPORTED,
            "the partition column \"%s\" was widened from a date, which Iceberg forbids; rewrite the table",
            source->name);
    bool is_text =
        source->type == NEEDLE__UTF8 || (source->type == NEEDLE__UUID && value.left == UUID_TEXT_SIZE);
    if (kind == TAG_BYTES && is_text) {
        *out = (needle_text){needle__arena_copy(arena, value.next, value.left), value.left};
        return out->data ? NEEDLE_OK : needle__no_memory(err);
    }
    if (!to_column_form(source, kind, &value, room))
        return needle__fail(err, NEEDLE_ECORRUPT, "its partition value does not fit column \"%s\"",
                            source->name);
    return needle__ice_value_text(arena, source, value, out, err);
}

needle_status needle__ice_partition_values(needle__arena *arena, const needle__ice_metadata *table,
                                           needle__bytes partition, needle__source_file *file,
                                           needle_error *err)
{
    int64_t id;
    const needle__ice_spec *spec =
        needle__avro_long(&partition, &id) ? needle__ice_metadata_spec(table, id) : NULL;
    if (!spec)
        return needle__fail(err, NEEDLE_ECORRUPT, "the table lacks its partition spec");
    needle__partition_value *values = needle__arena_alloc(arena, spec->field_count, sizeof *values);
    if (!values)
        return needle__no_memory(err);
    size_t count = 0;
    for (size_t i = 0; i < spec->field_count; i++) {
        const needle__ice_partition_field *field = &spec->fields[i];
        uint8_t kind;
        needle__bytes value;
        if (field->is_void)
            continue;
        if (!needle__bytes_copy(&partition, &kind, 1) || !needle__bytes_sized(&partition, &value))
            return needle__fail(err, NEEDLE_ECORRUPT, "its partition does not fit partition spec %d",
                                spec->id);
        if (!field->source)
            continue;
        /* No name: the index would take a renamed column for another partition, and scan its files again. */
        values[count] = (needle__partition_value){.name = "", .id = field->source_id};
        NEEDLE__TRY(value_text(arena, field, (tag)kind, value, &values[count++].text, err));
    }
    file->values = values;
    file->value_count = count;
    return NEEDLE_OK;
}
