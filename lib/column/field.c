/* Finds, compares, copies and describes fields, and makes the names of their children distinct. */
#include "column/field.h"

#include <stdio.h>

#include "base/hash.h"
#include "base/json.h"
#include "base/memory.h"

ptrdiff_t needle__field_find(const needle__field *parent, const char *name)
{
    return needle__field_pair(parent, &(needle__field){.name = name}, NEEDLE__BY_NAME);
}

bool needle__field_pairs(const needle__field *a, const needle__field *b, needle__match match)
{
    if (match == NEEDLE__BY_ID)
        return a->has_id && b->has_id && a->id == b->id;
    return a->name[0] == b->name[0] && strcmp(a->name, b->name) == 0;
}

ptrdiff_t needle__field_pair(const needle__field *parent, const needle__field *wanted, needle__match match)
{
    for (size_t i = 0; i < parent->child_count; i++) {
        if (needle__field_pairs(&parent->children[i], wanted, match))
            return (ptrdiff_t)i;
    }
    return -1;
}

/* The children of lists, maps and map entries pair by position: writers name them as they please. */
static bool same(const needle__field *from, const needle__field *to, needle__match match, bool entries)
{
    if (from->type != to->type || from->width != to->width || from->child_count != to->child_count)
        return false;
    if (from->type == NEEDLE__DECIMAL)
        return from->precision == to->precision && from->scale == to->scale;
    if (from->type == NEEDLE__TIME || from->type == NEEDLE__DURATION)
        return from->scale == to->scale;
    if (from->type == NEEDLE__TIMESTAMP)
        return from->scale == to->scale && from->utc == to->utc;
    for (size_t i = 0; i < from->child_count; i++) {
        if (from->type == NEEDLE__STRUCT && !entries &&
            !needle__field_pairs(&from->children[i], &to->children[i], match))
            return false;
        if (!same(&from->children[i], &to->children[i], match, from->type == NEEDLE__MAP))
            return false;
    }
    return true;
}

bool needle__field_same(const needle__field *from, const needle__field *to, needle__match match)
{
    return from == to || same(from, to, match, false);
}

const needle__annotation *needle__field_annotation(const needle__field *field)
{
    static const needle__annotation none;
    return field->annotation ? field->annotation : &none;
}

bool needle__field_same_annotations(const needle__field *a, const needle__field *b)
{
    bool same = a->child_count == b->child_count &&
                needle__annotation_equal(needle__field_annotation(a), needle__field_annotation(b));
    for (size_t i = 0; same && i < a->child_count; i++)
        same = needle__field_same_annotations(&a->children[i], &b->children[i]);
    return same;
}

/* An open-addressed set of names, at most half full. */
typedef struct {
    const char *name;
    size_t uses;
} name_slot;

static name_slot *slot_of(name_slot *slots, size_t mask, const char *name)
{
    size_t i = needle__hash(name, strlen(name), 0) & mask;
    while (slots[i].name && strcmp(slots[i].name, name) != 0)
        i = (i + 1) & mask;
    return &slots[i];
}

static bool rename_child(needle__arena *arena, name_slot *slots, size_t mask, needle__field *child)
{
    name_slot *own = slot_of(slots, mask, child->name), *fresh;
    if (own->uses++ == 0)
        return true;
    size_t room = strlen(child->name) + sizeof "_18446744073709551615";
    char *name = needle__arena_alloc(arena, room, 1);
    if (!name)
        return false;
    for (;; own->uses++) {
        snprintf(name, room, "%s_%zu", child->name, own->uses - 1);
        fresh = slot_of(slots, mask, name);
        if (!fresh->name)
            break;
    }
    fresh->name = child->name = name;
    return true;
}

