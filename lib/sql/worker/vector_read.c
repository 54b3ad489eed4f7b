/* Converts DuckDB's result into Needle's columns, and sends them to the library. */
#include <endian.h>

#include "base/memory.h"
#include "column/wide.h"
#include "sql/worker/lanes.h"
#include "sql/worker/vector.h"

enum { SEND_BYTES = 128 << 10 };

#define DAY_US INT64_C(86400000000)

typedef struct source {
    duck_type_id id;
    needle__field *field;
    const char *column; /* its top-level column's name */
    uint64_t size;      /* of an array, or of an enum's dictionary */
    const char **words; /* of an enum */
    struct source *children;
} source;

/* clang-format off */
static const needle__field scalars[] = {
    [DUCK_NULL] = {.type = NEEDLE__NULL, .nullable = true},
    [DUCK_BOOLEAN] = {.type = NEEDLE__BOOL},
    [DUCK_TINYINT] = {.type = NEEDLE__INT, .width = 1},    [DUCK_UTINYINT] = {.type = NEEDLE__UINT, .width = 1},
    [DUCK_SMALLINT] = {.type = NEEDLE__INT, .width = 2},   [DUCK_USMALLINT] = {.type = NEEDLE__UINT, .width = 2},
    [DUCK_INTEGER] = {.type = NEEDLE__INT, .width = 4},    [DUCK_UINTEGER] = {.type = NEEDLE__UINT, .width = 4},
    [DUCK_BIGINT] = {.type = NEEDLE__INT, .width = 8},     [DUCK_UBIGINT] = {.type = NEEDLE__UINT, .width = 8},
    [DUCK_FLOAT] = {.type = NEEDLE__FLOAT, .width = 4},    [DUCK_DOUBLE] = {.type = NEEDLE__FLOAT, .width = 8},
    [DUCK_HUGEINT] = {.type = NEEDLE__DECIMAL, .width = 16, .precision = DUCK_MOST_DIGITS},
    [DUCK_UHUGEINT] = {.type = NEEDLE__DECIMAL, .width = 16, .precision = DUCK_MOST_DIGITS},
    [DUCK_BIGNUM] = {.type = NEEDLE__DECIMAL, .width = NEEDLE__WIDE_BYTES, .precision = NEEDLE__MAX_DIGITS},
    [DUCK_DECIMAL] = {.type = NEEDLE__DECIMAL, .width = 16},
    [DUCK_DATE] = {.type = NEEDLE__DATE, .width = 4},
    [DUCK_TIME] = {.type = NEEDLE__TIME, .width = 8, .scale = 6},
    [DUCK_TIME_NS] = {.type = NEEDLE__TIME, .width = 8, .scale = 9},
    [DUCK_TIMESTAMP_S] = {.type = NEEDLE__TIMESTAMP, .width = 8, .scale = 3},
    [DUCK_TIMESTAMP_MS] = {.type = NEEDLE__TIMESTAMP, .width = 8, .scale = 3},
    [DUCK_TIMESTAMP] = {.type = NEEDLE__TIMESTAMP, .width = 8, .scale = 6},
    [DUCK_TIMESTAMP_TZ] = {.type = NEEDLE__TIMESTAMP, .width = 8, .scale = 6, .utc = true},
    [DUCK_TIMESTAMP_NS] = {.type = NEEDLE__TIMESTAMP, .width = 8, .scale = 9},
    [DUCK_TIMESTAMP_TZ_NS] = {.type = NEEDLE__TIMESTAMP, .width = 8, .scale = 9, .utc = true},
    [DUCK_VARCHAR] = {.type = NEEDLE__UTF8}, [DUCK_ENUM] = {.type = NEEDLE__UTF8},
    [DUCK_INTERVAL] = {.type = NEEDLE__UTF8},
    [DUCK_BLOB] = {.type = NEEDLE__BINARY},  [DUCK_UUID] = {.type = NEEDLE__UUID, .width = 16},
    [DUCK_LIST] = {.type = NEEDLE__LIST},    [DUCK_ARRAY] = {.type = NEEDLE__LIST},
    [DUCK_MAP] = {.type = NEEDLE__MAP},      [DUCK_STRUCT] = {.type = NEEDLE__STRUCT},
};
/* clang-format on */

