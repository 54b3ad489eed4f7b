#include "parquet/write/type_hints.h"

#include "base/json.h"
#include "base/memory.h"
#include "column/ipc.h"
#include "column/scalar.h"
#include "parquet/metadata/type_hints.h"

static needle__bytes note_of(const needle__field *field, needle__note note)
{
    return needle__field_annotation(field)->notes[note];
}

static bool any_field(const needle__field *field, bool (*test)(const needle__field *))
{
    bool found = test(field);
    for (size_t i = 0; !found && i < field->child_count; i++)
        found = any_field(&field->children[i], test);
    return found;
}

static bool needs_arrow(const needle__field *field)
{
    const needle__annotation *annotation = needle__field_annotation(field);
    switch (annotation->storage) {
    case NEEDLE__STORAGE_INT96:
        return field->utc || field->scale == 9;
    case NEEDLE__STORAGE_INT128:
    case NEEDLE__STORAGE_UINT128:
    case NEEDLE__STORAGE_SIGNED_INTERVAL:
        return true;
    default:
        /* Arrow's readers see Spark's intervals as integers in Spark's own files too. */
        return (field->type == NEEDLE__DURATION && note_of(field, NEEDLE__NOTE_SPARK_TYPE).left == 0) ||
               annotation->list_size > 0 || note_of(field, NEEDLE__NOTE_ZONE).left > 0 ||
               note_of(field, NEEDLE__NOTE_EXTENSION).left > 0;
    }
}

/* Arrow's readers have no one way with Parquet's intervals, so those are described as they are stored. */
static void describe_intervals(needle__field *field)
{
    needle__storage storage = needle__field_annotation(field)->storage;
    if (field->type == NEEDLE__INTERVAL && storage != NEEDLE__STORAGE_SIGNED_INTERVAL) {
        field->type = storage == NEEDLE__STORAGE_MONTHS ? NEEDLE__INT : NEEDLE__FIXED;
        field->width = storage == NEEDLE__STORAGE_MONTHS ? 4 : NEEDLE__INTERVAL_BYTES;
    }
    for (size_t i = 0; i < field->child_count; i++)
        describe_intervals(&field->children[i]);
}

/* Each of these leaves `out` empty if there is nothing to say. */
static void write_arrow(const needle__field *root, needle__buf *out)
{
    if (!any_field(root, needs_arrow))
        return;
    needle__arena arena = {0};
    needle__buf message = {0};
    needle__field described;
    bool ok = needle__field_copy(&arena, root, &described);
    if (ok) {
        describe_intervals(&described);
        ok = needle__ipc_annotated_schema(&described, &message, NULL) == NEEDLE_OK;
    }
    if (ok)
        needle__base64_encode(needle__buf_bytes(&message), out);
    out->failed |= !ok;
    needle__buf_release(&message);
    needle__arena_release(&arena);
}

static bool needs_spark(const needle__field *field)
{
    return note_of(field, NEEDLE__NOTE_SPARK_TYPE).left > 0 ||
           note_of(field, NEEDLE__NOTE_SPARK_METADATA).left > 0;
}

/* The type that Spark would infer for a column; NULL for one that it cannot read. */
static const char *spark_name(const needle__field *field)
{
    static const char *const integers[] = {"byte", "short", "integer", "long", "decimal(20,0)"};
    static const char *const floats[] = {NULL, NULL, "float", "double"};
    needle__storage storage = needle__field_annotation(field)->storage;
    switch (field->type) {
    case NEEDLE__BOOL:
        return "boolean";
    case NEEDLE__INT:
    case NEEDLE__UINT:
        return integers[__builtin_ctz(field->width) + (field->type == NEEDLE__UINT)];
    case NEEDLE__FLOAT:
        return floats[__builtin_ctz(field->width)];
    case NEEDLE__DATE:
        return "date";
    case NEEDLE__TIMESTAMP:
        if (storage == NEEDLE__STORAGE_INT96 || (field->utc && field->scale < 9))
            return "timestamp";
        return field->scale < 9 ? "timestamp_ntz" : NULL;
    case NEEDLE__DURATION:
        return "long";
    case NEEDLE__UTF8:
    case NEEDLE__JSON:
        return "string";
    case NEEDLE__BINARY:
    case NEEDLE__FIXED:
        return "binary";
    case NEEDLE__INTERVAL:
        return storage == NEEDLE__STORAGE_MONTHS ? "interval year to month" : NULL;
    default:
        return storage == NEEDLE__STORAGE_VARIANT ? "variant" : NULL;
    }
}

static bool put_spark_type(const char *member, const needle__field *field, needle__buf *out);

