/* From our columns to DuckDB. The types are those that its own Parquet reader gives, but where that would
 * round: a time of nanoseconds keeps them, a duration becomes an INTERVAL, and a decimal of more than 38
 * digits becomes a BIGNUM if it is whole, and otherwise text. */
#include <endian.h>

#include "base/memory.h"
#include "base/utf8.h"
#include "column/scalar.h"
#include "sql/worker/database.h"
#include "sql/worker/vector.h"

duck_type_id needle__duck_type_id(const needle__field *field)
{
    int size = field->width ? __builtin_ctz(field->width) : 0;
    switch (field->type) {
    case NEEDLE__BOOL:
        return DUCK_BOOLEAN;
    case NEEDLE__INT:
        return (duck_type_id)(DUCK_TINYINT + size);
    case NEEDLE__UINT:
        return (duck_type_id)(DUCK_UTINYINT + size);
    case NEEDLE__FLOAT:
        return field->width == 8 ? DUCK_DOUBLE : DUCK_FLOAT;
    case NEEDLE__DECIMAL:
        if (field->precision <= DUCK_MOST_DIGITS)
            return DUCK_DECIMAL;
        return field->scale == 0 ? DUCK_BIGNUM : DUCK_VARCHAR;
    case NEEDLE__DURATION:
    case NEEDLE__INTERVAL:
        return DUCK_INTERVAL;
    case NEEDLE__DATE:
        return DUCK_DATE;
    case NEEDLE__TIME:
        return field->scale == 9 ? DUCK_TIME_NS : DUCK_TIME;
    case NEEDLE__TIMESTAMP:
        if (field->scale == 9)
            return DUCK_TIMESTAMP_NS;
        return field->utc ? DUCK_TIMESTAMP_TZ : DUCK_TIMESTAMP;
    case NEEDLE__UTF8:
    case NEEDLE__JSON:
        return DUCK_VARCHAR;
    case NEEDLE__BINARY:
    case NEEDLE__FIXED:
        return DUCK_BLOB;
    case NEEDLE__UUID:
        return DUCK_UUID;
    case NEEDLE__LIST:
        return DUCK_LIST;
    case NEEDLE__MAP:
        return DUCK_MAP;
    case NEEDLE__STRUCT:
        return field->child_count > 0 ? DUCK_STRUCT : DUCK_INTEGER;
    default:
        return DUCK_INTEGER; /* of nulls alone */
    }
}

bool needle__duck_widens(const needle__field *field)
{
    for (size_t i = 0; i < field->child_count; i++) {
        if (needle__duck_widens(&field->children[i]))
            return true;
    }
    switch (field->type) {
    case NEEDLE__NULL:
    case NEEDLE__FIXED:
    case NEEDLE__DURATION:
    case NEEDLE__INTERVAL:
        return true;
    case NEEDLE__FLOAT:
        return field->width == 2;
    case NEEDLE__DECIMAL:
        return field->precision > DUCK_MOST_DIGITS;
    case NEEDLE__TIME:
    case NEEDLE__TIMESTAMP:
        return field->scale == 3 || (field->scale == 9 && field->utc);
    default:
        return false;
    }
}

bool needle__duck_has_long_decimal(const needle__field *field)
{
    for (size_t i = 0; i < field->child_count; i++) {
        if (needle__duck_has_long_decimal(&field->children[i]))
            return true;
    }
    return field->type == NEEDLE__DECIMAL && needle__duck_type_id(field) == DUCK_VARCHAR;
}

/* Decimals of different scales get different types. */
static void name_marker(const needle__field *field, const char *column, needle__buf *out)
{
    needle__buf member = {0};
    needle__buf_printf(&member, NEEDLE__DUCK_MARKER "%s", column);
    needle__buf_text(out, "STRUCT(");
    needle__duck_quote(needle__buf_string(&member), '"', out);
    needle__buf_printf(out, " BOOLEAN, scale_%d BOOLEAN)", abs(field->scale));
    out->failed |= member.failed;
    needle__buf_release(&member);
}

/* `column` is the name that markers get, or NULL for no markers. */
static void name_type(const needle__field *field, const char *column, needle__buf *out);

static void name_members(const needle__field *parent, bool with_names, const char *column, needle__buf *out)
{
    for (size_t i = 0; i < parent->child_count; i++) {
        needle__buf_byte(out, i == 0 ? '(' : ',');
        if (with_names)
            needle__duck_quote(parent->children[i].name, '"', out);
        name_type(&parent->children[i], column, out);
    }
    needle__buf_byte(out, ')');
}