static needle_status unfit(const source *s, const char *what, needle_error *err)
{
    return needle__fail(err, NEEDLE_EINVAL,
                        "a result cannot hold %s, which column \"%s\" has: cast it to VARCHAR", what,
                        s->column);
}

/* Moves a string of DuckDB's into the arena. */
static const char *keep(needle__arena *arena, char *text)
{
    const char *kept = text ? needle__arena_text(arena, text) : NULL;
    needle__duck.free(text);
    return kept;
}

static bool add_children(needle__arena *arena, source *s, size_t count)
{
    s->children = needle__arena_alloc(arena, count, sizeof *s->children);
    s->field->children = needle__arena_alloc(arena, count, sizeof *s->field->children);
    s->field->child_count = count;
    for (size_t i = 0; s->children && s->field->children && i < count; i++)
        s->children[i] = (source){.field = &s->field->children[i], .column = s->column};
    return s->children && s->field->children;
}

static needle_status describe(needle__arena *arena, source *s, const char *name, duck_type *type,
                              size_t depth, needle_error *err);

static needle_status describe_children(needle__arena *arena, source *s, duck_type *type, size_t depth,
                                       needle_error *err)
{
    if (!add_children(arena, s, s->id == DUCK_STRUCT ? needle__duck.struct_type_child_count(type) : 1))
        return needle__no_memory(err);
    if (s->id == DUCK_ARRAY) {
        s->size = needle__duck.array_type_array_size(type);
        return describe(arena, s->children, "item", needle__duck.array_type_child_type(type), depth, err);
    }
    if (s->id != DUCK_STRUCT)
        NEEDLE__TRY(describe(arena, s->children, s->id == DUCK_MAP ? "entries" : "item",
                             needle__duck.list_type_child_type(type), depth, err));
    if (s->id == DUCK_MAP)
        s->field->children->nullable = s->field->children->children->nullable = false;
    for (size_t i = 0; s->id == DUCK_STRUCT && i < s->field->child_count; i++)
        NEEDLE__TRY(describe(arena, &s->children[i],
                             keep(arena, needle__duck.struct_type_child_name(type, i)),
                             needle__duck.struct_type_child_type(type, i), depth, err));
    return NEEDLE_OK;
}

static needle_status describe_type(needle__arena *arena, source *s, const char *name, duck_type *type,
                                   size_t depth, needle_error *err)
{
    s->id = needle__duck.get_type_id(type);
    if (s->id >= NEEDLE__COUNT(scalars) || (scalars[s->id].type == NEEDLE__NULL && s->id != DUCK_NULL))
        return unfit(s, "that type", err);
    if (depth >= NEEDLE__MAX_DEPTH)
        return unfit(s, "values nested so deeply", err);
    *s->field = scalars[s->id];
    s->field->name = name;
    s->field->nullable = true;
    if (s->id == DUCK_DECIMAL) {
        s->field->precision = needle__duck.decimal_width(type);
        s->field->scale = needle__duck.decimal_scale(type);
    } else if (s->id == DUCK_VARCHAR) {
        char *alias = needle__duck.logical_type_get_alias(type);
        s->field->type = alias && strcmp(alias, "JSON") == 0 ? NEEDLE__JSON : NEEDLE__UTF8;
        needle__duck.free(alias);
    } else if (s->id == DUCK_ENUM) {
        s->size = needle__duck.enum_dictionary_size(type);
        s->words = (const char **)needle__arena_alloc(arena, s->size, sizeof *s->words);
        for (size_t i = 0; i < s->size; i++) {
            if (!s->words || !(s->words[i] = keep(arena, needle__duck.enum_dictionary_value(type, i))))
                return needle__no_memory(err);
        }
    }
    return needle__field_is_nested(s->field) ? describe_children(arena, s, type, depth + 1, err) : NEEDLE_OK;
}

