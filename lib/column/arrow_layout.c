/* Reads another producer's ArrowSchema, by the format strings of the Arrow C Data interface. */
#include "column/arrow_layout.h"

#include "base/memory.h"
#include "column/field.h"
#include "column/scalar.h"

static const struct {
    const char *format; /* one that ends in a colon is a prefix */
    needle__type type;
    uint8_t width;
    uint8_t scale;
    needle__arrow_layout_kind kind;
    uint8_t their_width;
} formats[] = {
    {"n", NEEDLE__NULL, 0, 0, NEEDLE__ARROW_LAYOUT_NULL, 0},
    {"b", NEEDLE__BOOL, 0, 0, NEEDLE__ARROW_LAYOUT_BITS, 0},
    {"c", NEEDLE__INT, 1, 0, NEEDLE__ARROW_LAYOUT_PLAIN, 1},
    {"s", NEEDLE__INT, 2, 0, NEEDLE__ARROW_LAYOUT_PLAIN, 2},
    {"i", NEEDLE__INT, 4, 0, NEEDLE__ARROW_LAYOUT_PLAIN, 4},
    {"l", NEEDLE__INT, 8, 0, NEEDLE__ARROW_LAYOUT_PLAIN, 8},
    {"C", NEEDLE__UINT, 1, 0, NEEDLE__ARROW_LAYOUT_PLAIN, 1},
    {"S", NEEDLE__UINT, 2, 0, NEEDLE__ARROW_LAYOUT_PLAIN, 2},
    {"I", NEEDLE__UINT, 4, 0, NEEDLE__ARROW_LAYOUT_PLAIN, 4},
    {"L", NEEDLE__UINT, 8, 0, NEEDLE__ARROW_LAYOUT_PLAIN, 8},
    {"e", NEEDLE__FLOAT, 2, 0, NEEDLE__ARROW_LAYOUT_PLAIN, 2},
    {"f", NEEDLE__FLOAT, 4, 0, NEEDLE__ARROW_LAYOUT_PLAIN, 4},
    {"g", NEEDLE__FLOAT, 8, 0, NEEDLE__ARROW_LAYOUT_PLAIN, 8},
    {"d:", NEEDLE__DECIMAL, 0, 0, NEEDLE__ARROW_LAYOUT_DECIMAL, 0},
    {"tdD", NEEDLE__DATE, 4, 0, NEEDLE__ARROW_LAYOUT_PLAIN, 4},
    {"tdm", NEEDLE__DATE, 4, 0, NEEDLE__ARROW_LAYOUT_DATE64, 8},
    {"tts", NEEDLE__TIME, 4, 3, NEEDLE__ARROW_LAYOUT_SECONDS, 4},
    {"ttm", NEEDLE__TIME, 4, 3, NEEDLE__ARROW_LAYOUT_PLAIN, 4},
    {"ttu", NEEDLE__TIME, 8, 6, NEEDLE__ARROW_LAYOUT_PLAIN, 8},
    {"ttn", NEEDLE__TIME, 8, 9, NEEDLE__ARROW_LAYOUT_PLAIN, 8},
    {"tss:", NEEDLE__TIMESTAMP, 8, 3, NEEDLE__ARROW_LAYOUT_SECONDS, 8},
    {"tsm:", NEEDLE__TIMESTAMP, 8, 3, NEEDLE__ARROW_LAYOUT_PLAIN, 8},
    {"tsu:", NEEDLE__TIMESTAMP, 8, 6, NEEDLE__ARROW_LAYOUT_PLAIN, 8},
    {"tsn:", NEEDLE__TIMESTAMP, 8, 9, NEEDLE__ARROW_LAYOUT_PLAIN, 8},
    {"tDs", NEEDLE__DURATION, 8, 0, NEEDLE__ARROW_LAYOUT_PLAIN, 8},
    {"tDm", NEEDLE__DURATION, 8, 3, NEEDLE__ARROW_LAYOUT_PLAIN, 8},
    {"tDu", NEEDLE__DURATION, 8, 6, NEEDLE__ARROW_LAYOUT_PLAIN, 8},
    {"tDn", NEEDLE__DURATION, 8, 9, NEEDLE__ARROW_LAYOUT_PLAIN, 8},
    {"tiM", NEEDLE__INTERVAL, 16, 0, NEEDLE__ARROW_LAYOUT_INTERVAL, 4},
    {"tiD", NEEDLE__INTERVAL, 16, 0, NEEDLE__ARROW_LAYOUT_INTERVAL, 8},
    {"tin", NEEDLE__INTERVAL, 16, 0, NEEDLE__ARROW_LAYOUT_PLAIN, 16},
    {"u", NEEDLE__UTF8, 0, 0, NEEDLE__ARROW_LAYOUT_BYTES, 4},
    {"U", NEEDLE__UTF8, 0, 0, NEEDLE__ARROW_LAYOUT_BYTES, 8},
    {"vu", NEEDLE__UTF8, 0, 0, NEEDLE__ARROW_LAYOUT_BYTES_VIEW, 16},
    {"z", NEEDLE__BINARY, 0, 0, NEEDLE__ARROW_LAYOUT_BYTES, 4},
    {"Z", NEEDLE__BINARY, 0, 0, NEEDLE__ARROW_LAYOUT_BYTES, 8},
    {"vz", NEEDLE__BINARY, 0, 0, NEEDLE__ARROW_LAYOUT_BYTES_VIEW, 16},
    {"w:", NEEDLE__FIXED, 0, 0, NEEDLE__ARROW_LAYOUT_PLAIN, 0},
    {"+l", NEEDLE__LIST, 0, 0, NEEDLE__ARROW_LAYOUT_LIST, 4},
    {"+L", NEEDLE__LIST, 0, 0, NEEDLE__ARROW_LAYOUT_LIST, 8},
    {"+vl", NEEDLE__LIST, 0, 0, NEEDLE__ARROW_LAYOUT_LIST_VIEW, 4},
    {"+vL", NEEDLE__LIST, 0, 0, NEEDLE__ARROW_LAYOUT_LIST_VIEW, 8},
    {"+w:", NEEDLE__LIST, 0, 0, NEEDLE__ARROW_LAYOUT_FIXED_LIST, 0},
    {"+m", NEEDLE__MAP, 0, 0, NEEDLE__ARROW_LAYOUT_LIST, 4},
    {"+s", NEEDLE__STRUCT, 0, 0, NEEDLE__ARROW_LAYOUT_STRUCT, 0},
};

