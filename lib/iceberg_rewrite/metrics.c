#include "iceberg_rewrite/metrics.h"

#include <assert.h>
#include <math.h>
#include <strings.h>

#include "base/memory.h"
#include "base/utf8.h"
#include "iceberg_rewrite/write_schema.h"
#include "parquet/write/bounds.h"

#define PROPERTY "write.metadata.metrics."

enum { DEFAULT_LENGTH = 16, DEFAULT_COLUMNS = 100, DECIMAL_BYTES = 16 };

/* Engines plan a split for each offset, so one for each small row group would make far too many. */
enum { SPLIT_BYTES = 32 << 20 };

typedef struct {
    bool counts;
    size_t length; /* of a bound, in characters or bytes; 0: no bounds */
} mode;

typedef struct {
    const needle__field *field;
    mode mode;
    bool repeated; /* it lies in a list or a map */
    needle__ice_column_stats stats;
    bool bounded;
    needle__buf lower, upper; /* as a column holds them */
} leaf;

typedef struct {
    const needle__ice_version *version;
    needle__ice_metrics *metrics;
    needle__buf property; /* of the field being visited */
    mode usual;
    size_t usual_left; /* leaves that may still get the usual mode */
} walk;

static leaf *leaves_of(const needle__ice_metrics *m, size_t *count)
{
    *count = m->leaves.size / sizeof(leaf);
    return (leaf *)(void *)m->leaves.data;
}

/* As in Iceberg's Java library, a mode that is not valid counts as not given. */
static bool parse_mode(const char *text, mode *out)
{
    static const char truncate[] = "truncate(";
    char *end = NULL;
    long length = 0;
    if (!text)
        return false;
    if (strncasecmp(text, truncate, strlen(truncate)) == 0)
        length = strtol(text + strlen(truncate), &end, 10);
    if (length > 0 && strcmp(end, ")") == 0)
        *out = (mode){true, (size_t)length};
    else if (strcasecmp(text, "full") == 0)
        *out = (mode){true, SIZE_MAX};
    else if (strcasecmp(text, "counts") == 0)
        *out = (mode){true, 0};
    else if (strcasecmp(text, "none") == 0)
        *out = (mode){false, 0};
    else
        return false;
    return true;
}

static void add_leaf(walk *w, const needle__field *field, bool repeated)
{
    leaf made = {.field = field, .repeated = repeated, .stats = needle__ice_column_unknown(field->id)};
    if (w->usual_left > 0) {
        made.mode = w->usual;
        w->usual_left--;
    }
    if (field->id == NEEDLE__ICE_ROW_ID || field->id == NEEDLE__ICE_LAST_UPDATED)
        made.mode = (mode){true, SIZE_MAX};
    parse_mode(needle__ice_property(w->version, needle__buf_string(&w->property)), &made.mode);
    made.stats.size = 0;
    if (!repeated)
        made.stats.values = made.stats.nulls = 0;
    if (!repeated && field->type == NEEDLE__FLOAT)
        made.stats.nans = 0;
    needle__buf_append(&w->metrics->leaves, &made, sizeof made);
}

static void add_leaves(walk *w, const needle__field *parent, bool repeated)
{
    size_t size = w->property.size;
    for (size_t i = 0; i < parent->child_count; i++) {
        const needle__field *field = &parent->children[i];
        if (parent->type != NEEDLE__MAP)
            needle__buf_printf(&w->property, ".%s", field->name);
        if (needle__field_is_nested(field))
            add_leaves(w, field, repeated || field->type != NEEDLE__STRUCT);
        else
            add_leaf(w, field, repeated);
        w->property.size = size;
    }
}

needle_status needle__ice_metrics_init(needle__ice_metrics *m, const needle__ice_version *version,
                                       const needle__field *schema, needle_error *err)
{
    walk w = {.version = version, .metrics = m, .usual = {true, DEFAULT_LENGTH}, .usual_left = SIZE_MAX};
    int64_t columns;
    if (!needle__ice_number(needle__ice_property(version, PROPERTY "max-inferred-column-defaults"),
                            &columns) ||
        columns < 0)
        columns = DEFAULT_COLUMNS;
    if (!parse_mode(needle__ice_property(version, PROPERTY "default"), &w.usual))
        w.usual_left = (size_t)columns;
    needle__buf_text(&w.property, PROPERTY "column");
    add_leaves(&w, schema, false);
    m->leaves.failed |= w.property.failed;
    needle__buf_release(&w.property);
    return needle__buf_status(&m->leaves, err);
}