static bool put_spark_fields(const needle__field *parent, needle__buf *out)
{
    bool known = true;
    needle__json_open(out, "fields", '[');
    for (size_t i = 0; i < parent->child_count; i++) {
        const needle__field *field = &parent->children[i];
        needle__bytes metadata = note_of(field, NEEDLE__NOTE_SPARK_METADATA);
        needle__json_open(out, NULL, '{');
        needle__json_text(out, "name", field->name);
        known &= put_spark_type("type", field, out);
        needle__json_bool(out, "nullable", field->nullable);
        needle__json_next(out, "metadata");
        if (metadata.left > 0)
            needle__buf_append(out, metadata.next, metadata.left);
        else
            needle__buf_text(out, "{}");
        needle__json_close(out, '}');
    }
    needle__json_close(out, ']');
    return known;
}

static bool put_spark_nested(const needle__field *field, needle__buf *out)
{
    if (field->type == NEEDLE__STRUCT) {
        needle__json_text(out, "type", "struct");
        return put_spark_fields(field, out);
    }
    if (field->type == NEEDLE__LIST) {
        needle__json_text(out, "type", "array");
        needle__json_bool(out, "containsNull", field->children->nullable);
        return put_spark_type("elementType", field->children, out);
    }
    const needle__field *members = field->children->children;
    needle__json_text(out, "type", "map");
    needle__json_bool(out, "valueContainsNull", members[1].nullable);
    return put_spark_type("keyType", &members[0], out) && put_spark_type("valueType", &members[1], out);
}

/* False if Spark has no type for the field, or for one below it. */
static bool put_spark_type(const char *member, const needle__field *field, needle__buf *out)
{
    needle__bytes own = note_of(field, NEEDLE__NOTE_SPARK_TYPE);
    const char *name = spark_name(field);
    bool known = true;
    needle__json_next(out, member);
    if (own.left > 0) {
        needle__buf_append(out, own.next, own.left);
    } else if (name) {
        needle__json_quote(out, name, strlen(name));
    } else if (field->type == NEEDLE__DECIMAL) {
        needle__buf_printf(out, "\"decimal(%d,%d)\"", field->precision, field->scale);
    } else if (needle__field_is_nested(field)) {
        needle__buf_byte(out, '{');
        known = put_spark_nested(field, out);
        needle__json_close(out, '}');
    } else {
        known = false;
    }
    return known;
}

static void write_spark(const needle__field *root, needle__buf *out)
{
    if (any_field(root, needs_spark) && !put_spark_type(NULL, root, out))
        out->size = 0;
}

static void write_geo(const needle__field *root, needle__buf *out)
{
    const needle__field *primary = NULL;
    for (size_t i = root->child_count; i-- > 0;) {
        const needle__field *field = &root->children[i];
        if (note_of(field, NEEDLE__NOTE_GEO).left > 0 &&
            (!primary || needle__field_annotation(field)->primary_geometry))
            primary = field;
    }
    if (!primary)
        return;
    needle__json_open(out, NULL, '{');
    needle__json_text(out, "version", "1.1.0");
    needle__json_text(out, "primary_column", primary->name);
    needle__json_open(out, "columns", '{');
    for (size_t i = 0; i < root->child_count; i++) {
        needle__bytes column = note_of(&root->children[i], NEEDLE__NOTE_GEO);
        if (column.left == 0)
            continue;
        needle__json_next(out, root->children[i].name);
        needle__buf_append(out, column.next, column.left);
    }
    needle__buf_text(out, "}}");
}

static bool has_entry(const needle__out_footer *footer, const char *name)
{
    for (size_t i = 0; i < footer->metadata_count; i++) {
        if (strcmp(footer->metadata[2 * i], name) == 0)
            return true;
    }
    return false;
}

needle_status needle__out_type_hints(needle__arena *arena, needle__out_footer *footer, needle_error *err)
{
    /* PyIceberg refuses a file in which Arrow finds a duration. */
    const char *arrow_entry = footer->for_iceberg ? NEEDLE__PRIVATE_ARROW_ENTRY : NEEDLE__ARROW_ENTRY;
    const struct {
        const char *name;
        void (*write)(const needle__field *root, needle__buf *out);
    } entries[NEEDLE__MAX_TYPE_HINT_ENTRIES] = {
        {arrow_entry, write_arrow}, {NEEDLE__SPARK_ENTRY, write_spark}, {NEEDLE__GEO_ENTRY, write_geo}};
    needle__buf text = {0};
    for (size_t i = 0; i < NEEDLE__COUNT(entries) && !text.failed; i++) {
        text.size = 0;
        if (!has_entry(footer, entries[i].name))
            entries[i].write(&footer->plan->root, &text);
        if (text.size == 0)
            continue;
        const char **entry = &footer->metadata[2 * footer->metadata_count++];
        entry[0] = entries[i].name;
        entry[1] = needle__arena_copy(arena, text.data, text.size);
        text.failed |= !entry[1];
    }
    needle_status st = needle__buf_status(&text, err);
    needle__buf_release(&text);
    return st;
}