/* Destroys `type`. */
static needle_status describe(needle__arena *arena, source *s, const char *name, duck_type *type,
                              size_t depth, needle_error *err)
{
    needle_status st =
        name && type ? describe_type(arena, s, name, type, depth, err) : needle__no_memory(err);
    needle__duck.destroy_logical_type(&type);
    return st;
}

static __int128 load_signed(const uint8_t *data, size_t row, size_t size)
{
    __int128 value = data[(row + 1) * size - 1] & 0x80 ? -1 : 0;
    memcpy(&value, data + row * size, size);
    return value;
}

static needle_status read_interval(needle__column *column, duck_interval interval, needle_error *err)
{
    duck_value *value = needle__duck.create_interval(interval);
    char *text = needle__duck.get_varchar(value);
    needle_status st = text ? needle__column_append_value(
                                  column, (needle__bytes){(const uint8_t *)text, strlen(text)}, 1, err)
                            : needle__no_memory(err);
    needle__duck.free(text);
    needle__duck.destroy_value(&value);
    return st;
}

/* Takes the field that adopt_origin() chose. */
static needle_status read_span(const source *s, duck_interval interval, needle__column *column,
                               needle_error *err)
{
    needle__interval parts = {interval.months, interval.days, 0};
    int64_t micros;
    if (s->field->type == NEEDLE__INTERVAL && !__builtin_mul_overflow(interval.micros, 1000, &parts.ns))
        return needle__column_append_value(column, (needle__bytes){(const uint8_t *)&parts, sizeof parts}, 1,
                                           err);
    if (s->field->type == NEEDLE__DURATION && interval.months == 0 &&
        !__builtin_add_overflow((__int128)interval.days * DAY_US, interval.micros, &micros))
        return needle__column_append_value(column, (needle__bytes){(const uint8_t *)&micros, sizeof micros},
                                           1, err);
    return unfit(s, "such an interval beside its other values", err);
}

static needle_status read_bignum(const source *s, const duck_string *string, needle__column *column,
                                 needle_error *err)
{
    const uint8_t *bytes = needle__duck_string_data(string);
    uint8_t stored[NEEDLE__WIDE_BYTES];
    needle__wide number = {.negative = !(bytes[0] & 0x80)};
    bool fits = true;
    for (size_t i = DUCK_BIGNUM_HEADER; fits && i < string->length; i++)
        fits = needle__wide_multiply(&number, 256, (uint8_t)(number.negative ? ~bytes[i] : bytes[i]));
    if (!fits || !needle__wide_store(&number, s->field, stored))
        return unfit(s, "an integer of more than 76 digits", err);
    return needle__column_append_value(column, (needle__bytes){stored, sizeof stored}, 1, err);
}

/* Appends a scalar that is not null. */
static needle_status read_scalar(source *s, const uint8_t *data, size_t row, needle__column *column,
                                 needle_error *err)
{
    const __int128 most = (__int128)10000000000000000000ULL * 10000000000000000000ULL - 1; /* 38 nines */
    size_t width = s->id == DUCK_BOOLEAN ? 1 : s->field->width;
    __int128 number = 0;
    needle__bytes value = {(const uint8_t *)&number, width};
    switch (s->id) {
    case DUCK_VARCHAR:
    case DUCK_BLOB: {
        const duck_string *string = (const duck_string *)(const void *)data + row;
        value = (needle__bytes){needle__duck_string_data(string), string->length};
        break;
    }
    case DUCK_ENUM: {
        size_t size = s->size <= UINT16_MAX ? 1 + (s->size > UINT8_MAX) : 4, word = 0;
        memcpy(&word, data + row * size, size);
        value = (needle__bytes){(const uint8_t *)s->words[word], strlen(s->words[word])};
        break;
    }
    case DUCK_INTERVAL: {
        duck_interval interval = ((const duck_interval *)(const void *)data)[row];
        return s->field->type == NEEDLE__UTF8 ? read_interval(column, interval, err)
                                              : read_span(s, interval, column, err);
    }
    case DUCK_BIGNUM:
        return read_bignum(s, (const duck_string *)(const void *)data + row, column, err);
    case DUCK_DECIMAL:
        number = load_signed(data, row, needle__duck_decimal_bytes(s->field->precision));
        break;
    case DUCK_HUGEINT:
    case DUCK_UHUGEINT:
        number = load_signed(data, row, width);
        if (number > most || number < (s->id == DUCK_HUGEINT ? -most : 0))
            return unfit(s, "an integer of more than 38 digits", err);
        break;
    case DUCK_UUID:
        memcpy(&number,
               (uint64_t[]){htobe64(needle__load64(data + 16 * row + 8) ^ 1ULL << 63),
                            htobe64(needle__load64(data + 16 * row))},
               sizeof number);
        break;
    case DUCK_DATE:
    case DUCK_TIMESTAMP_S:
    case DUCK_TIMESTAMP_MS:
    case DUCK_TIMESTAMP:
    case DUCK_TIMESTAMP_TZ:
        number = load_signed(data, row, width);
        if ((number < 0 ? -number : number) == (s->id == DUCK_DATE ? INT32_MAX : INT64_MAX))
            return unfit(s, "an infinite time", err);
        number *= s->id == DUCK_TIMESTAMP_S ? 1000 : 1;
        break;
    default:
        value.next = data + row * width;
    }
    return needle__column_append_value(column, value, 1, err);
}