/* A number that orders the values of a type of 4 or 8 bytes. -0.0 comes before 0.0, as Iceberg has it. */
static inline int64_t rank(const needle__field *field, const uint8_t *value)
{
    int64_t bits = field->width == 4 ? (int32_t)needle__load32(value) : (int64_t)needle__load64(value);
    return field->type == NEEDLE__FLOAT && bits < 0 ? bits ^ INT64_MAX : bits;
}

static inline bool precedes(const needle__field *field, needle__bytes a, needle__bytes b)
{
    if (field->type >= NEEDLE__UTF8 || field->type == NEEDLE__BOOL)
        return needle__bytes_compare(a, b) < 0;
    if (field->type != NEEDLE__DECIMAL)
        return rank(field, a.next) < rank(field, b.next);
    __int128 left, right;
    memcpy(&left, a.next, sizeof left);
    memcpy(&right, b.next, sizeof right);
    return left < right;
}

static inline needle__bytes value_at(const needle__column *column, size_t row)
{
    static const uint8_t truths[] = {0, 1};
    if (column->field->type == NEEDLE__BOOL)
        return (needle__bytes){&truths[needle__bit(column->data.data, row)], 1};
    return needle__column_value(column, row);
}

static needle_status widen(leaf *l, needle__bytes lower, needle__bytes upper, needle_error *err)
{
    if (!l->bounded || precedes(l->field, lower, needle__buf_bytes(&l->lower))) {
        l->lower.size = 0;
        needle__buf_append(&l->lower, lower.next, lower.left);
    }
    if (!l->bounded || precedes(l->field, needle__buf_bytes(&l->upper), upper)) {
        l->upper.size = 0;
        needle__buf_append(&l->upper, upper.next, upper.left);
    }
    l->bounded = true;
    NEEDLE__TRY(needle__buf_status(&l->lower, err));
    return needle__buf_status(&l->upper, err);
}

static needle_status add_values(leaf *l, const needle__column *column, needle_error *err)
{
    const needle__field *field = l->field;
    needle__bytes lower = {0}, upper = {0};
    l->stats.values += (int64_t)column->length;
    l->stats.nulls += (int64_t)column->null_count;
    for (size_t row = 0; row < column->length; row++) {
        if (needle__column_is_null(column, row))
            continue;
        needle__bytes value = value_at(column, row);
        if (field->type == NEEDLE__FLOAT && isnan(needle__column_float(column, row)))
            l->stats.nans++;
        else if (!lower.next)
            lower = upper = value;
        else if (precedes(field, upper, value))
            upper = value;
        else if (precedes(field, value, lower))
            lower = value;
    }
    return lower.next && l->mode.length > 0 ? widen(l, lower, upper, err) : NEEDLE_OK;
}

static needle_status add_columns(leaf **next, const needle__column *parent, needle_error *err)
{
    for (size_t i = 0; i < parent->field->child_count; i++) {
        const needle__column *column = &parent->children[i];
        if (needle__field_is_nested(column->field)) {
            NEEDLE__TRY(add_columns(next, column, err));
            continue;
        }
        leaf *l = (*next)++;
        if (l->mode.counts && !l->repeated)
            NEEDLE__TRY(add_values(l, column, err));
    }
    return NEEDLE_OK;
}

needle_status needle__ice_metrics_add(needle__ice_metrics *m, const needle__column *batch, needle_error *err)
{
    size_t count;
    leaf *next = leaves_of(m, &count);
    return add_columns(&next, batch, err);
}

