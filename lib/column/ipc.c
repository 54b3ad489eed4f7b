/* Arrow's Message.fbs and Schema.fbs, written without a FlatBuffers library. References in a flatbuffer point
 * forwards, so each table is written first and its references are filled in as their targets follow. A table
 * gives every field 8 bytes: in little-endian order that holds a scalar of any size, aligned. */
#include "column/ipc.h"

#include "base/memory.h"
#include "column/arrow.h"
#include "column/field.h"

enum { METADATA_V5 = 4, HEADER_SCHEMA = 1, HEADER_BATCH = 3, PREFIX_BYTES = 8, SLOT_BYTES = 8 };
enum { DAY_TIME = 1, MONTH_DAY_NANO = 2 };
enum { MESSAGE_HEADER = 2, SCHEMA_FIELDS = 1, BATCH_NODES = 1, BATCH_BUFFERS = 2, TIMESTAMP_ZONE = 1 };
enum {
    FIELD_NAME,
    FIELD_NULLABLE,
    FIELD_TYPE_TAG,
    FIELD_TYPE,
    FIELD_DICTIONARY,
    FIELD_CHILDREN,
    FIELD_METADATA
};

#define ABSENT INT64_MIN
#define LATER 0 /* a reference */

/* One message being appended to `out`. Positions count from the start of `out`. */
typedef struct {
    needle__buf *out;
    size_t start;
} message;

/* Pads until `ahead` more bytes would end on a multiple of 8. */
static size_t align(message m, size_t ahead)
{
    needle__buf_zeros(m.out, (m.start - m.out->size - ahead) % 8);
    return m.out->size;
}

static void put32(message m, size_t value)
{
    needle__buf_append(m.out, &(uint32_t){(uint32_t)value}, sizeof(uint32_t));
}

static void patch32(message m, size_t at, size_t value)
{
    if (!m.out->failed)
        memcpy(m.out->data + at, &(uint32_t){(uint32_t)value}, sizeof(uint32_t));
}

static size_t slot(size_t table, size_t field)
{
    return table + (field + 1) * SLOT_BYTES;
}

/* Each of these writes the target of the reference at `from`. */
static size_t put_table(message m, size_t from, const int64_t *fields, size_t count)
{
    size_t vtable = align(m, 0);
    needle__buf_append(m.out, (uint16_t[]){(uint16_t)(4 + 2 * count), (uint16_t)slot(0, count)}, 4);
    for (size_t i = 0; i < count; i++)
        needle__buf_append(m.out, &(uint16_t){fields[i] == ABSENT ? 0 : (uint16_t)slot(0, i)}, 2);
    size_t table = align(m, 0);
    patch32(m, from, table - from);
    needle__buf_append(m.out, &(uint64_t){table - vtable}, SLOT_BYTES);
    needle__buf_append(m.out, fields, count * SLOT_BYTES);
    return table;
}

#define TABLE(m, from, ...) \
    put_table(m, from, (int64_t[]){__VA_ARGS__}, NEEDLE__COUNT(((int64_t[]){__VA_ARGS__})))

/* Returns the position of the first item. The caller appends the items. */
static size_t start_vector(message m, size_t from, size_t count)
{
    patch32(m, from, align(m, sizeof(uint32_t)) - from);
    put32(m, count);
    return m.out->size;
}

static size_t put_references(message m, size_t from, size_t count)
{
    size_t first = start_vector(m, from, count);
    needle__buf_zeros(m.out, count * sizeof(uint32_t));
    return first;
}

static void put_string(message m, size_t from, needle_text text)
{
    start_vector(m, from, text.size);
    needle__buf_append(m.out, text.data, text.size);
    needle__buf_byte(m.out, 0);
}

static message start_message(needle__buf *out, int64_t kind, size_t body_size, size_t *header)
{
    message m = {out, out->size};
    put32(m, UINT32_MAX);
    put32(m, 0); /* the size of the flatbuffer */
    put32(m, LATER);
    size_t table = TABLE(m, m.start + PREFIX_BYTES, METADATA_V5, kind, LATER, (int64_t)body_size);
    *header = slot(table, MESSAGE_HEADER);
    return m;
}

static void end_metadata(message m)
{
    patch32(m, m.start + sizeof(uint32_t), align(m, 0) - m.start - PREFIX_BYTES);
}

static bool is_int128(const needle__annotation *annotation)
{
    return annotation->storage == NEEDLE__STORAGE_INT128 || annotation->storage == NEEDLE__STORAGE_UINT128;
}

static needle_text note_of(const needle__annotation *annotation, needle__note note)
{
    return (needle_text){(const char *)annotation->notes[note].next, annotation->notes[note].left};
}