static bool read_int32(needle_text text, int32_t *out)
{
    static const needle__field int32 = {.type = NEEDLE__INT, .width = 4};
    needle__wide number;
    return !needle__read_exact(text, 0, false, &number) &&
           needle__wide_store(&number, &int32, (uint8_t *)out);
}

/* Consumes a number that is not negative, and the comma after it. */
static bool take_argument(const char **cursor, int32_t *out)
{
    needle_text text = {*cursor, strcspn(*cursor, ",")};
    *cursor += text.size + (text.data[text.size] == ',');
    return read_int32(text, out) && *out >= 0;
}

static bool read_decimal(const char *arguments, needle__field *field, needle__arrow_layout *layout)
{
    int32_t bits = 128;
    if (!take_argument(&arguments, &field->precision) || !take_argument(&arguments, &field->scale) ||
        (*arguments && !take_argument(&arguments, &bits)))
        return false;
    field->width = field->precision > 38 ? 32 : 16;
    layout->width = (uint32_t)bits / 8;
    if (layout->width == field->width)
        layout->kind = NEEDLE__ARROW_LAYOUT_PLAIN;
    return (bits == 32 || bits == 64 || bits == 128 || bits == 256) && field->precision >= 1 &&
           field->precision <= NEEDLE__MAX_DIGITS && field->scale <= NEEDLE__MAX_DIGITS;
}

static bool read_arguments(const char *arguments, needle__field *field, needle__arrow_layout *layout)
{
    int32_t size;
    if (field->type == NEEDLE__TIMESTAMP) {
        field->utc = *arguments != '\0'; /* with any zone, the values count from UTC's epoch */
        return true;
    }
    if (field->type == NEEDLE__DECIMAL)
        return read_decimal(arguments, field, layout);
    if (!take_argument(&arguments, &size))
        return false;
    layout->width = (uint32_t)size;
    field->width = field->type == NEEDLE__FIXED ? layout->width : 0;
    return true;
}

static bool read_format(const char *format, needle__field *field, needle__arrow_layout *layout)
{
    for (size_t i = 0; format && i < NEEDLE__COUNT(formats); i++) {
        size_t size = strlen(formats[i].format);
        bool is_prefix = formats[i].format[size - 1] == ':';
        if (strncmp(format, formats[i].format, size + !is_prefix) != 0)
            continue;
        *field =
            (needle__field){.type = formats[i].type, .width = formats[i].width, .scale = formats[i].scale};
        *layout = (needle__arrow_layout){.kind = formats[i].kind, .width = formats[i].their_width};
        return !is_prefix || read_arguments(format + size, field, layout);
    }
    return false;
}

static bool equals(needle_text text, const char *word)
{
    return text.size == strlen(word) && memcmp(text.data, word, text.size) == 0;
}

static needle__bytes bytes_of(needle_text text)
{
    return (needle__bytes){(const uint8_t *)text.data, text.size};
}