static void name_type(const needle__field *field, const char *column, needle__buf *out)
{
    /* clang-format off */
    static const char *const names[] = {
        [DUCK_BOOLEAN] = "BOOLEAN", [DUCK_TINYINT] = "TINYINT", [DUCK_SMALLINT] = "SMALLINT", [DUCK_INTEGER] = "INTEGER",
        [DUCK_BIGINT] = "BIGINT", [DUCK_UTINYINT] = "UTINYINT", [DUCK_USMALLINT] = "USMALLINT",
        [DUCK_UINTEGER] = "UINTEGER", [DUCK_UBIGINT] = "UBIGINT", [DUCK_FLOAT] = "FLOAT", [DUCK_DOUBLE] = "DOUBLE",
        [DUCK_DECIMAL] = "DECIMAL", [DUCK_DATE] = "DATE", [DUCK_TIME] = "TIME", [DUCK_TIME_NS] = "TIME_NS",
        [DUCK_TIMESTAMP] = "TIMESTAMP", [DUCK_TIMESTAMP_NS] = "TIMESTAMP_NS", [DUCK_TIMESTAMP_TZ] = "TIMESTAMPTZ",
        [DUCK_INTERVAL] = "INTERVAL", [DUCK_VARCHAR] = "VARCHAR", [DUCK_BLOB] = "BLOB", [DUCK_UUID] = "UUID",
        [DUCK_BIGNUM] = "BIGNUM", [DUCK_MAP] = "MAP", [DUCK_STRUCT] = "STRUCT"};
    /* clang-format on */
    duck_type_id id = needle__duck_type_id(field);
    if (column && id == DUCK_VARCHAR && field->type == NEEDLE__DECIMAL) {
        name_marker(field, column, out);
        return;
    }
    if (id == DUCK_LIST) {
        name_type(field->children, column, out);
        needle__buf_text(out, "[]");
        return;
    }
    needle__buf_text(out, field->type == NEEDLE__JSON ? "JSON" : names[id]);
    if (id == DUCK_DECIMAL)
        needle__buf_printf(out, "(%d,%d)", field->precision, field->scale);
    if (id == DUCK_MAP)
        name_members(field->children, false, column, out);
    if (id == DUCK_STRUCT)
        name_members(field, true, column, out);
}

void needle__duck_type_name(const needle__field *field, bool marked, needle__buf *out)
{
    name_type(field, marked ? field->name : NULL, out);
}

static duck_type *nested_type(const needle__field *field)
{
    const needle__field *parent = field->type == NEEDLE__MAP ? field->children : field;
    duck_type **types = (duck_type **)needle__calloc(parent->child_count, sizeof(duck_type *)), *type = NULL;
    const char **names = (const char **)needle__calloc(parent->child_count, sizeof *names);
    size_t made = 0;
    for (; types && names && made < parent->child_count; made++) {
        names[made] = parent->children[made].name;
        types[made] = needle__duck_type(&parent->children[made]);
        if (!types[made])
            break;
    }
    bool complete = types && made == parent->child_count;
    if (complete && field->type == NEEDLE__LIST)
        type = needle__duck.create_list_type(types[0]);
    else if (complete && field->type == NEEDLE__MAP)
        type = needle__duck.create_map_type(types[0], types[1]);
    else if (complete)
        type = needle__duck.create_struct_type(types, names, made);
    while (made > 0)
        needle__duck.destroy_logical_type(&types[--made]);
    free((void *)names);
    free((void *)types);
    return type;
}

duck_type *needle__duck_type(const needle__field *field)
{
    if (field->child_count > 0)
        return nested_type(field);
    if (needle__duck_type_id(field) == DUCK_DECIMAL)
        return needle__duck.create_decimal_type((uint8_t)field->precision, (uint8_t)field->scale);
    duck_type *type = needle__duck.create_logical_type(needle__duck_type_id(field));
    if (field->type == NEEDLE__JSON)
        needle__duck.logical_type_set_alias(type, "JSON");
    return type;
}