static needle_status read_rows(source *s, duck_vector *vector, size_t first, size_t count,
                               needle__column *column, needle_error *err);

/* Appends rows of which none is null. */
static needle_status read_values(source *s, duck_vector *vector, size_t first, size_t count,
                                 needle__column *column, needle_error *err)
{
    const uint8_t *data = needle__duck.vector_get_data(vector);
    if (s->id == DUCK_STRUCT) {
        for (size_t i = 0; i < s->field->child_count; i++)
            NEEDLE__TRY(read_rows(&s->children[i], needle__duck.struct_vector_get_child(vector, i), first,
                                  count, &column->children[i], err));
        return needle__column_commit(column, NULL, count, err);
    }
    for (size_t row = first; row < first + count; row++) {
        if (!needle__field_is_nested(s->field)) {
            NEEDLE__TRY(read_scalar(s, data, row, column, err));
            continue;
        }
        bool array = s->id == DUCK_ARRAY;
        duck_list list =
            array ? (duck_list){row * s->size, s->size} : ((const duck_list *)(const void *)data)[row];
        duck_vector *items =
            array ? needle__duck.array_vector_get_child(vector) : needle__duck.list_vector_get_child(vector);
        int32_t *offsets;
        NEEDLE__TRY(needle__column_grow_offsets(column, 1, list.length, &offsets, err));
        offsets[1] = offsets[0] + (int32_t)list.length;
        NEEDLE__TRY(read_rows(s->children, items, list.offset, list.length, column->children, err));
        NEEDLE__TRY(needle__column_commit(column, NULL, 1, err));
    }
    return NEEDLE_OK;
}

static needle_status read_rows(source *s, duck_vector *vector, size_t first, size_t count,
                               needle__column *column, needle_error *err)
{
    const uint8_t *valid = (const uint8_t *)needle__duck.vector_get_validity(vector);
    if (s->id == DUCK_NULL)
        return needle__column_append_nulls(column, count, err);
    for (size_t start = first, end; start < first + count; start = end) {
        bool present = !valid || needle__bit(valid, start);
        for (end = valid ? start + 1 : first + count;
             end < first + count && needle__bit(valid, end) == present;)
            end++;
        NEEDLE__TRY(present ? read_values(s, vector, start, end - start, column, err)
                            : needle__column_append_nulls(column, end - start, err));
    }
    return NEEDLE_OK;
}

/* An INTERVAL is text, unless it holds the values of a table's duration or interval. */
static void adopt_origin(const source *s, const needle__field *origin)
{
    for (size_t i = 0; origin->child_count == s->field->child_count && i < origin->child_count; i++)
        adopt_origin(&s->children[i], &origin->children[i]);
    if (s->id == DUCK_INTERVAL && needle__duck_type_id(origin) == DUCK_INTERVAL) {
        s->field->type = origin->type;
        s->field->width = origin->width;
        s->field->scale = origin->type == NEEDLE__DURATION ? 6 : 0;
    }
}