bool needle__arrow_is_variant(needle__bytes extension)
{
    needle_text name = {(const char *)extension.next, extension.left};
    return equals(name, "arrow.parquet.variant") || equals(name, "parquet.variant");
}

static void read_metadata(const char *metadata, needle__field *field, needle__annotation *annotation)
{
    const char *cursor = metadata + sizeof(int32_t);
    for (int32_t left = (int32_t)needle__load32(metadata); left > 0; left--) {
        needle_text key = needle__arrow_metadata_next(&cursor), value = needle__arrow_metadata_next(&cursor);
        if (equals(key, NEEDLE__ARROW_FIELD_ID))
            field->has_id = read_int32(value, &field->id) && field->id >= 0;
        if (equals(key, NEEDLE__ARROW_EXTENSION_DATA))
            annotation->notes[NEEDLE__NOTE_EXTENSION_DATA] = bytes_of(value);
        if (!equals(key, NEEDLE__ARROW_EXTENSION))
            continue;
        if (equals(value, "arrow.uuid") && field->type == NEEDLE__FIXED && field->width == 16)
            field->type = NEEDLE__UUID;
        else if (equals(value, "arrow.json") && field->type == NEEDLE__UTF8)
            field->type = NEEDLE__JSON;
        else
            annotation->notes[NEEDLE__NOTE_EXTENSION] = bytes_of(value);
        if (needle__arrow_is_variant(bytes_of(value)) && field->type == NEEDLE__STRUCT)
            annotation->storage = NEEDLE__STORAGE_VARIANT;
    }
}

static needle_status annotate(needle__arena *arena, const struct ArrowSchema *schema,
                              const needle__arrow_layout *layout, needle__field *field, needle_error *err)
{
    needle__annotation annotation = {0};
    if (schema->metadata)
        read_metadata(schema->metadata, field, &annotation);
    if (layout->kind == NEEDLE__ARROW_LAYOUT_DICTIONARY || layout->kind == NEEDLE__ARROW_LAYOUT_RUN_ENDS)
        return NEEDLE_OK;
    const char *zone = field->type == NEEDLE__TIMESTAMP ? strchr(schema->format, ':') + 1 : "";
    if (strcmp(zone, "UTC") != 0)
        annotation.notes[NEEDLE__NOTE_ZONE] = (needle__bytes){(const uint8_t *)zone, strlen(zone)};
    if (layout->kind == NEEDLE__ARROW_LAYOUT_FIXED_LIST)
        annotation.list_size = (int32_t)layout->width;
    if (!annotation.notes[NEEDLE__NOTE_ZONE].left && !annotation.notes[NEEDLE__NOTE_EXTENSION].left)
        return NEEDLE_OK;
    field->annotation = needle__annotation_copy(arena, &annotation);
    return field->annotation ? NEEDLE_OK : needle__no_memory(err);
}

static needle_status unsupported(const struct ArrowSchema *schema, needle_error *err)
{
    return needle__fail(err, NEEDLE_EUNSUPPORTED,
                        "column \"%s\" has an unsupported Arrow type (format \"%s\")",
                        schema->name ? schema->name : "", schema->format ? schema->format : "");
}

static needle_status read_field(needle__arena *arena, const struct ArrowSchema *schema, size_t depth,
                                needle__field *field, needle__arrow_layout *layout, needle_error *err);

/* A dictionary, or run-end encoding: integers that lead to values, whose type is the field's. */
static needle_status read_encoded(needle__arena *arena, const struct ArrowSchema *schema, size_t depth,
                                  needle__field *field, needle__arrow_layout *layout, needle_error *err)
{
    if (!schema->dictionary && schema->n_children != 2)
        return unsupported(schema, err);
    const struct ArrowSchema *integers = schema->dictionary ? schema : schema->children[0];
    if (!read_format(integers->format, field, layout) ||
        (field->type != NEEDLE__INT && field->type != NEEDLE__UINT))
        return unsupported(schema, err);
    layout->kind = schema->dictionary ? NEEDLE__ARROW_LAYOUT_DICTIONARY : NEEDLE__ARROW_LAYOUT_RUN_ENDS;
    layout->is_unsigned = field->type == NEEDLE__UINT;
    layout->child_count = 1;
    layout->children = needle__arena_alloc(arena, 1, sizeof *layout->children);
    if (!layout->children)
        return needle__no_memory(err);
    struct ArrowSchema values = schema->dictionary ? *schema->dictionary : *schema->children[1];
    values.name = schema->name;
    return read_field(arena, &values, depth + 1, field, layout->children, err);
}