static void put_type(message m, size_t from, const needle__field *field, const needle__annotation *annotation)
{
    needle_text zone = note_of(annotation, NEEDLE__NOTE_ZONE);
    int64_t bits = (int64_t)field->width * 8, unit = field->scale / 3;
    switch (field->type) {
    case NEEDLE__INT:
    case NEEDLE__UINT:
        TABLE(m, from, bits, field->type == NEEDLE__INT);
        break;
    case NEEDLE__FLOAT:
        TABLE(m, from, field->width / 4); /* half, single, double */
        break;
    case NEEDLE__DECIMAL:
        if (is_int128(annotation))
            TABLE(m, from, 128, annotation->storage == NEEDLE__STORAGE_INT128);
        else
            TABLE(m, from, field->precision, field->scale, bits);
        break;
    case NEEDLE__DATE:
        TABLE(m, from, 0); /* days */
        break;
    case NEEDLE__TIME:
        TABLE(m, from, unit, bits);
        break;
    case NEEDLE__TIMESTAMP:
        from = slot(TABLE(m, from, unit, field->utc ? LATER : ABSENT), TIMESTAMP_ZONE);
        if (field->utc)
            put_string(m, from, zone.size > 0 ? zone : (needle_text){"UTC", 3});
        break;
    case NEEDLE__DURATION:
        TABLE(m, from, unit);
        break;
    case NEEDLE__INTERVAL:
        TABLE(m, from, annotation->storage == NEEDLE__STORAGE_SIGNED_INTERVAL ? DAY_TIME : MONTH_DAY_NANO);
        break;
    case NEEDLE__FIXED:
    case NEEDLE__UUID:
        TABLE(m, from, field->width);
        break;
    default:
        TABLE(m, from, annotation->list_size > 0 ? annotation->list_size : ABSENT);
    }
}

static void put_pair(message m, size_t from, needle_text key, needle_text value)
{
    size_t pair = TABLE(m, from, LATER, LATER);
    put_string(m, slot(pair, 0), key);
    put_string(m, slot(pair, 1), value);
}

/* `metadata` is in the C Data form, or NULL. */
static void put_metadata(message m, size_t from, const char *metadata, const needle__annotation *annotation)
{
    static const needle_text name = {NEEDLE__ARROW_EXTENSION, sizeof NEEDLE__ARROW_EXTENSION - 1};
    static const needle_text data = {NEEDLE__ARROW_EXTENSION_DATA, sizeof NEEDLE__ARROW_EXTENSION_DATA - 1};
    needle_text extension = note_of(annotation, NEEDLE__NOTE_EXTENSION);
    size_t count = metadata ? needle__load32(metadata) : 0;
    size_t next = put_references(m, from, count + (extension.size > 0 ? 2 : 0));
    const char *cursor = metadata ? metadata + sizeof(int32_t) : NULL;
    for (size_t i = 0; i < count; i++, next += sizeof(uint32_t)) {
        needle_text key = needle__arrow_metadata_next(&cursor);
        put_pair(m, next, key, needle__arrow_metadata_next(&cursor));
    }
    if (extension.size > 0) {
        put_pair(m, next, name, extension);
        put_pair(m, next + sizeof(uint32_t), data, note_of(annotation, NEEDLE__NOTE_EXTENSION_DATA));
    }
}

static uint8_t tag_of(const needle__field *field, const needle__annotation *annotation)
{
    enum { FIXED_SIZE_LIST = 16 };
    static const uint8_t tags[] = {
        [NEEDLE__NULL] = 1,       [NEEDLE__BOOL] = 6,      [NEEDLE__INT] = 2,      [NEEDLE__UINT] = 2,
        [NEEDLE__FLOAT] = 3,      [NEEDLE__DECIMAL] = 7,   [NEEDLE__DATE] = 8,     [NEEDLE__TIME] = 9,
        [NEEDLE__TIMESTAMP] = 10, [NEEDLE__UTF8] = 5,      [NEEDLE__JSON] = 5,     [NEEDLE__BINARY] = 4,
        [NEEDLE__FIXED] = 15,     [NEEDLE__UUID] = 15,     [NEEDLE__LIST] = 12,    [NEEDLE__MAP] = 17,
        [NEEDLE__STRUCT] = 13,    [NEEDLE__DURATION] = 18, [NEEDLE__INTERVAL] = 11};
    if (is_int128(annotation))
        return tags[NEEDLE__INT];
    return annotation->list_size > 0 ? FIXED_SIZE_LIST : tags[field->type];
}

