/* A shredded value is first rebuilt in the binary form, which keeps the type of every scalar in it. JSON
 * is then made from the binary form. */
#include "parquet/logical/unshred.h"

#include "base/memory.h"
#include "parquet/format/format.h"
#include "parquet/logical/variant.h"

enum { VARIANT_NULL = 0 };

/* A name of the metadata, a field of an object, or an element of an array. */
typedef struct {
    needle__bytes name;
    uint32_t id;
    uint32_t offset; /* from the start of its container's values */
    bool shredded;
    bool missing;
} member;

typedef struct {
    needle__bytes metadata;
    needle__variant_table names;
    needle__buf sorted_names; /* members; empty until a shredded object needs them */
    needle__buf members;      /* those of every container that is open, outermost first */
    needle__buf value;
    needle_error *err;
} builder;

static const needle__column *child_called(const needle__column *group, const char *name)
{
    ptrdiff_t at = needle__field_find(group->field, name);
    return at < 0 ? NULL : &group->children[at];
}

/* The child, if it has a value in this row. */
static const needle__column *present(const needle__column *group, const char *name, size_t row)
{
    const needle__column *child = child_called(group, name);
    return child && !needle__column_is_null(child, row) ? child : NULL;
}

static needle_status unsupported(const needle__field *type, needle_error *err)
{
    needle__buf name = {0};
    needle__field_describe(type, &name);
    needle__error_set(err, NEEDLE_EUNSUPPORTED, "unsupported shredded value type: %s",
                      needle__buf_string(&name));
    needle__buf_release(&name);
    return NEEDLE_EUNSUPPORTED;
}

static needle_status check_group(const needle__column *group, needle_error *err)
{
    const needle__column *value = child_called(group, "value"), *typed = child_called(group, "typed_value");
    if (group->field->type != NEEDLE__STRUCT || (!value && !typed))
        return needle__variant_invalid(err, "a group has neither value nor typed_value");
    if (value && value->field->type != NEEDLE__BINARY)
        return needle__variant_invalid(err, "its value is not binary");
    if (!typed)
        return NEEDLE_OK;
    if (typed->field->type != NEEDLE__STRUCT && typed->field->type != NEEDLE__LIST)
        return needle__variant_holds(typed->field) ? NEEDLE_OK : unsupported(typed->field, err);
    for (size_t i = 0; i < typed->field->child_count; i++)
        NEEDLE__TRY(check_group(&typed->children[i], err));
    return NEEDLE_OK;
}

static member *members_of(const needle__buf *list)
{
    return (member *)(void *)list->data;
}

static size_t count_of(const needle__buf *list)
{
    return list->size / sizeof(member);
}

static needle_status push(builder *b, needle__buf *list, member item)
{
    if (list->size > NEEDLE__VARIANT_MAX_BYTES)
        return needle__fail(b->err, NEEDLE_ELIMIT,
                            "a shredded variant has more than the limit of %zu fields or elements",
                            NEEDLE__VARIANT_MAX_BYTES / sizeof item);
    return needle__buf_append(list, &item, sizeof item) ? NEEDLE_OK : needle__no_memory(b->err);
}

static int by_name(const void *left, const void *right)
{
    const member *a = left, *b = right;
    return needle__bytes_compare(a->name, b->name);
}

static int by_name_shredded_first(const void *left, const void *right)
{
    const member *a = left, *b = right;
    int order = by_name(a, b);
    return order ? order : b->shredded - a->shredded;
}

/* Rows often share their metadata, which is then read once. */
static needle_status use_metadata(builder *b, needle__bytes metadata)
{
    if (b->metadata.left > 0 && needle__bytes_compare(metadata, b->metadata) == 0)
        return NEEDLE_OK;
    b->metadata = metadata;
    b->sorted_names.size = 0;
    return needle__variant_metadata(metadata, &b->names, b->err);
}

static needle_status sort_names(builder *b)
{
    for (uint32_t id = 0; id < b->names.count; id++) {
        member name = {.id = id};
        NEEDLE__TRY(needle__variant_name(&b->names, id, &name.name, b->err));
        NEEDLE__TRY(push(b, &b->sorted_names, name));
    }
    if (b->names.count > 1)
        qsort(b->sorted_names.data, b->names.count, sizeof(member), by_name);
    return NEEDLE_OK;
}

static needle_status find_id(builder *b, member *field)
{
    if (b->sorted_names.size == 0)
        NEEDLE__TRY(sort_names(b));
    const member *found = NULL;
    if (b->names.count > 0)
        found = bsearch(field, b->sorted_names.data, b->names.count, sizeof(member), by_name);
    if (!found)
        return needle__variant_invalid(b->err, "its metadata lacks the name of a shredded field");
    field->id = found->id;
    return NEEDLE_OK;
}

