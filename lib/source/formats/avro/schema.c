#include "source/formats/avro/schema.h"

#include <jansson.h>

#include "base/json_load.h"
#include "base/memory.h"

/* A manifest's schema has about 100 nodes in 8 levels. */
enum { MAX_NODES = 10000, MAX_DEPTH = 32, MAX_FIXED = 1 << 16 };

typedef struct named_type {
    const char *name;
    needle__avro_type type;
    const struct named_type *previous;
} named_type;

typedef struct {
    needle__arena *arena;
    const named_type *named; /* a type joins once it is complete, so none can hold itself */
    needle_error *err;
} parser;

static needle_status parse_type(parser *p, const json_t *json, needle__avro_type *out);

static needle_status malformed(parser *p)
{
    return needle__fail(p->err, NEEDLE_ECORRUPT, "its Avro schema is malformed");
}

static const char *without_namespace(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

static needle_status parse_name(parser *p, const char *name, needle__avro_type *out)
{
    static const struct {
        const char *name;
        needle__avro_kind kind;
    } primitives[] = {
        {"null", NEEDLE__AVRO_NULL},     {"boolean", NEEDLE__AVRO_BOOLEAN}, {"int", NEEDLE__AVRO_LONG},
        {"long", NEEDLE__AVRO_LONG},     {"enum", NEEDLE__AVRO_LONG},       {"float", NEEDLE__AVRO_FLOAT},
        {"double", NEEDLE__AVRO_DOUBLE}, {"bytes", NEEDLE__AVRO_BYTES},     {"string", NEEDLE__AVRO_BYTES}};
    for (size_t i = 0; i < NEEDLE__COUNT(primitives); i++) {
        if (strcmp(name, primitives[i].name) == 0) {
            out->kind = primitives[i].kind;
            return NEEDLE_OK;
        }
    }
    for (const named_type *named = p->named; named; named = named->previous) {
        if (strcmp(without_namespace(name), named->name) == 0) {
            *out = named->type;
            return NEEDLE_OK;
        }
    }
    return needle__fail(p->err, NEEDLE_ECORRUPT, "its Avro schema has the unknown type \"%s\"", name);
}

static needle_status make_parent(parser *p, needle__avro_kind kind, size_t count, needle__avro_type *out)
{
    out->kind = kind;
    out->child_count = count;
    out->children = needle__arena_alloc(p->arena, count, sizeof *out->children);
    return out->children ? NEEDLE_OK : needle__no_memory(p->err);
}

static needle_status measure(parser *p, needle__avro_type *type)
{
    type->nodes = type->depth = 1;
    for (size_t i = 0; i < type->child_count; i++) {
        type->nodes += type->children[i].nodes;
        type->depth = NEEDLE__MAX(type->depth, type->children[i].depth + 1);
    }
    if (type->nodes > MAX_NODES || type->depth > MAX_DEPTH)
        return needle__fail(p->err, NEEDLE_ELIMIT,
                            "its Avro schema is past the limit of %d types or %d levels", MAX_NODES,
                            MAX_DEPTH);
    return NEEDLE_OK;
}

static needle_status parse_record(parser *p, const json_t *fields, needle__avro_type *out)
{
    if (!json_is_array(fields))
        return malformed(p);
    NEEDLE__TRY(make_parent(p, NEEDLE__AVRO_RECORD, json_array_size(fields), out));
    for (size_t i = 0; i < out->child_count; i++) {
        const json_t *field = json_array_get(fields, i), *id = json_object_get(field, "field-id");
        const char *name = json_string_value(json_object_get(field, "name"));
        if (!name)
            return malformed(p);
        needle__avro_type *child = &out->children[i];
        NEEDLE__TRY(parse_type(p, json_object_get(field, "type"), child));
        child->id = json_is_integer(id) ? json_integer_value(id) : -1;
        child->name = needle__arena_text(p->arena, name);
        if (!child->name)
            return needle__no_memory(p->err);
    }
    return NEEDLE_OK;
}

static needle_status parse_map(parser *p, const json_t *values, needle__avro_type *out)
{
    NEEDLE__TRY(make_parent(p, NEEDLE__AVRO_ARRAY, 1, out));
    needle__avro_type *entry = out->children;
    *entry = (needle__avro_type){.name = "", .id = -1};
    NEEDLE__TRY(make_parent(p, NEEDLE__AVRO_RECORD, 2, entry));
    entry->children[0] =
        (needle__avro_type){.kind = NEEDLE__AVRO_BYTES, .name = "", .id = -1, .nodes = 1, .depth = 1};
    NEEDLE__TRY(parse_type(p, values, &entry->children[1]));
    return measure(p, entry);
}

static needle_status parse_object(parser *p, const json_t *json, needle__avro_type *out)
{
    const char *kind = json_string_value(json_object_get(json, "type"));
    if (!kind)
        return json_is_object(json) ? parse_type(p, json_object_get(json, "type"), out) : malformed(p);
    if (strcmp(kind, "record") == 0)
        return parse_record(p, json_object_get(json, "fields"), out);
    if (strcmp(kind, "map") == 0)
        return parse_map(p, json_object_get(json, "values"), out);
    if (strcmp(kind, "array") == 0) {
        NEEDLE__TRY(make_parent(p, NEEDLE__AVRO_ARRAY, 1, out));
        return parse_type(p, json_object_get(json, "items"), out->children);
    }
    if (strcmp(kind, "fixed") == 0) {
        out->kind = NEEDLE__AVRO_FIXED;
        out->size = (size_t)json_integer_value(json_object_get(json, "size"));
        return out->size > 0 && out->size <= MAX_FIXED ? NEEDLE_OK : malformed(p);
    }
    return parse_name(p, kind, out);
}

static needle_status parse_union(parser *p, const json_t *branches, needle__avro_type *out)
{
    NEEDLE__TRY(make_parent(p, NEEDLE__AVRO_UNION, json_array_size(branches), out));
    for (size_t i = 0; i < out->child_count; i++) {
        NEEDLE__TRY(parse_type(p, json_array_get(branches, i), &out->children[i]));
        if (out->children[i].kind == NEEDLE__AVRO_UNION)
            return malformed(p);
    }
    return out->child_count > 0 ? NEEDLE_OK : malformed(p);
}

static needle_status parse_type(parser *p, const json_t *json, needle__avro_type *out)
{
    *out = (needle__avro_type){.name = "", .id = -1};
    if (json_is_string(json))
        NEEDLE__TRY(parse_name(p, json_string_value(json), out));
    else
        NEEDLE__TRY(json_is_array(json) ? parse_union(p, json, out) : parse_object(p, json, out));
    NEEDLE__TRY(measure(p, out));

    const char *name = json_string_value(json_object_get(json, "name"));
    if (!name)
        return NEEDLE_OK;
    named_type *named = needle__arena_alloc(p->arena, 1, sizeof *named);
    if (!named)
        return needle__no_memory(p->err);
    *named = (named_type){without_namespace(name), *out, p->named};
    p->named = named;
    return NEEDLE_OK;
}

needle_status needle__avro_type_parse(needle__arena *arena, needle__bytes json, needle__avro_type *out,
                                      needle_error *err)
{
    parser p = {arena, NULL, err};
    json_t *document;
    NEEDLE__TRY(needle__json_load(json.next, json.left, 0, &document, NULL, err));
    needle_status st = parse_type(&p, document, out);
    json_decref(document);
    return st == NEEDLE_OK && out->kind != NEEDLE__AVRO_RECORD ? malformed(&p) : st;
}

static bool skip_array(const needle__avro_type *item, needle__bytes *in)
{
    for (uint64_t count; needle__avro_block(in, &count);) {
        if (count == 0)
            return true;
        while (count-- > 0) {
            /* Items without bytes would let a short file claim any number of them. */
            size_t before = in->left;
            if (!needle__avro_type_skip(item, in) || in->left == before)
                return false;
        }
    }
    return false;
}

bool needle__avro_type_skip(const needle__avro_type *type, needle__bytes *in)
{
    needle__bytes value;
    int64_t number;
    switch (type->kind) {
    case NEEDLE__AVRO_BOOLEAN:
        return needle__bytes_take(in, 1, &value.next);
    case NEEDLE__AVRO_LONG:
        return needle__avro_long(in, &number);
    case NEEDLE__AVRO_FLOAT:
        return needle__bytes_take(in, sizeof(float), &value.next);
    case NEEDLE__AVRO_DOUBLE:
        return needle__bytes_take(in, sizeof(double), &value.next);
    case NEEDLE__AVRO_BYTES:
        return needle__avro_bytes(in, &value);
    case NEEDLE__AVRO_FIXED:
        return needle__bytes_take(in, type->size, &value.next);
    case NEEDLE__AVRO_ARRAY:
        return skip_array(type->children, in);
    case NEEDLE__AVRO_UNION:
        return needle__avro_long(in, &number) && (uint64_t)number < type->child_count &&
               needle__avro_type_skip(&type->children[number], in);
    default:
        for (size_t i = 0; i < type->child_count; i++) {
            if (!needle__avro_type_skip(&type->children[i], in))
                return false;
        }
        return true;
    }
}

ptrdiff_t needle__avro_type_find(const needle__avro_type *record, int64_t id, const char *name)
{
    ptrdiff_t by_name = -1;
    for (size_t i = 0; record->kind == NEEDLE__AVRO_RECORD && i < record->child_count; i++) {
        const needle__avro_type *field = &record->children[i];
        if (field->id == id)
            return (ptrdiff_t)i;
        if (field->id < 0 && name && strcmp(field->name, name) == 0)
            by_name = (ptrdiff_t)i;
    }
    return by_name;
}
