/* Encodes and decodes a Parquet schema in the form that an index stores. In order, that form holds:
 *
 * - the number of elements;
 * - for each element, its name, and then its numbers as zigzag varints;
 * - for each field, depth first, 0 if it has no id, and otherwise its zigzag id plus one;
 * - from version 2 of the index, for each element that has a storage or a legacy zone: its position, its
 *   storage, whether it has a zone, and that zone's name.
 *
 * An element with neither a storage nor a zone is stored the same way in both versions. */
#include "base/memory.h"
#include "parquet/format/format.h"
#include "parquet/metadata/schema.h"

static const size_t numbers[] = {
    offsetof(needle__element, physical),   offsetof(needle__element, length),
    offsetof(needle__element, repetition), offsetof(needle__element, child_count),
    offsetof(needle__element, converted),  offsetof(needle__element, logical),
    offsetof(needle__element, precision),  offsetof(needle__element, scale),
};

/* The columns inside a variant are stored, but are not children of `field`, and have no ids. */
static void encode_ids(const needle__field *stored, const needle__field *field, needle__buf *out)
{
    needle__buf_varint(out, field && field->has_id ? needle__zigzag(field->id) + 1 : 0);
    for (size_t i = 0; i < stored->child_count; i++)
        encode_ids(&stored->children[i], field && i < field->child_count ? &field->children[i] : NULL, out);
}

void needle__schema_encode(const needle__schema *schema, needle__buf *out)
{
    needle__buf_varint(out, schema->element_count);
    for (size_t i = 0; i < schema->element_count; i++) {
        const needle__element *e = &schema->elements[i];
        needle__buf_sized(out, e->name, strlen(e->name));
        for (size_t k = 0; k < NEEDLE__COUNT(numbers); k++)
            needle__buf_varint(out, needle__zigzag((int32_t)needle__load32((const char *)e + numbers[k])));
        needle__buf_varint(out, e->flag);
    }
    encode_ids(schema->stored, &schema->root, out);
    for (size_t i = 0; i < schema->element_count; i++) {
        const needle__element *e = &schema->elements[i];
        if (e->storage == NEEDLE__STORAGE_USUAL && !e->legacy_zone)
            continue;
        needle__buf_varint(out, i);
        needle__buf_byte(out, (uint8_t)e->storage);
        needle__buf_byte(out, e->legacy_zone != NULL);
        if (e->legacy_zone)
            needle__buf_sized(out, e->legacy_zone, strlen(e->legacy_zone));
    }
}

static bool decode_ids(needle__bytes *in, const needle__field *stored, needle__field *field)
{
    uint64_t id;
    if (!needle__bytes_varint(in, &id))
        return false;
    if (field) {
        field->has_id = id > 0;
        field->id = id > 0 ? (int32_t)needle__unzigzag(id - 1) : 0;
    }
    for (size_t i = 0; i < stored->child_count; i++) {
        if (!decode_ids(in, &stored->children[i],
                        field && i < field->child_count ? &field->children[i] : NULL))
            return false;
    }
    return true;
}

static bool decode_numbers(needle__bytes *in, needle__element *e)
{
    uint64_t number;
    for (size_t k = 0; k < NEEDLE__COUNT(numbers); k++) {
        if (!needle__bytes_varint(in, &number))
            return false;
        int32_t value = (int32_t)needle__unzigzag(number);
        memcpy((char *)e + numbers[k], &value, sizeof value);
    }
    if (!needle__bytes_varint(in, &number))
        return false;
    e->flag = number != 0;
    return true;
}

static needle_status damaged(needle_error *err)
{
    return needle__fail(err, NEEDLE_ECORRUPT, "a stored file schema is damaged");
}

static needle_status decode_amendments(needle__arena *arena, needle__bytes in, needle__element *elements,
                                       size_t count, needle_error *err)
{
    while (in.left > 0) {
        uint64_t position;
        uint8_t storage, has_zone;
        needle__bytes zone = {0};
        if (!needle__bytes_varint(&in, &position) || position >= count ||
            !needle__bytes_copy(&in, &storage, 1) || storage >= NEEDLE__STORAGE_COUNT ||
            !needle__bytes_copy(&in, &has_zone, 1) || (has_zone && !needle__bytes_sized(&in, &zone)))
            return damaged(err);
        needle__element *e = &elements[position];
        e->storage = (needle__storage)storage;
        e->legacy_zone = has_zone ? needle__arena_copy(arena, zone.next, zone.left) : NULL;
        if (has_zone && !e->legacy_zone)
            return needle__no_memory(err);
    }
    return NEEDLE_OK;
}

needle_status needle__schema_decode(needle__arena *arena, needle__bytes in, needle__schema **out,
                                    needle_error *err)
{
    uint64_t count;
    *out = NULL;
    if (!needle__bytes_varint(&in, &count) || count > in.left / NEEDLE__COUNT(numbers))
        return damaged(err);
    needle__element *elements = needle__arena_alloc(arena, count, sizeof *elements);
    if (!elements)
        return needle__no_memory(err);
    for (size_t i = 0; i < count; i++) {
        needle__bytes name;
        if (!needle__bytes_sized(&in, &name) || !decode_numbers(&in, &elements[i]))
            return damaged(err);
        elements[i].name = needle__arena_copy(arena, name.next, name.left);
        if (!elements[i].name)
            return needle__no_memory(err);
    }

    needle__schema *schema;
    NEEDLE__TRY(needle__schema_build(arena, elements, count, &schema, err));
    needle__bytes ids = in;
    if (!decode_ids(&in, schema->stored, &schema->root))
        return damaged(err);
    if (in.left > 0) { /* only the tree tells where the ids end */
        NEEDLE__TRY(decode_amendments(arena, in, elements, count, err));
        NEEDLE__TRY(needle__schema_build(arena, elements, count, &schema, err));
        if (!decode_ids(&ids, schema->stored, &schema->root))
            return damaged(err);
    }
    *out = schema;
    return NEEDLE_OK;
}