static size_t bytes_for(size_t number)
{
    return 1 + (number > 0xff) + (number > 0xffff) + (number > 0xffffff);
}

static uint8_t *put_number(uint8_t *out, size_t number, size_t size)
{
    return mempcpy(out, &number, size);
}

/* Puts the header and the tables of a container in front of its values, which begin at `start`, and forgets
 * its members, which begin at `first`. */
static needle_status close_container(builder *b, needle__variant_kind kind, size_t start, size_t first)
{
    size_t count = count_of(&b->members) - first, data_size = b->value.size - start;
    size_t count_size = count > 0xff ? 4 : 1, offset_size = bytes_for(data_size), id_size = 0;
    size_t header = (offset_size - 1) | (size_t)(count_size == 4) << 2;
    if (kind == NEEDLE__VARIANT_OBJECT) {
        id_size = bytes_for(b->names.count);
        header = (offset_size - 1) | (id_size - 1) << 2 | (size_t)(count_size == 4) << 4;
    }
    size_t tables_size = 1 + count_size + count * id_size + (count + 1) * offset_size;
    if (!needle__buf_extend(&b->value, tables_size))
        return needle__no_memory(b->err);
    uint8_t *out = b->value.data + start;
    memmove(out + tables_size, out, data_size);
    *out++ = (uint8_t)(header << 2 | kind);
    out = put_number(out, count, count_size);
    for (size_t i = first; i < first + count; i++)
        out = put_number(out, members_of(&b->members)[i].id, id_size);
    for (size_t i = first; i < first + count; i++)
        out = put_number(out, members_of(&b->members)[i].offset, offset_size);
    put_number(out, data_size, offset_size);
    b->members.size = first * sizeof(member);
    return NEEDLE_OK;
}

static needle_status put_group(builder *b, const needle__column *group, size_t row);

static needle_status put_array(builder *b, const needle__column *list, size_t row)
{
    size_t start = b->value.size, first = count_of(&b->members);
    const int32_t *offsets = needle__column_offsets(list) + row;
    for (int32_t i = offsets[0]; i < offsets[1]; i++) {
        NEEDLE__TRY(push(b, &b->members, (member){.offset = (uint32_t)(b->value.size - start)}));
        NEEDLE__TRY(put_group(b, list->children, (size_t)i));
    }
    return close_container(b, NEEDLE__VARIANT_ARRAY, start, first);
}

/* The fields that were not shredded go first, so that they keep their offsets. */
static needle_status put_other_fields(builder *b, needle__bytes value)
{
    needle__variant_table object;
    if (value.left == 0 || (value.next[0] & 3) != NEEDLE__VARIANT_OBJECT)
        return needle__variant_invalid(b->err, "non-object value with shredded fields");
    NEEDLE__TRY(needle__variant_container(value, &object, b->err));
    for (size_t i = 0; i < object.count; i++) {
        member field = {.id = needle__variant_number(object.ids, object.id_size, i),
                        .offset = needle__variant_number(object.offsets, object.offset_size, i)};
        if (field.offset >= object.data.left)
            return needle__variant_invalid(b->err, "a field lies outside its object");
        NEEDLE__TRY(needle__variant_name(&b->names, field.id, &field.name, b->err));
        NEEDLE__TRY(push(b, &b->members, field));
    }
    needle__buf_append(&b->value, object.data.next, object.data.left);
    return NEEDLE_OK;
}

/* Sorts an object's members, and drops the missing ones. A shredded field hides another of its name. */
static void settle_fields(builder *b, size_t first)
{
    member *fields = members_of(&b->members) + first, shredded = {0};
    size_t count = count_of(&b->members) - first, kept = 0;
    qsort(fields, count, sizeof *fields, by_name_shredded_first);
    for (size_t i = 0; i < count; i++) {
        if (fields[i].shredded)
            shredded = fields[i];
        else if (shredded.shredded && by_name(&shredded, &fields[i]) == 0)
            continue;
        if (!fields[i].missing)
            fields[kept++] = fields[i];
    }
    b->members.size = (first + kept) * sizeof(member);
}

static needle_status put_object(builder *b, const needle__column *fields, const needle__column *value,
                                size_t row)
{
    size_t start = b->value.size, first = count_of(&b->members);
    if (value)
        NEEDLE__TRY(put_other_fields(b, needle__column_value(value, row)));
    for (size_t i = 0; i < fields->field->child_count; i++) {
        const needle__column *group = &fields->children[i];
        member field = {.name = {(const uint8_t *)group->field->name, strlen(group->field->name)},
                        .offset = (uint32_t)(b->value.size - start),
                        .shredded = true,
                        .missing = !present(group, "value", row) && !present(group, "typed_value", row)};
        if (!field.missing) {
            NEEDLE__TRY(find_id(b, &field));
            NEEDLE__TRY(put_group(b, group, row));
        }
        NEEDLE__TRY(push(b, &b->members, field));
    }
    settle_fields(b, first);
    return close_container(b, NEEDLE__VARIANT_OBJECT, start, first);
}

