#include "iceberg_rewrite/partitions.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/date.h"
#include "base/hash.h"
#include "base/memory.h"
#include "column/text.h"
#include "source/iceberg/partition.h"

typedef enum { AS_STORED, YEAR, MONTH, HOUR } showing;

typedef struct needle__ice_shown_field {
    needle__field stored;
    showing showing;
    size_t column; /* in the schema */
} shown_field;

static void choose_type(const needle__ice_metadata *table, const json_t *json, shown_field *out)
{
    const char *transform = needle__doc_text(json, "transform");
    int32_t source = 0;
    needle__path path;
    needle__doc_int32(json, "source-id", &source);
    bool keeps_type =
        strcmp(transform, "identity") == 0 || strncmp(transform, "truncate", strlen("truncate")) == 0;
    out->stored = (needle__field){.type = NEEDLE__INT, .width = 4};
    if (keeps_type && needle__ice_metadata_field(table, source, &path))
        out->stored = *path.field;
    else if (keeps_type)
        out->stored = (needle__field){.type = NEEDLE__NULL};
    else if (strcmp(transform, "day") == 0)
        out->stored.type = NEEDLE__DATE;
    else if (strcmp(transform, "year") == 0)
        out->showing = YEAR;
    else if (strcmp(transform, "month") == 0)
        out->showing = MONTH;
    else if (strcmp(transform, "hour") == 0)
        out->showing = HOUR;
    const char *name = needle__doc_text(json, "name");
    out->stored.name = name ? name : "";
    out->stored.nullable = true;
    out->stored.has_id = false;
}

static void add_column(needle__ice_partitions *p, shown_field *field)
{
    ptrdiff_t known = needle__field_find(&p->schema, field->stored.name);
    field->column = known >= 0 ? (size_t)known : p->schema.child_count++;
    needle__field *column = &p->schema.children[field->column];
    *column = field->stored;
    if (field->showing == MONTH || field->showing == HOUR)
        *column = (needle__field){.name = column->name, .type = NEEDLE__UTF8, .nullable = true};
}

static needle_status add_spec(needle__ice_partitions *p, const json_t *fields, needle__ice_spec *spec,
                              needle_error *err)
{
    spec->fields = needle__arena_copy(p->arena, spec->fields, spec->field_count * sizeof *spec->fields);
    if (!spec->fields)
        return needle__no_memory(err);
    for (size_t i = 0; i < spec->field_count; i++) {
        if (spec->fields[i].is_void)
            continue;
        shown_field *field = &p->fields[p->field_count];
        choose_type(&p->typed, json_array_get(fields, i), field);
        add_column(p, field);
        spec->fields[i].source = field->stored.type == NEEDLE__NULL ? NULL : &field->stored;
        spec->fields[i].source_id = (int32_t)p->field_count++;
    }
    return NEEDLE_OK;
}

needle_status needle__ice_partitions_init(needle__ice_partitions *p, needle__arena *arena,
                                          const needle__ice_version *version, const char *where,
                                          needle_error *err)
{
    const needle__ice_metadata *table = &version->table.metadata;
    const json_t *specs = needle__doc_member(version->catalog.metadata, "partition-specs");
    if (!specs)
        return needle__fail(err, NEEDLE_ECORRUPT, "the table's metadata lacks \"partition-specs\"");
    size_t most = 0;
    for (size_t i = 0; i < table->spec_count; i++)
        most += table->specs[i].field_count;
    *p = (needle__ice_partitions){
        .arena = arena, .typed = *table, .schema = {.name = "", .type = NEEDLE__STRUCT}};
    p->typed.specs = needle__arena_copy(arena, table->specs, table->spec_count * sizeof *table->specs);
    p->fields = needle__arena_alloc(arena, most, sizeof *p->fields);
    p->schema.children = needle__arena_alloc(arena, most, sizeof *p->schema.children);
    if (!p->typed.specs || !p->fields || !p->schema.children)
        return needle__no_memory(err);
    for (size_t i = 0; i < table->spec_count; i++)
        NEEDLE__TRY(
            add_spec(p, json_object_get(json_array_get(specs, i), "fields"), &p->typed.specs[i], err));
    if (!where)
        return NEEDLE_OK;
    static const needle__field truth = {.name = "", .type = NEEDLE__BOOL, .nullable = true};
    needle_status st = needle__expr_compile(arena, where, &p->schema, &truth, &p->where, err);
    return st == NEEDLE_OK ? st : needle__error_prefix(err, st, "the filter on partition fields");
}