static void write_nulls(duck_vector *vector, const needle__column *column, size_t first, size_t count)
{
    needle__duck.vector_ensure_validity_writable(vector);
    uint8_t *bits = (uint8_t *)needle__duck.vector_get_validity(vector);
    const uint8_t *from = column->validity.data;
    size_t size = (count + 7) / 8, shift = first % 8;
    if (column->field->type == NEEDLE__NULL || column->null_count == 0 /* a struct of nothing */) {
        memset(bits, 0, size);
        return;
    }
    for (size_t i = 0; i < size; i++) /* the byte after the last is in the buffer's slack */
        bits[i] = (uint8_t)((from[first / 8 + i] | from[first / 8 + i + 1] << 8) >> shift);
}

static bool is_ascii(const uint8_t *text, size_t size)
{
    typedef uint64_t words __attribute__((vector_size(16), aligned(1), may_alias));
    words seen = {0};
    size_t at = 0;
    for (; at + 4 * sizeof seen <= size; at += 4 * sizeof seen) {
        const words *next = (const words *)(text + at);
        seen |= (next[0] | next[1]) | (next[2] | next[3]);
    }
    for (; at < size; at++)
        seen[0] |= text[at];
    return ((seen[0] | seen[1]) & 0x8080808080808080ULL) == 0;
}

/* DuckDB takes its strings' encoding on trust, and an attached file may hold anything. */
static needle_status check_text(const needle__column *column, size_t first, size_t count, needle_error *err)
{
    const int32_t *offsets = needle__column_offsets(column) + first;
    if (offsets[count] == offsets[0] ||
        is_ascii(column->data.data + offsets[0], (size_t)(offsets[count] - offsets[0])))
        return NEEDLE_OK;
    for (size_t i = 0; i < count; i++) {
        if (!needle__utf8_valid(column->data.data + offsets[i], (size_t)(offsets[i + 1] - offsets[i])))
            return needle__fail(err, NEEDLE_EINVAL, "column \"%s\" holds text that is not UTF-8",
                                column->field->name);
    }
    return NEEDLE_OK;
}

/* Whole words are loaded, from the buffer's slack at worst, and masked. Lengths vary, so nothing branches on
 * them. */
static inline void write_string(duck_string *out, const uint8_t *data, uint32_t size)
{
    static const uint8_t ones_then_zeros[2 * DUCK_INLINE_BYTES] = {0xff, 0xff, 0xff, 0xff, 0xff, 0xff,
                                                                   0xff, 0xff, 0xff, 0xff, 0xff, 0xff};
    const uint8_t *mask = ones_then_zeros + DUCK_INLINE_BYTES - NEEDLE__MIN(size, DUCK_INLINE_BYTES);
    uint64_t is_long = 0 - (uint64_t)(size > DUCK_INLINE_BYTES);
    uint64_t head = size | (uint64_t)(needle__load32(data) & needle__load32(mask)) << 32;
    uint64_t inlined = needle__load64(data + 4) & needle__load64(mask + 4);
    uint64_t tail = ((uintptr_t)data & is_long) | (inlined & ~is_long);
    memcpy(out, &head, sizeof head);
    memcpy((uint8_t *)out + sizeof head, &tail, sizeof tail);
}

static void write_strings(duck_string *out, const needle__column *column, size_t first, size_t count)
{
    const uint8_t *data = column->data.data;
    uint32_t width = column->field->width;
    if (!data) {
        memset(out, 0, count * sizeof *out);
    } else if (width > 0) {
        for (size_t i = 0; i < count; i++)
            write_string(&out[i], data + (first + i) * width, width);
    } else {
        const int32_t *offsets = needle__column_offsets(column) + first;
        for (size_t i = 0; i < count; i++)
            write_string(&out[i], data + offsets[i], (uint32_t)(offsets[i + 1] - offsets[i]));
    }
}

static needle_status write_list(duck_vector *vector, const needle__column *column, size_t first, size_t count,
                                needle_error *err)
{
    const int32_t *offsets = needle__column_offsets(column) + first;
    size_t items = (size_t)(offsets[count] - offsets[0]);
    duck_list *out = needle__duck.vector_get_data(vector);
    for (size_t i = 0; i < count; i++)
        out[i] = (duck_list){(uint64_t)(offsets[i] - offsets[0]), (uint64_t)(offsets[i + 1] - offsets[i])};
    if (column->field->type == NEEDLE__MAP)
        NEEDLE__TRY(needle__arrow_check(column, err));
    if (needle__duck.list_vector_reserve(vector, items) != 0 ||
        needle__duck.list_vector_set_size(vector, items) != 0)
        return needle__no_memory(err);
    return needle__duck_write(needle__duck.list_vector_get_child(vector), column->children,
                              (size_t)offsets[0], items, err);
}