/* DuckDB sums integers in 128 bits, and most sums fit in 64. */
static void want_narrow_sums(const source *s, needle__field *wanted)
{
    for (size_t i = 0; i < s->field->child_count; i++)
        want_narrow_sums(&s->children[i], &wanted->children[i]);
    if (s->id == DUCK_HUGEINT || s->id == DUCK_UHUGEINT)
        *wanted = (needle__field){.name = wanted->name, .type = NEEDLE__INT, .width = 8};
}

static needle_status put_schema(needle__arena *arena, const source *root, const needle__field *const *origins,
                                needle_error *err)
{
    needle__field wanted;
    if (!needle__field_copy(arena, root->field, &wanted))
        return needle__no_memory(err);
    want_narrow_sums(root, &wanted);
    for (size_t i = 0; i < wanted.child_count; i++) {
        if (!origins[i] || needle__duck_type_id(origins[i]) != root->children[i].id)
            continue;
        wanted.children[i] = *origins[i];
        adopt_origin(&root->children[i], origins[i]);
    }
    needle__buf *out = needle__lane_out();
    size_t start = needle__wire_begin(out, NEEDLE__WIRE_SCHEMA);
    needle__field_encode(root->field, out);
    needle__field_encode(&wanted, out);
    needle__wire_end(out, start);
    return NEEDLE_OK;
}

static needle_status put_chunk(source *root, duck_chunk *chunk, needle__column *batch, needle_error *err)
{
    size_t rows = needle__duck.data_chunk_get_size(chunk);
    needle__column_clear(batch);
    for (size_t i = 0; i < root->field->child_count; i++)
        NEEDLE__TRY(read_rows(&root->children[i], needle__duck.data_chunk_get_vector(chunk, i), 0, rows,
                              &batch->children[i], err));
    NEEDLE__TRY(needle__column_commit(batch, NULL, rows, err));
    needle__buf *out = needle__lane_out();
    size_t start = needle__wire_begin(out, NEEDLE__WIRE_ROWS);
    needle__wire_put_column(out, batch);
    needle__wire_end(out, start);
    if (out->size >= SEND_BYTES || out->failed)
        needle__lane_send();
    return NEEDLE_OK;
}

static needle_status read_result(needle__arena *arena, duck_result *result,
                                 const needle__field *const *origins, needle__column *batch,
                                 needle_error *err)
{
    source root = {.id = DUCK_STRUCT, .field = needle__arena_alloc(arena, 1, sizeof(needle__field))};
    if (root.field)
        *root.field = (needle__field){.name = "", .type = NEEDLE__STRUCT};
    if (!root.field || !add_children(arena, &root, needle__duck.column_count(result)))
        return needle__no_memory(err);
    for (size_t i = 0; i < root.field->child_count; i++) {
        const char *name = root.children[i].column = needle__duck.column_name(result, i);
        NEEDLE__TRY(
            describe(arena, &root.children[i], name, needle__duck.column_logical_type(result, i), 1, err));
    }
    NEEDLE__TRY(put_schema(arena, &root, origins, err));
    NEEDLE__TRY(needle__column_init(batch, root.field, err));
    for (duck_chunk *chunk; (chunk = needle__duck.fetch_chunk(*result));) {
        needle_status st = put_chunk(&root, chunk, batch, err);
        needle__duck.destroy_data_chunk(&chunk);
        NEEDLE__TRY(st);
    }
    const char *failure = needle__duck.result_error(result);
    return failure ? needle__duck_fail(failure, err) : NEEDLE_OK;
}

needle_status needle__duck_read(duck_result *result, const needle__field *const *origins, needle_error *err)
{
    needle__arena arena = {0};
    needle__column batch = {0};
    needle_status st = read_result(&arena, result, origins, &batch, err);
    needle__column_release(&batch);
    needle__arena_release(&arena);
    return st;
}