/* Appends the value of a group of `value` and `typed_value`; a missing one becomes a null. */
static needle_status put_group(builder *b, const needle__column *group, size_t row)
{
    const needle__column *value = present(group, "value", row), *typed = present(group, "typed_value", row);
    if (typed && typed->field->type == NEEDLE__STRUCT) {
        NEEDLE__TRY(put_object(b, typed, value, row));
    } else if (typed && value) {
        return needle__variant_invalid(b->err, "conflicting value and typed_value");
    } else if (typed && typed->field->type == NEEDLE__LIST) {
        NEEDLE__TRY(put_array(b, typed, row));
    } else if (typed) {
        needle__variant_put(typed, row, &b->value);
    } else if (value) {
        needle__bytes bytes = needle__column_value(value, row);
        NEEDLE__TRY(needle__variant_trim(&bytes, b->err));
        needle__buf_append(&b->value, bytes.next, bytes.left);
    } else {
        needle__buf_byte(&b->value, VARIANT_NULL);
    }
    if (b->value.size > NEEDLE__VARIANT_MAX_BYTES)
        return needle__variant_too_large(b->err);
    return needle__buf_status(&b->value, b->err);
}

static needle_status append_value(builder *b, needle__column *column, needle__buf *json)
{
    needle__bytes value = needle__buf_bytes(&b->value);
    if (column->field->type == NEEDLE__STRUCT) {
        NEEDLE__TRY(needle__column_append_value(&column->children[0], b->metadata, 1, b->err));
        NEEDLE__TRY(needle__column_append_value(&column->children[1], value, 1, b->err));
        return needle__column_commit(column, NULL, 1, b->err);
    }
    json->size = 0;
    NEEDLE__TRY(needle__variant_json(&b->names, value, json, b->err));
    if (column->data.size + json->size > NEEDLE__MAX_COLUMN_BYTES)
        return needle__fail(b->err, NEEDLE_ELIMIT, "its rows hold more than the limit of %d MiB of JSON",
                            NEEDLE__MAX_COLUMN_BYTES >> 20);
    return needle__column_append_value(column, needle__buf_bytes(json), 1, b->err);
}

static needle_status append_rows(builder *b, needle__column *column, const needle__column *stored,
                                 needle__buf *json)
{
    const needle__column *metadata = child_called(stored, "metadata");
    if (!metadata || metadata->field->type != NEEDLE__BINARY)
        return needle__variant_invalid(b->err, "it has no binary metadata");
    NEEDLE__TRY(check_group(stored, b->err));
    for (size_t row = 0; row < stored->length; row++) {
        if (needle__column_is_null(stored, row)) {
            NEEDLE__TRY(needle__column_append_nulls(column, 1, b->err));
            continue;
        }
        b->value.size = 0;
        NEEDLE__TRY(use_metadata(b, needle__column_value(metadata, row)));
        NEEDLE__TRY(put_group(b, stored, row));
        NEEDLE__TRY(append_value(b, column, json));
    }
    return NEEDLE_OK;
}

static needle_status append_variants(needle__column *column, const needle__column *stored, needle_error *err)
{
    builder b = {.err = err};
    needle__buf json = {0};
    needle_status st = append_rows(&b, column, stored, &json);
    needle__buf_release(&json);
    needle__buf_release(&b.sorted_names);
    needle__buf_release(&b.members);
    needle__buf_release(&b.value);
    return st;
}

needle_status needle__unshred(needle__column *column, const needle__column *stored, const needle__node *node,
                              needle_error *err)
{
    if (stored->length == 0)
        return NEEDLE_OK;
    if (needle__node_is_variant(node))
        return append_variants(column, stored, err);
    if (!node->has_variant)
        return needle__column_append_slice(column, stored, 0, stored->length, err);
    if (stored->field->type != NEEDLE__STRUCT)
        NEEDLE__TRY(needle__column_append_offsets(column, stored, err));
    for (size_t i = 0; i < stored->field->child_count; i++)
        NEEDLE__TRY(needle__unshred(&column->children[i], &stored->children[i], &node->children[i], err));
    const uint8_t *valid = stored->null_count ? stored->validity.data : NULL;
    return needle__column_commit_bits(column, valid, 0, stored->length, err);
}
