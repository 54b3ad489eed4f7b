#include "source/iceberg/schema.h"

#include "base/digest.h"
#include "base/memory.h"
#include "column/text.h"
#include "source/formats/hash_map.h"

enum { MAX_PRECISION = 38, MAX_FIXED = 1 << 24 };

typedef struct {
    needle__arena *arena;
    bool old;
    needle__hash_map ids; /* those seen so far */
    needle_error *err;
} parser;

static needle_status parse_type(parser *p, const json_t *json, size_t depth, needle__field *out);

needle_status needle__ice_value_text(needle__arena *arena, const needle__field *field, needle__bytes value,
                                     needle_text *out, needle_error *err)
{
    needle__column column = {0};
    needle__buf text = {0};
    needle_status st = needle__column_init(&column, field, err);
    if (st == NEEDLE_OK)
        st = needle__column_append_value(&column, value, 1, err);
    if (st == NEEDLE_OK) {
        needle__text_format(&column, 0, &text);
        *out = (needle_text){needle__arena_copy(arena, text.data, text.size), text.size};
        if (text.failed || !out->data)
            st = needle__no_memory(err);
    }
    needle__buf_release(&text);
    needle__column_release(&column);
    return st;
}

/* Steps over `prefix` and a number, with blanks around the number. */
static bool take_number(const char **text, const char *prefix, long limit, int32_t *out)
{
    if (strncmp(*text, prefix, strlen(prefix)) != 0)
        return false;
    const char *digits = *text + strlen(prefix);
    char *end;
    long value = strtol(digits, &end, 10);
    *text = end + strspn(end, " ");
    *out = (int32_t)value;
    return end > digits && value >= 0 && value <= limit;
}

static bool parse_primitive(const char *name, needle__field *out)
{
    static const needle__field plain[] = {
        {.name = "unknown", .type = NEEDLE__NULL},
        {.name = "boolean", .type = NEEDLE__BOOL},
        {.name = "int", .type = NEEDLE__INT, .width = 4},
        {.name = "long", .type = NEEDLE__INT, .width = 8},
        {.name = "float", .type = NEEDLE__FLOAT, .width = 4},
        {.name = "double", .type = NEEDLE__FLOAT, .width = 8},
        {.name = "date", .type = NEEDLE__DATE, .width = 4},
        {.name = "time", .type = NEEDLE__TIME, .width = 8, .scale = 6},
        {.name = "timestamp", .type = NEEDLE__TIMESTAMP, .width = 8, .scale = 6},
        {.name = "timestamptz", .type = NEEDLE__TIMESTAMP, .width = 8, .scale = 6, .utc = true},
        {.name = "timestamp_ns", .type = NEEDLE__TIMESTAMP, .width = 8, .scale = 9},
        {.name = "timestamptz_ns", .type = NEEDLE__TIMESTAMP, .width = 8, .scale = 9, .utc = true},
        {.name = "string", .type = NEEDLE__UTF8},
        {.name = "variant", .type = NEEDLE__JSON},
        {.name = "uuid", .type = NEEDLE__UUID, .width = 16},
        {.name = "binary", .type = NEEDLE__BINARY},
    };
    for (size_t i = 0; i < NEEDLE__COUNT(plain); i++) {
        if (strcmp(name, plain[i].name) == 0) {
            *out = plain[i];
            return true;
        }
    }
    int32_t first, second;
    const char *rest = name;
    if (take_number(&rest, "fixed[", MAX_FIXED, &first) && first > 0 && strcmp(rest, "]") == 0)
        *out = (needle__field){.type = NEEDLE__FIXED, .width = (uint32_t)first};
    else if (take_number(&rest, "decimal(", MAX_PRECISION, &first) && first > 0 &&
             take_number(&rest, ",", first, &second) && strcmp(rest, ")") == 0)
        *out = (needle__field){.type = NEEDLE__DECIMAL, .width = 16, .precision = first, .scale = second};
    else if (strncmp(name, "geometry", strlen("geometry")) == 0 ||
             strncmp(name, "geography", strlen("geography")) == 0)
        *out = (needle__field){.type = NEEDLE__BINARY}; /* well-known binary */
    else
        return false;
    return true;
}

