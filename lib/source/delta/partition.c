#include "source/delta/partition.h"

#include "column/names.h"
#include "column/scalar.h"
#include "source/directory/hive.h"

needle_status needle__delta_partitioning_parse(needle__arena *arena, const json_t *metadata,
                                               const needle__delta_schema *schema,
                                               needle__delta_partitioning *out, needle_error *err)
{
    const json_t *names = json_object_get(metadata, "partitionColumns");
    *out = (needle__delta_partitioning){.schema = schema, .count = json_array_size(names)};
    out->columns = needle__arena_alloc(arena, out->count, sizeof *out->columns);
    if (!out->columns)
        return needle__no_memory(err);
    for (size_t i = 0; i < out->count; i++) {
        const char *name = needle__doc_string(json_array_get(names, i));
        ptrdiff_t at = name ? needle__name_find(&schema->root, name) : -1;
        if (at < 0 || needle__field_is_nested(&schema->root.children[at]))
            return needle__fail(err, NEEDLE_ECORRUPT,
                                "the partition column \"%s\" is no scalar column of the schema",
                                name ? name : "");
        out->columns[i] = (size_t)at;
    }
    return NEEDLE_OK;
}

/* The text of the column with this physical name, which a writer may spell in another letter case. */
static needle__bytes find_value(needle__bytes stored, const char *physical)
{
    needle__field entry = {.name = physical},
                  holder = {.type = NEEDLE__STRUCT, .child_count = 1, .children = &entry};
    needle__bytes name, text, found = {0};
    while (needle__bytes_sized(&stored, &name) && needle__bytes_sized(&stored, &text)) {
        if (needle__bytes_compare(name, needle__hash_key(physical)) == 0)
            return text;
        if (needle__name_find_sized(&holder, (const char *)name.next, name.left) == 0)
            found = text;
    }
    return found;
}

/* Appends a value as needle__hive_append() takes it. Java prints a small decimal with an exponent. */
static void respell(const needle__field *field, needle__bytes text, needle__buf *out)
{
    needle__wide number;
    char digits[NEEDLE__SCALAR_TEXT];
    if (field->type == NEEDLE__BINARY)
        needle__base64_encode(text, out);
    else if (field->type == NEEDLE__DECIMAL &&
             !needle__read_exact((needle_text){(const char *)text.next, text.left}, field->scale, true,
                                 &number))
        needle__buf_append(out, digits, (size_t)(needle__put_decimal(digits, number, field->scale) - digits));
    else
        needle__buf_append(out, text.next, text.left);
}

static needle_status convert(needle__arena *arena, const needle__field *field, needle__bytes text,
                             needle_text *out, needle_error *err)
{
    needle__buf spelled = {0};
    respell(field, text, &spelled);
    *out = (needle_text){spelled.failed ? NULL : needle__arena_copy(arena, spelled.data, spelled.size),
                         spelled.size};
    needle__buf_release(&spelled);
    if (!out->data)
        return needle__no_memory(err);
    needle_status st = needle__hive_check(field, *out, err);
    st = st == NEEDLE_EINVAL ? NEEDLE_ECORRUPT : st;
    return st == NEEDLE_OK
               ? st
               : needle__error_prefix(err, st, "its value of the partition column \"%s\"", field->name);
}

needle_status needle__delta_partition_values(needle__arena *arena, const needle__delta_partitioning *p,
                                             needle__bytes stored, needle__source_file *file,
                                             needle_error *err)
{
    needle__partition_value *values = needle__arena_alloc(arena, p->count, sizeof *values);
    if (!values)
        return needle__no_memory(err);
    for (size_t i = 0; i < p->count; i++) {
        const needle__field *field = &p->schema->root.children[p->columns[i]];
        needle__bytes text = find_value(stored, p->schema->mapping.children[p->columns[i]].name);
        /* No name: the index would take a renamed column for another partition, and scan its files again. */
        values[i] = (needle__partition_value){.name = "", .id = field->id};
        if (text.left > 0)
            NEEDLE__TRY(convert(arena, field, text, &values[i].text, err));
    }
    file->values = values;
    file->value_count = p->count;
    return NEEDLE_OK;
}