static int64_t floor_divide(int64_t number, int64_t by)
{
    return number / by - (number % by < 0);
}

static void show_value(const shown_field *field, needle_text stored, needle__buf *out)
{
    int64_t number = field->showing == AS_STORED ? 0 : strtoll(stored.data, NULL, 10);
    int64_t years = floor_divide(number, 12), days = floor_divide(number, 24);
    needle__date date = needle__date_of(days);
    switch (field->showing) {
    case AS_STORED:
        needle__buf_append(out, stored.data, stored.size);
        break;
    case YEAR:
        needle__buf_printf(out, "%" PRId64, 1970 + number);
        break;
    case MONTH:
        needle__buf_printf(out, "%04" PRId64 "-%02" PRId64, 1970 + years, number - years * 12 + 1);
        break;
    case HOUR:
        needle__buf_printf(out, "%04" PRId64 "-%02" PRId64 "-%02" PRId64 "-%02" PRId64, date.year, date.month,
                           date.day, number - days * 24);
        break;
    }
}

static needle_status fill_row(const needle__ice_partitions *p, const needle__source_file *file,
                              needle__column *row, needle__buf *text, needle_error *err)
{
    NEEDLE__TRY(needle__column_init(row, &p->schema, err));
    for (size_t i = 0; i < file->value_count; i++) {
        const shown_field *field = &p->fields[file->values[i].id];
        needle__column *column = &row->children[field->column];
        if (!file->values[i].text.data || column->length > 0)
            continue;
        text->size = 0;
        show_value(field, file->values[i].text, text);
        needle_text value = {needle__buf_string(text), text->size};
        NEEDLE__TRY(needle__buf_status(text, err));
        NEEDLE__TRY(needle__text_parse(column, value, 1, err));
    }
    for (size_t i = 0; i < p->schema.child_count; i++) {
        if (row->children[i].length == 0)
            NEEDLE__TRY(needle__column_append_nulls(&row->children[i], 1, err));
    }
    return needle__column_commit(row, NULL, 1, err);
}

needle_status needle__ice_partitions_match(const needle__ice_partitions *p, needle__bytes partition,
                                           bool *out, needle_error *err)
{
    *out = true;
    if (!p->where)
        return NEEDLE_OK;
    needle__source_file file = {0};
    needle__column row = {0}, result = {0};
    needle__buf text = {0};
    needle__expr_failure failure = {0};
    NEEDLE__TRY(needle__ice_partition_values(p->arena, &p->typed, partition, &file, err));
    needle_status st = fill_row(p, &file, &row, &text, err);
    if (st == NEEDLE_OK)
        st = needle__column_init(&result, &p->where->type, err);
    if (st == NEEDLE_OK)
        st = needle__expr_eval(p->where, &row, NEEDLE__BY_NAME, &result, &failure, err);
    if (st == NEEDLE_OK && failure.found)
        st = needle__fail(err, NEEDLE_EINVAL, "%s", failure.why);
    *out = st == NEEDLE_OK && !needle__column_is_null(&result, 0) && needle__bit(result.data.data, 0);
    needle__column_release(&result);
    needle__column_release(&row);
    needle__buf_release(&text);
    return st == NEEDLE_OK ? st : needle__error_prefix(err, st, "the filter on partition fields");
}

needle_status needle__ice_partitions_name(const needle__ice_partitions *p, needle__bytes partition,
                                          needle__buf *out, needle_error *err)
{
    needle__source_file file = {0};
    NEEDLE__TRY(needle__ice_partition_values(p->arena, &p->typed, partition, &file, err));
    for (size_t i = 0; i < file.value_count; i++) {
        const shown_field *field = &p->fields[file.values[i].id];
        needle__buf_printf(out, "%s%s=", i > 0 ? "/" : "", field->stored.name);
        if (file.values[i].text.data)
            show_value(field, file.values[i].text, out);
        else
            needle__buf_text(out, "null");
    }
    return needle__buf_status(out, err);
}

needle__ice_partition_id needle__ice_partition_id_of(needle__bytes partition)
{
    needle__ice_partition_id id;
    (void)snprintf(id.text, sizeof id.text, "%016" PRIx64, needle__hash(partition.next, partition.left, 0));
    return id;
}