/* Appends a default as needle__text_parse() takes it (Appendix D). False if it does not suit the type. */
static bool spell_default(const json_t *json, const needle__field *field, needle__buf *out)
{
    const char *text = needle__doc_string(json);
    if (json_is_boolean(json)) {
        needle__buf_text(out, json_is_true(json) ? "true" : "false");
    } else if (json_is_integer(json)) {
        needle__buf_printf(out, "%" JSON_INTEGER_FORMAT, json_integer_value(json));
    } else if (text && (field->type == NEEDLE__BINARY || field->type == NEEDLE__FIXED)) {
        needle__buf raw = {0};
        uint8_t *bytes = needle__buf_extend(&raw, strlen(text) / 2);
        bool valid = !bytes || needle__hex_parse(text, bytes, raw.size);
        out->failed |= !bytes || !needle__buf_base64(out, bytes, raw.size, NEEDLE__BASE64_STANDARD);
        needle__buf_release(&raw);
        return valid;
    } else if (text) {
        needle__buf_text(out, text);
    } else {
        return false;
    }
    return true;
}

static needle_status parse_float_default(parser *p, double value, needle__field *field)
{
    float narrow = (float)value;
    needle__bytes bytes = {field->width == sizeof narrow ? (const uint8_t *)&narrow : (const uint8_t *)&value,
                           field->width};
    needle_text text;
    NEEDLE__TRY(needle__ice_value_text(p->arena, field, bytes, &text, p->err));
    field->absent = text.data;
    return NEEDLE_OK;
}

static needle_status parse_default(parser *p, const json_t *json, needle__field *field)
{
    if (field->type == NEEDLE__FLOAT && json_is_number(json))
        return parse_float_default(p, json_number_value(json), field);
    if (needle__field_is_nested(field))
        return needle__fail(p->err, NEEDLE_EUNSUPPORTED,
                            "a default for a struct, list or map is not supported; drop the column");
    needle__buf text = {0};
    needle__column column = {0};
    needle_status st = NEEDLE_OK;
    if (!spell_default(json, field, &text))
        st = needle__fail(p->err, NEEDLE_ECORRUPT, "it is not a value of the column's type");
    else if (text.failed || !(field->absent = needle__arena_copy(p->arena, text.data, text.size)))
        st = needle__no_memory(p->err);
    if (st == NEEDLE_OK)
        st = needle__column_init(&column, field, p->err);
    if (st == NEEDLE_OK)
        st = needle__text_parse(&column, (needle_text){field->absent, text.size}, 1, p->err);
    needle__column_release(&column);
    needle__buf_release(&text);
    st = st == NEEDLE_EINVAL ? NEEDLE_ECORRUPT : st;
    return st == NEEDLE_OK ? st : needle__error_prefix(p->err, st, "initial-default");
}

static needle_status make_parent(parser *p, needle__type type, size_t count, needle__field *out)
{
    *out = (needle__field){.name = "", .type = type, .child_count = count};
    out->children = needle__arena_alloc(p->arena, count, sizeof *out->children);
    return out->children ? NEEDLE_OK : needle__no_memory(p->err);
}

/* A field whose type and id are members of `json`. Only a map's key is declared never null, because a
 * column that is required today may have been optional in the snapshot that is indexed. */
static needle_status parse_field(parser *p, const json_t *json, const char *name, const char *type_member,
                                 const char *id_member, size_t depth, needle__field *out)
{
    const json_t *initial = needle__doc_member(json, "initial-default");
    needle_status st = parse_type(p, json_object_get(json, type_member), depth + 1, out);
    if (st == NEEDLE_OK && initial)
        st = parse_default(p, initial, out);
    if (st == NEEDLE_EUNSUPPORTED && p->old)
        *out = (needle__field){.type = NEEDLE__NULL};
    else if (st != NEEDLE_OK)
        return needle__error_prefix(p->err, st, "column \"%s\"", name);

    out->nullable = strcmp(type_member, "key") != 0;
    out->has_id = needle__doc_int32(json, id_member, &out->id);
    out->name = needle__arena_text(p->arena, name);
    size_t seen = p->ids.count;
    if (!out->name ||
        !needle__hash_map_add(&p->ids, (needle__bytes){(const uint8_t *)&out->id, sizeof out->id}, 0))
        return needle__no_memory(p->err);
    if (!out->has_id || p->ids.count == seen)
        return needle__fail(p->err, NEEDLE_ECORRUPT, "column \"%s\" has no field id of its own", name);
    return NEEDLE_OK;
}

static needle_status parse_struct(parser *p, const json_t *fields, size_t depth, needle__field *out)
{
    if (!json_is_array(fields))
        return needle__fail(p->err, NEEDLE_ECORRUPT, "a struct has no list of fields");
    NEEDLE__TRY(make_parent(p, NEEDLE__STRUCT, json_array_size(fields), out));
    for (size_t i = 0; i < out->child_count; i++) {
        const json_t *field = json_array_get(fields, i);
        const char *name = needle__doc_text(field, "name");
        if (!name)
            return needle__fail(p->err, NEEDLE_ECORRUPT, "a field has no name");
        NEEDLE__TRY(parse_field(p, field, name, "type", "id", depth, &out->children[i]));
    }
    return NEEDLE_OK;
}

