/* Reads type hints from the footer entry ARROW:schema, which holds the writer's Arrow schema as an IPC
 * message in base64 (Message.fbs and Schema.fbs). The walk follows the Parquet schema, so its length does
 * not depend on what the flatbuffer claims. Whatever lies outside the buffer reads as absent. */
#include "base/digest.h"
#include "base/memory.h"
#include "column/arrow.h"
#include "parquet/format/format.h"
#include "parquet/metadata/type_hints.h"

enum { MESSAGE_HEADER_TYPE = 1, MESSAGE_HEADER = 2, HEADER_SCHEMA = 1, SCHEMA_FIELDS = 1 };
enum { FIELD_NAME = 0, FIELD_TAG = 2, FIELD_TYPE, FIELD_DICTIONARY, FIELD_CHILDREN, FIELD_METADATA };
enum { INT = 2, DATE = 8, TIME, TIMESTAMP, INTERVAL, FIXED_SIZE_LIST = 16, DURATION = 18 };
enum { SECOND, MILLISECOND, MICROSECOND, NANOSECOND };
enum { DAY_TIME = 1 };

/* Fields may share their metadata, so these bound the work and the memory that a small entry can cause. */
enum { MOST_PAIRS = 64, NOTE_BYTES_PER_BYTE = 16 };

typedef struct {
    needle__amender *amender;
    needle__bytes buffer;
    size_t note_bytes_left;
} reader;

/* Tables, vectors and strings are named by their position in the buffer; 0 is an absent one. */
static uint32_t load(const reader *r, size_t at, size_t size)
{
    uint32_t value = 0;
    if (at < r->buffer.left && size <= r->buffer.left - at)
        memcpy(&value, r->buffer.next + at, size);
    return value;
}

static size_t slot_of(const reader *r, size_t table, size_t field)
{
    size_t vtable = table - (size_t)(int32_t)load(r, table, 4), entry = 4 + 2 * field;
    if (table == 0 || entry + 2 > load(r, vtable, 2))
        return 0;
    size_t offset = load(r, vtable + entry, 2);
    return offset ? table + offset : 0;
}

static int32_t number(const reader *r, size_t table, size_t field, size_t size, int32_t otherwise)
{
    size_t slot = slot_of(r, table, field);
    return slot ? (int32_t)load(r, slot, size) : otherwise;
}

static size_t follow(const reader *r, size_t slot)
{
    return slot ? slot + load(r, slot, 4) : 0;
}

static size_t member(const reader *r, size_t table, size_t field)
{
    return follow(r, slot_of(r, table, field));
}

static size_t length_of(const reader *r, size_t vector)
{
    return vector ? load(r, vector, 4) : 0;
}

static size_t item(const reader *r, size_t vector, size_t i)
{
    return follow(r, vector + 4 + 4 * i);
}

static needle__bytes string(const reader *r, size_t table, size_t field)
{
    size_t at = member(r, table, field), size = length_of(r, at);
    if (size == 0 || size > r->buffer.left - at - 4)
        return (needle__bytes){0};
    return (needle__bytes){r->buffer.next + at + 4, size};
}

static bool equals(needle__bytes text, const char *word)
{
    return text.left == strlen(word) && (text.left == 0 || memcmp(text.next, word, text.left) == 0);
}

static needle__bytes metadata_value(const reader *r, size_t field, const char *key)
{
    size_t pairs = member(r, field, FIELD_METADATA);
    for (size_t i = 0; i < NEEDLE__MIN(length_of(r, pairs), (size_t)MOST_PAIRS); i++) {
        if (equals(string(r, item(r, pairs, i), 0), key))
            return string(r, item(r, pairs, i), 1);
    }
    return (needle__bytes){0};
}

static bool add_note(reader *r, const needle__node *node, needle__note note, needle__bytes text)
{
    if (text.left > r->note_bytes_left)
        return false;
    r->note_bytes_left -= text.left;
    needle__bytes copy = {needle__arena_copy(r->amender->arena, text.next, text.left), text.left};
    r->amender->out_of_memory |= !copy.next;
    needle__amend_annotation(r->amender, node)->notes[note] = copy;
    return true;
}

static void read_extension(reader *r, size_t theirs, const needle__field *field, const needle__node *node)
{
    needle__bytes name = metadata_value(r, theirs, NEEDLE__ARROW_EXTENSION);
    if (name.left == 0 || member(r, theirs, FIELD_DICTIONARY))
        return;
    if (equals(name, "arrow.uuid")) {
        if (field->type == NEEDLE__FIXED && field->width == 16)
            needle__amend(r->amender, node)->logical = NEEDLE__LOGICAL_UUID;
    } else if (equals(name, "arrow.json")) {
        if (field->type == NEEDLE__UTF8)
            needle__amend(r->amender, node)->logical = NEEDLE__LOGICAL_JSON;
    } else if (needle__arrow_is_variant(name)) {
        if (field->type == NEEDLE__STRUCT)
            needle__amend_storage(r->amender, node, NEEDLE__STORAGE_VARIANT);
    } else if (add_note(r, node, NEEDLE__NOTE_EXTENSION_DATA,
                        metadata_value(r, theirs, NEEDLE__ARROW_EXTENSION_DATA))) {
        add_note(r, node, NEEDLE__NOTE_EXTENSION, name);
    }
}

/* Some writers store what Parquet has no unit for as a bare integer. */
static void count_in(reader *r, const needle__node *node, needle__logical logical, needle__storage storage)
{
    needle__element *e = needle__amend(r->amender, node);
    e->logical = logical;
    e->storage = storage;
    e->flag = false;
}