static needle_status read_children(needle__arena *arena, const struct ArrowSchema *schema, size_t depth,
                                   needle__field *field, needle__arrow_layout *layout, needle_error *err)
{
    if (schema->n_children < 0 ||
        (field->type != NEEDLE__STRUCT && schema->n_children != needle__field_is_nested(field)))
        return unsupported(schema, err);
    size_t count = (size_t)schema->n_children;
    field->children = needle__arena_alloc(arena, count, sizeof *field->children);
    layout->children = needle__arena_alloc(arena, count, sizeof *layout->children);
    if (!field->children || !layout->children)
        return needle__no_memory(err);
    field->child_count = layout->child_count = count;
    for (size_t i = 0; i < count; i++) {
        needle_status st =
            read_field(arena, schema->children[i], depth + 1, &field->children[i], &layout->children[i], err);
        if (st == NEEDLE_EUNSUPPORTED && depth == 1)
            return needle__error_prefix(err, st, "in \"%s\"", schema->name ? schema->name : "");
        NEEDLE__TRY(st);
    }
    if (field->type != NEEDLE__MAP)
        return NEEDLE_OK;
    if (field->children->type != NEEDLE__STRUCT || field->children->child_count != 2)
        return unsupported(schema, err);
    field->children->nullable = field->children->children[0].nullable = false;
    return NEEDLE_OK;
}

static needle_status read_field(needle__arena *arena, const struct ArrowSchema *schema, size_t depth,
                                needle__field *field, needle__arrow_layout *layout, needle_error *err)
{
    if (depth > NEEDLE__MAX_DEPTH)
        return needle__fail(err, NEEDLE_ELIMIT, "the Arrow schema nests deeper than %d levels",
                            NEEDLE__MAX_DEPTH);
    if (schema->dictionary || (schema->format && strcmp(schema->format, "+r") == 0))
        NEEDLE__TRY(read_encoded(arena, schema, depth, field, layout, err));
    else if (read_format(schema->format, field, layout))
        NEEDLE__TRY(read_children(arena, schema, depth, field, layout, err));
    else
        return unsupported(schema, err);
    field->nullable = schema->flags & ARROW_FLAG_NULLABLE || field->type == NEEDLE__NULL;
    NEEDLE__TRY(annotate(arena, schema, layout, field, err));
    field->name = needle__arena_text(arena, schema->name ? schema->name : "");
    return field->name ? NEEDLE_OK : needle__no_memory(err);
}

needle_status needle__arrow_layout_read(needle__arena *arena, const struct ArrowSchema *schema,
                                        needle__field *field, needle__arrow_layout *layout, needle_error *err)
{
    NEEDLE__TRY(read_field(arena, schema, 0, field, layout, err));
    return needle__field_name_apart(arena, field) ? NEEDLE_OK : needle__no_memory(err);
}

static bool has_buffers(const needle__arrow_layout *layout, const struct ArrowArray *array)
{
    needle__arrow_layout_kind kind = layout->kind;
    if (kind == NEEDLE__ARROW_LAYOUT_NULL || kind == NEEDLE__ARROW_LAYOUT_RUN_ENDS)
        return true;
    int64_t needed = 2;
    if (kind == NEEDLE__ARROW_LAYOUT_STRUCT || kind == NEEDLE__ARROW_LAYOUT_FIXED_LIST)
        needed = 1;
    else if (kind == NEEDLE__ARROW_LAYOUT_BYTES || kind == NEEDLE__ARROW_LAYOUT_BYTES_VIEW ||
             kind == NEEDLE__ARROW_LAYOUT_LIST_VIEW)
        needed = 3;
    if (array->n_buffers < needed || !array->buffers)
        return false;
    if (needed == 1 || array->length == 0 || (kind == NEEDLE__ARROW_LAYOUT_PLAIN && layout->width == 0))
        return true;
    return array->buffers[1] && (kind != NEEDLE__ARROW_LAYOUT_LIST_VIEW || array->buffers[2]);
}

bool needle__arrow_layout_fits(const needle__arrow_layout *layout, const struct ArrowArray *array)
{
    if (!array || array->length < 0 || array->offset < 0 || array->offset > INT64_MAX - array->length ||
        !has_buffers(layout, array))
        return false;
    if (layout->kind == NEEDLE__ARROW_LAYOUT_DICTIONARY)
        return needle__arrow_layout_fits(layout->children, array->dictionary);
    if (layout->kind == NEEDLE__ARROW_LAYOUT_RUN_ENDS) {
        needle__arrow_layout ends = {.kind = NEEDLE__ARROW_LAYOUT_PLAIN, .width = layout->width};
        return array->n_children == 2 && needle__arrow_layout_fits(&ends, array->children[0]) &&
               needle__arrow_layout_fits(layout->children, array->children[1]);
    }
    bool ok = array->n_children == (int64_t)layout->child_count;
    for (size_t i = 0; ok && i < layout->child_count; i++)
        ok = needle__arrow_layout_fits(&layout->children[i], array->children[i]);
    return ok;
}