static needle_status parse_map(parser *p, const json_t *json, size_t depth, needle__field *out)
{
    NEEDLE__TRY(make_parent(p, NEEDLE__MAP, 1, out));
    needle__field *entries = out->children;
    NEEDLE__TRY(make_parent(p, NEEDLE__STRUCT, 2, entries));
    entries->name = "key_value";
    NEEDLE__TRY(parse_field(p, json, "key", "key", "key-id", depth + 1, &entries->children[0]));
    return parse_field(p, json, "value", "value", "value-id", depth + 1, &entries->children[1]);
}

static needle_status parse_type(parser *p, const json_t *json, size_t depth, needle__field *out)
{
    if (depth >= NEEDLE__MAX_DEPTH)
        return needle__fail(p->err, NEEDLE_ELIMIT, "it is nested more than %d deep", NEEDLE__MAX_DEPTH);
    const char *name = json_is_object(json) ? needle__doc_text(json, "type") : needle__doc_string(json);
    if (!name)
        return needle__fail(p->err, NEEDLE_ECORRUPT, "it has no type");
    if (strcmp(name, "struct") == 0)
        return parse_struct(p, json_object_get(json, "fields"), depth, out);
    if (strcmp(name, "map") == 0)
        return parse_map(p, json, depth, out);
    if (strcmp(name, "list") == 0) {
        NEEDLE__TRY(make_parent(p, NEEDLE__LIST, 1, out));
        return parse_field(p, json, "element", "element", "element-id", depth, out->children);
    }
    if (parse_primitive(name, out))
        return NEEDLE_OK;
    return needle__fail(p->err, NEEDLE_EUNSUPPORTED,
                        "the type \"%s\" is not supported; index a copy of the table without this column",
                        name);
}

needle_status needle__ice_schema_parse(needle__arena *arena, const json_t *json, bool old, needle__field *out,
                                       needle_error *err)
{
    parser p = {.arena = arena, .old = old, .err = err};
    needle_status st = parse_struct(&p, json_object_get(json, "fields"), 0, out);
    needle__hash_map_release(&p.ids);
    return st;
}

static needle_status parse_mapped(parser *p, const json_t *fields, size_t depth, needle__field *out)
{
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(fields); i++)
        count += json_array_size(json_object_get(json_array_get(fields, i), "names"));
    if ((fields && !json_is_array(fields)) || depth >= NEEDLE__MAX_DEPTH)
        return needle__fail(p->err, NEEDLE_ECORRUPT, "it is not a list of fields");
    NEEDLE__TRY(make_parent(p, count > 0 || depth == 0 ? NEEDLE__STRUCT : NEEDLE__NULL, count, out));

    needle__field *next = out->children;
    for (size_t i = 0; i < json_array_size(fields); i++) {
        const json_t *entry = json_array_get(fields, i), *names = json_object_get(entry, "names");
        needle__field field;
        if (!json_is_object(entry))
            return needle__fail(p->err, NEEDLE_ECORRUPT, "it is not a list of fields");
        NEEDLE__TRY(parse_mapped(p, needle__doc_member(entry, "fields"), depth + 1, &field));
        field.has_id = needle__doc_int32(entry, "field-id", &field.id);
        field.nullable = true;
        for (size_t j = 0; j < json_array_size(names); j++) {
            const char *name = needle__doc_string(json_array_get(names, j));
            if (!name)
                return needle__fail(p->err, NEEDLE_ECORRUPT, "a name is not a string");
            field.name = needle__arena_text(p->arena, name);
            if (!field.name)
                return needle__no_memory(p->err);
            *next++ = field;
        }
    }
    return NEEDLE_OK;
}

needle_status needle__ice_mapping_parse(needle__arena *arena, const char *text, needle__field *out,
                                        needle_error *err)
{
    parser p = {.arena = arena, .err = err};
    json_t *json;
    NEEDLE__TRY(needle__doc_parse(needle__hash_key(text), &json, err));
    needle_status st = parse_mapped(&p, json, 0, out);
    json_decref(json);
    return st;
}

static bool find_below(const needle__field *parent, int32_t id, size_t depth, needle__path *out)
{
    for (size_t i = 0; parent->type == NEEDLE__STRUCT && i < parent->child_count; i++) {
        const needle__field *child = &parent->children[i];
        out->steps[depth] = (uint32_t)i;
        out->depth = depth + 1;
        out->field = child;
        if (child->id == id || find_below(child, id, depth + 1, out))
            return true;
    }
    return false;
}

bool needle__ice_schema_find(const needle__field *root, int32_t id, needle__path *out)
{
    return find_below(root, id, 0, out);
}