static needle_status write_micros(int64_t *out, const needle__column *column, size_t first, size_t count,
                                  needle_error *err)
{
    const uint8_t *from = column->data.data + first * column->field->width;
    bool overflow = false, wide = column->field->width == 8;
    for (size_t i = 0; i < count; i++) {
        int64_t ms = wide ? (int64_t)needle__load64(from + 8 * i) : (int32_t)needle__load32(from + 4 * i);
        overflow |= __builtin_mul_overflow(ms, 1000, &out[i]);
    }
    return overflow ? needle__fail(err, NEEDLE_EINVAL, "column \"%s\" holds a time beyond DuckDB's range",
                                   column->field->name)
                    : NEEDLE_OK;
}

static duck_int128 uuid_number(const uint8_t *bytes)
{
    return (duck_int128){be64toh(needle__load64(bytes + 8)), be64toh(needle__load64(bytes))};
}

/* DuckDB counts microseconds, and nothing is rounded. */
static needle_status to_interval(const needle__column *column, size_t row, duck_interval *out,
                                 needle_error *err)
{
    needle__interval parts = {0};
    __int128 ns;
    if (column->field->type == NEEDLE__INTERVAL) {
        memcpy(&parts, needle__column_value(column, row).next, sizeof parts);
        ns = parts.ns;
    } else {
        ns = (__int128)needle__column_int(column, row) * needle__powers_of_ten[9 - column->field->scale];
    }
    *out = (duck_interval){parts.months, parts.days, (int64_t)(ns / 1000)};
    if ((__int128)out->micros * 1000 == ns)
        return NEEDLE_OK;
    return needle__fail(
        err, NEEDLE_EINVAL,
        "column \"%s\" holds a span of time that is not a 64-bit count of microseconds, as DuckDB needs",
        column->field->name);
}

static void write_bignum(duck_vector *vector, size_t place, needle__wide number)
{
    uint8_t bytes[DUCK_BIGNUM_HEADER + NEEDLE__WIDE_BYTES] = {0x80};
    const uint8_t *magnitude = (const uint8_t *)number.limbs;
    size_t size = NEEDLE__WIDE_BYTES;
    while (size > 1 && magnitude[size - 1] == 0)
        size--;
    bytes[DUCK_BIGNUM_HEADER - 1] = (uint8_t)size;
    for (size_t i = 0; i < size; i++)
        bytes[DUCK_BIGNUM_HEADER + i] = magnitude[size - 1 - i];
    for (size_t i = 0; number.negative && i < sizeof bytes; i++)
        bytes[i] = (uint8_t)~bytes[i];
    needle__duck.vector_assign_string_element_len(vector, place, (const char *)bytes,
                                                  DUCK_BIGNUM_HEADER + size);
}

static void write_decimals(duck_vector *vector, const needle__column *column, size_t first, size_t count)
{
    uint8_t *out = needle__duck.vector_get_data(vector);
    size_t size = needle__duck_decimal_bytes(column->field->precision);
    for (size_t i = 0; i < count; i++) {
        char text[NEEDLE__SCALAR_TEXT];
        if (column->field->precision <= DUCK_MOST_DIGITS)
            memcpy(out + i * size, needle__column_value(column, first + i).next, size);
        else if (column->field->scale == 0)
            write_bignum(vector, i, needle__wide_load(column, first + i));
        else
            needle__duck.vector_assign_string_element_len(
                vector, i, text, (uint64_t)(needle__put_scalar(text, column, first + i) - text));
    }
}