bool needle__field_name_apart(needle__arena *arena, needle__field *field)
{
    bool ok = true;
    if (field->type == NEEDLE__STRUCT && field->child_count > 1) {
        size_t size = 4;
        while (size < field->child_count * 2)
            size *= 2;
        name_slot *slots = needle__calloc(size, sizeof *slots);
        if (!slots)
            return false;
        for (size_t i = 0; i < field->child_count; i++)
            slot_of(slots, size - 1, field->children[i].name)->name = field->children[i].name;
        for (size_t i = 0; ok && i < field->child_count; i++)
            ok = rename_child(arena, slots, size - 1, &field->children[i]);
        free(slots);
    }
    for (size_t i = 0; ok && i < field->child_count; i++)
        ok = needle__field_name_apart(arena, &field->children[i]);
    return ok;
}

bool needle__field_copy(needle__arena *arena, const needle__field *field, needle__field *out)
{
    needle__field copy = *field;
    copy.name = needle__arena_text(arena, field->name ? field->name : "");
    copy.absent = field->absent ? needle__arena_text(arena, field->absent) : NULL;
    copy.children = needle__arena_alloc(arena, field->child_count, sizeof *copy.children);
    copy.annotation = field->annotation ? needle__annotation_copy(arena, field->annotation) : NULL;
    if (!copy.name || !copy.children || (field->absent && !copy.absent) ||
        (field->annotation && !copy.annotation))
        return false;
    for (size_t i = 0; i < field->child_count; i++) {
        if (!needle__field_copy(arena, &field->children[i], &copy.children[i]))
            return false;
    }
    *out = copy;
    return true;
}

static void describe_children(const needle__field *field, bool named, needle__buf *out)
{
    needle__buf_byte(out, '<');
    for (size_t i = 0; i < field->child_count; i++) {
        if (i > 0)
            needle__buf_byte(out, ',');
        if (named)
            needle__buf_printf(out, "%s:", field->children[i].name);
        needle__field_describe(&field->children[i], out);
    }
    needle__buf_byte(out, '>');
}

void needle__field_describe(const needle__field *field, needle__buf *out)
{
    static const char *const names[] = {"null", "bool",      "int",      "uint", "float", "decimal", "date",
                                        "time", "timestamp", "duration", "utf8", "json",  "binary",  "fixed",
                                        "uuid", "interval",  "list",     "map",  "struct"};
    static const char *const units[] = {"_s", "_ms", "_us", "_ns"};
    needle__buf_text(out, names[field->type]);
    switch (field->type) {
    case NEEDLE__INT:
    case NEEDLE__UINT:
    case NEEDLE__FLOAT:
        needle__buf_printf(out, "%u", field->width * 8);
        break;
    case NEEDLE__DECIMAL:
        needle__buf_printf(out, "(%d,%d)", field->precision, field->scale);
        break;
    case NEEDLE__TIME:
    case NEEDLE__TIMESTAMP:
    case NEEDLE__DURATION:
        needle__buf_text(out, units[field->scale / 3]);
        break;
    case NEEDLE__FIXED:
        needle__buf_printf(out, "(%u)", field->width);
        break;
    case NEEDLE__LIST:
    case NEEDLE__STRUCT:
        describe_children(field, field->type == NEEDLE__STRUCT, out);
        break;
    case NEEDLE__MAP:
        describe_children(field->children, false, out);
        break;
    default:
        break;
    }
}

void needle__field_report(const needle__field *root, needle__buf *out)
{
    needle__buf type = {0};
    needle__json_open(out, "schema", '[');
    for (size_t i = 0; i < root->child_count; i++) {
        const needle__field *child = &root->children[i];
        type.size = 0;
        needle__field_describe(child, &type);
        needle__json_open(out, NULL, '{');
        needle__json_text(out, "name", child->name);
        needle__json_text(out, "type", needle__buf_string(&type));
        needle__json_bool(out, "nullable", child->nullable);
        if (child->type == NEEDLE__TIMESTAMP)
            needle__json_bool(out, "utc", child->utc);
        needle__json_close(out, '}');
    }
    needle__json_close(out, ']');
    out->failed |= type.failed;
    needle__buf_release(&type);
}