static void read_timestamp(reader *r, size_t type, const needle__field *field, const needle__node *node)
{
    const needle__element *e = node->element;
    int32_t unit = number(r, type, 0, 2, SECOND);
    needle__bytes zone = string(r, type, 1);
    bool is_int96 = e->physical == NEEDLE__PHYSICAL_INT96;
    bool is_stated = e->logical == NEEDLE__LOGICAL_TIMESTAMP;
    if (needle__node_is_bare(node, NEEDLE__PHYSICAL_INT64) && unit <= NANOSECOND) {
        count_in(r, node, NEEDLE__LOGICAL_TIMESTAMP,
                 unit == SECOND ? NEEDLE__STORAGE_SECONDS : NEEDLE__STORAGE_USUAL);
        needle__amend(r->amender, node)->scale = 3 * unit;
    } else if (field->type != NEEDLE__TIMESTAMP) {
        return;
    } else if (!is_stated) {
        count_in(r, node, NEEDLE__LOGICAL_TIMESTAMP, NEEDLE__STORAGE_USUAL);
        needle__amend(r->amender, node)->scale = is_int96 && unit == NANOSECOND ? 9 : field->scale;
    }
    if (!is_stated)
        needle__amend(r->amender, node)->flag = zone.left > 0;
    if (e->flag && zone.left > 0 && !equals(zone, "UTC"))
        add_note(r, node, NEEDLE__NOTE_ZONE, zone);
}

static void read_type(reader *r, size_t theirs, const needle__field *field, const needle__node *node)
{
    size_t type = member(r, theirs, FIELD_TYPE);
    int32_t unit = number(r, type, 0, 2, MILLISECOND);
    switch (number(r, theirs, FIELD_TAG, 1, 0)) {
    case INT:
        if (number(r, type, 0, 4, 0) == 128 && field->type == NEEDLE__FIXED && field->width == 16)
            needle__amend_storage(r->amender, node,
                                  number(r, type, 1, 1, 0) ? NEEDLE__STORAGE_INT128
                                                           : NEEDLE__STORAGE_UINT128);
        break;
    case DATE:
        if (unit == MILLISECOND && needle__node_is_bare(node, NEEDLE__PHYSICAL_INT64))
            count_in(r, node, NEEDLE__LOGICAL_DATE, NEEDLE__STORAGE_DATE64);
        break;
    case TIME:
        if (unit == SECOND && needle__node_is_bare(node, NEEDLE__PHYSICAL_INT32))
            count_in(r, node, NEEDLE__LOGICAL_TIME, NEEDLE__STORAGE_SECONDS);
        break;
    case TIMESTAMP:
        read_timestamp(r, type, field, node);
        break;
    case INTERVAL:
        if (number(r, type, 0, 2, 0) == DAY_TIME && node->element->storage == NEEDLE__STORAGE_INTERVAL)
            needle__amend_storage(r->amender, node, NEEDLE__STORAGE_SIGNED_INTERVAL);
        break;
    case FIXED_SIZE_LIST:
        if (field->type == NEEDLE__LIST)
            needle__amend_annotation(r->amender, node)->list_size = NEEDLE__MAX(number(r, type, 0, 4, 0), 0);
        break;
    case DURATION:
        if (unit <= NANOSECOND && needle__node_is_bare(node, NEEDLE__PHYSICAL_INT64))
            needle__amend_duration(r->amender, node, 3 * unit);
        break;
    default:
        break;
    }
}

/* The children of lists, maps and map entries pair by position alone. */
static void read_children(reader *r, size_t fields, const needle__field *parent, const needle__node *node,
                          bool named)
{
    if (length_of(r, fields) != parent->child_count)
        return;
    for (size_t i = 0; i < parent->child_count; i++) {
        const needle__field *field = &parent->children[i];
        const needle__node *child = &node->children[i];
        size_t theirs = item(r, fields, i);
        if (named &&
            !equals(string(r, theirs, FIELD_NAME), child->element ? child->element->name : field->name))
            continue;
        if (child->element) {
            read_type(r, theirs, field, child);
            read_extension(r, theirs, field, child);
        }
        if (!needle__node_is_variant(child))
            read_children(r, member(r, theirs, FIELD_CHILDREN), field, child,
                          field->type == NEEDLE__STRUCT && parent->type != NEEDLE__MAP);
    }
}

static void read_message(needle__amender *a, needle__bytes message)
{
    uint32_t size;
    if (!needle__bytes_copy(&message, &size, sizeof size))
        return;
    if (size == UINT32_MAX && !needle__bytes_copy(&message, &size, sizeof size)) /* a continuation marker */
        return;
    reader r = {a, message, message.left * NOTE_BYTES_PER_BYTE};
    size_t root = load(&r, 0, 4);
    if (number(&r, root, MESSAGE_HEADER_TYPE, 1, 0) == HEADER_SCHEMA)
        read_children(&r, member(&r, member(&r, root, MESSAGE_HEADER), SCHEMA_FIELDS),
                      &a->footer->schema->root, &a->footer->schema->node, true);
}

void needle__arrow_hints_read(needle__amender *a)
{
    const needle__bytes *text = needle__footer_find(a->footer, NEEDLE__ARROW_ENTRY);
    if (!text)
        text = needle__footer_find(a->footer, NEEDLE__PRIVATE_ARROW_ENTRY);
    needle__buf message = {0};
    if (text && text->left > 0 &&
        needle__buf_unbase64(&message, (const char *)text->next, text->left, NEEDLE__BASE64_STANDARD))
        read_message(a, needle__buf_bytes(&message));
    a->out_of_memory |= message.failed;
    needle__buf_release(&message);
}