/* Names, nullability and metadata come from the C Data form, so that the two forms agree. */
static void put_children(message m, size_t from, const needle__field *parent,
                         const struct ArrowSchema *schema, bool annotated)
{
    static const needle__annotation none;
    size_t first = put_references(m, from, parent->child_count);
    for (size_t i = 0; i < parent->child_count; i++) {
        const needle__field *field = &parent->children[i];
        const needle__annotation *annotation = annotated ? needle__field_annotation(field) : &none;
        const struct ArrowSchema *child = schema->children[i];
        bool has_metadata = child->metadata || annotation->notes[NEEDLE__NOTE_EXTENSION].left > 0;
        size_t table =
            TABLE(m, first + i * sizeof(uint32_t), LATER, (child->flags & ARROW_FLAG_NULLABLE) != 0,
                  tag_of(field, annotation), LATER, ABSENT, LATER, has_metadata ? LATER : ABSENT);
        put_string(m, slot(table, FIELD_NAME), (needle_text){child->name, strlen(child->name)});
        put_type(m, slot(table, FIELD_TYPE), field, annotation);
        put_children(m, slot(table, FIELD_CHILDREN), field, child, annotated);
        if (has_metadata)
            put_metadata(m, slot(table, FIELD_METADATA), child->metadata, annotation);
    }
}

static needle_status put_schema(const needle__field *schema, bool annotated, needle__buf *out,
                                needle_error *err)
{
    struct ArrowSchema exported;
    size_t header;
    NEEDLE__TRY(needle__arrow_export_schema(schema, &exported, err));
    message m = start_message(out, HEADER_SCHEMA, 0, &header);
    put_children(m, slot(TABLE(m, header, ABSENT, LATER), SCHEMA_FIELDS), schema, &exported, annotated);
    end_metadata(m);
    exported.release(&exported);
    return needle__buf_status(out, err);
}

needle_status needle__ipc_schema(const needle__field *schema, needle__buf *out, needle_error *err)
{
    return put_schema(schema, false, out, err);
}

needle_status needle__ipc_annotated_schema(const needle__field *schema, needle__buf *out, needle_error *err)
{
    return put_schema(schema, true, out, err);
}

/* A batch lists its columns depth first, three times over, after a walk that only counts. */
typedef struct {
    enum { COUNT, NODES, BUFFERS, BODY } pass;
    message m;
    size_t nodes;
    size_t buffers;
    size_t body_size;
} walk;

static void visit_buffer(walk *w, const void *data, size_t size)
{
    if (w->pass == BUFFERS)
        needle__buf_append(w->m.out, (uint64_t[]){w->body_size, size}, 2 * sizeof(uint64_t));
    if (w->pass == BODY && needle__buf_append(w->m.out, data, size))
        align(w->m, 0);
    w->buffers++;
    w->body_size += (size + 7) / 8 * 8;
}

static void visit_children(walk *w, const needle__column *parent)
{
    static const int32_t no_offsets[1];
    for (size_t i = 0; i < parent->field->child_count; i++) {
        const needle__column *column = &parent->children[i];
        w->nodes++;
        if (w->pass == NODES)
            needle__buf_append(w->m.out, (uint64_t[]){column->length, column->null_count},
                               2 * sizeof(uint64_t));
        if (column->field->type == NEEDLE__NULL)
            continue;
        visit_buffer(w, column->validity.data, column->null_count ? column->validity.size : 0);
        if (needle__column_has_offsets(column))
            visit_buffer(w, column->length ? needle__column_offsets(column) : no_offsets,
                         (column->length + 1) * sizeof(int32_t));
        if (!needle__field_is_nested(column->field))
            visit_buffer(w, column->data.data, column->data.size);
        visit_children(w, column);
    }
}

needle_status needle__ipc_batch(const needle__column *batch, needle__buf *out, needle_error *err)
{
    NEEDLE__TRY(needle__arrow_check(batch, err));
    walk counted = {.pass = COUNT};
    size_t header;
    visit_children(&counted, batch);
    message m = start_message(out, HEADER_BATCH, counted.body_size, &header);
    size_t table = TABLE(m, header, (int64_t)batch->length, LATER, LATER);
    start_vector(m, slot(table, BATCH_NODES), counted.nodes);
    visit_children(&(walk){.pass = NODES, .m = m}, batch);
    start_vector(m, slot(table, BATCH_BUFFERS), counted.buffers);
    visit_children(&(walk){.pass = BUFFERS, .m = m}, batch);
    end_metadata(m);
    needle__buf_reserve(out, counted.body_size);
    visit_children(&(walk){.pass = BODY, .m = m}, batch);
    return needle__buf_status(out, err);
}

void needle__ipc_end(needle__buf *out)
{
    needle__buf_append(out, (uint32_t[]){UINT32_MAX, 0}, PREFIX_BYTES);
}