int needle__ice_metrics_page(void *context, const needle_page *page)
{
    needle__ice_metrics *m = context;
    size_t count;
    leaf *leaves = leaves_of(m, &count);
    if (!m->column || page->row_group != m->group) {
        size_t size = m->splits.size;
        if (size == 0 ||
            page->offset - needle__load64(m->splits.data + size - sizeof(int64_t)) >= SPLIT_BYTES)
            needle__buf_append(&m->splits, &page->offset, sizeof page->offset);
        m->leaf = 0;
    } else if (page->column != m->column) {
        m->leaf++;
    }
    assert(m->leaf < count);
    m->column = page->column;
    m->group = page->row_group;
    leaves[m->leaf].stats.size += (int64_t)page->size;
    return 0;
}

static bool continues_character(uint8_t byte)
{
    return (byte & 0xc0) == 0x80;
}

/* Returns whether anything was cut off. */
static bool truncate_bound(needle__buf *bound, size_t length, bool text)
{
    for (size_t at = 0; at < bound->size; at++) {
        if (!(text && continues_character(bound->data[at])) && length-- == 0) {
            bound->size = at;
            return true;
        }
    }
    return false;
}

/* The fewest bytes of the two's complement, with the highest first. */
static void spell_decimal(needle__buf *bound)
{
    uint8_t little[DECIMAL_BYTES];
    memcpy(little, bound->data, sizeof little);
    bound->size = sizeof little;
    while (bound->size > 1 && little[bound->size - 1] == (little[bound->size - 2] & 0x80 ? 0xff : 0))
        bound->size--;
    for (size_t i = 0; i < bound->size; i++)
        bound->data[i] = little[bound->size - 1 - i];
}

static bool keep(needle__arena *arena, const needle__buf *bound, needle__bytes *out)
{
    *out = (needle__bytes){needle__arena_copy(arena, bound->data, bound->size), bound->size};
    return out->next;
}

/* The specification's "Binary single-value serialization". Returns false when out of memory. */
static bool set_bounds(needle__arena *arena, leaf *l)
{
    bool text = l->field->type == NEEDLE__UTF8, has_upper = true;
    if (text && !(needle__utf8_valid((const char *)l->lower.data, l->lower.size) &&
                  needle__utf8_valid((const char *)l->upper.data, l->upper.size)))
        return true;
    if (l->field->type == NEEDLE__DECIMAL) {
        spell_decimal(&l->lower);
        spell_decimal(&l->upper);
    } else if (needle__field_is_bytes(l->field)) {
        truncate_bound(&l->lower, l->mode.length, text);
        if (truncate_bound(&l->upper, l->mode.length, text))
            has_upper = needle__out_raise_prefix(l->upper.data, &l->upper.size, text);
    }
    return keep(arena, &l->lower, &l->stats.lower) && (!has_upper || keep(arena, &l->upper, &l->stats.upper));
}

needle_status needle__ice_metrics_finish(needle__ice_metrics *m, needle__arena *arena, needle__ice_file *file,
                                         needle_error *err)
{
    NEEDLE__TRY(needle__buf_status(&m->splits, err));
    size_t count;
    leaf *leaves = leaves_of(m, &count);
    needle__ice_column_stats *columns = needle__arena_alloc(arena, count, sizeof *columns);
    file->columns = columns;
    file->split_offsets = needle__arena_copy(arena, m->splits.data, m->splits.size);
    file->split_count = m->splits.size / sizeof *file->split_offsets;
    if (!columns || !file->split_offsets)
        return needle__no_memory(err);
    for (leaf *l = leaves; l < leaves + count; l++) {
        if (l->bounded && !set_bounds(arena, l))
            return needle__no_memory(err);
        if (l->mode.counts)
            columns[file->column_count++] = l->stats;
    }
    return NEEDLE_OK;
}

void needle__ice_metrics_release(needle__ice_metrics *m)
{
    size_t count;
    leaf *leaves = leaves_of(m, &count);
    for (size_t i = 0; i < count; i++) {
        needle__buf_release(&leaves[i].lower);
        needle__buf_release(&leaves[i].upper);
    }
    needle__buf_release(&m->leaves);
    needle__buf_release(&m->splits);
    *m = (needle__ice_metrics){0};
}