needle_status needle__duck_write(duck_vector *vector, const needle__column *column, size_t first,
                                 size_t count, needle_error *err)
{
    const needle__field *field = column->field;
    if (count == 0)
        return NEEDLE_OK;
    if (column->null_count > 0 || (field->type == NEEDLE__STRUCT && field->child_count == 0))
        write_nulls(vector, column, first, count);
    void *out = needle__duck.vector_get_data(vector);
    switch (field->type) {
    case NEEDLE__NULL:
        return NEEDLE_OK;
    case NEEDLE__BOOL:
        for (size_t i = 0; i < count; i++)
            ((bool *)out)[i] = needle__bit(column->data.data, first + i);
        return NEEDLE_OK;
    case NEEDLE__DECIMAL:
        write_decimals(vector, column, first, count);
        return NEEDLE_OK;
    case NEEDLE__UTF8:
    case NEEDLE__JSON:
    case NEEDLE__BINARY:
    case NEEDLE__FIXED:
        write_strings(out, column, first, count);
        return needle__field_is_text(field) ? check_text(column, first, count, err) : NEEDLE_OK;
    case NEEDLE__DURATION:
    case NEEDLE__INTERVAL:
        for (size_t i = 0; i < count; i++)
            NEEDLE__TRY(to_interval(column, first + i, (duck_interval *)out + i, err));
        return NEEDLE_OK;
    case NEEDLE__UUID:
        for (size_t i = 0; i < count; i++) {
            ((duck_int128 *)out)[i] = uuid_number(needle__column_value(column, first + i).next);
            ((duck_int128 *)out)[i].upper ^= 1ULL << 63; /* so that it sorts as a signed number */
        }
        return NEEDLE_OK;
    case NEEDLE__LIST:
    case NEEDLE__MAP:
        return write_list(vector, column, first, count, err);
    case NEEDLE__STRUCT:
        for (size_t i = 0; i < field->child_count; i++)
            NEEDLE__TRY(needle__duck_write(needle__duck.struct_vector_get_child(vector, i),
                                           &column->children[i], first, count, err));
        return NEEDLE_OK;
    default:
        break;
    }
    if ((field->type == NEEDLE__TIME || field->type == NEEDLE__TIMESTAMP) && field->scale == 3)
        return write_micros(out, column, first, count, err);
    if (field->type == NEEDLE__FLOAT && field->width == 2) {
        for (size_t i = 0; i < count; i++)
            ((float *)out)[i] = (float)needle__column_float(column, first + i);
    } else {
        memcpy(out, column->data.data + first * field->width, count * field->width);
    }
    return NEEDLE_OK;
}

needle_status needle__duck_value(const needle__column *column, duck_value **out, needle_error *err)
{
    const needle__field *field = column->field;
    duck_type_id type = needle__column_is_null(column, 0) ? DUCK_NULL : needle__duck_type_id(field);
    needle__bytes bytes =
        type == DUCK_NULL || type == DUCK_BOOLEAN ? (needle__bytes){0} : needle__column_value(column, 0);
    int64_t number = 0;
    switch (type) {
    case DUCK_NULL:
        *out = needle__duck.create_null_value();
        break;
    case DUCK_BOOLEAN:
        *out = needle__duck.create_bool(needle__bit(column->data.data, 0));
        break;
    case DUCK_INTEGER:
    case DUCK_BIGINT: /* as a literal would be, since many functions take no BIGINT */
        number = needle__column_int(column, 0);
        *out = number == (int32_t)number ? needle__duck.create_int32((int32_t)number)
                                         : needle__duck.create_int64(number);
        break;
    case DUCK_FLOAT:
        *out = needle__duck.create_float((float)needle__column_float(column, 0));
        break;
    case DUCK_DOUBLE:
        *out = needle__duck.create_double(needle__column_float(column, 0));
        break;
    case DUCK_DECIMAL:
        *out = needle__duck.create_decimal(
            (duck_decimal){(uint8_t)field->precision, (uint8_t)field->scale,
                           (duck_int128){needle__load64(bytes.next), needle__load64(bytes.next + 8)}});
        break;
    case DUCK_DATE:
        *out = needle__duck.create_date((int32_t)needle__column_int(column, 0));
        break;
    case DUCK_TIMESTAMP_TZ:
        number = needle__column_int(column, 0);
        if (field->scale == 3)
            NEEDLE__TRY(write_micros(&number, column, 0, 1, err));
        *out = needle__duck.create_timestamp_tz(number);
        break;
    case DUCK_INTERVAL: {
        duck_interval interval;
        NEEDLE__TRY(to_interval(column, 0, &interval, err));
        *out = needle__duck.create_interval(interval);
        break;
    }
    case DUCK_UUID:
        *out = needle__duck.create_uuid(uuid_number(bytes.next));
        break;
    case DUCK_BLOB:
        *out = needle__duck.create_blob(bytes.next, bytes.left);
        break;
    default:
        if (!needle__field_is_text(field))
            return needle__fail(err, NEEDLE_EINVAL, "a parameter has a type that cannot be bound");
        *out = needle__duck.create_varchar_length((const char *)bytes.next, bytes.left);
    }
    return *out ? NEEDLE_OK : needle__no_memory(err);
}
