#include "source/delta/schema.h"

#include "base/memory.h"
#include "column/names.h"
#include "source/source.h"

enum { MAX_PRECISION = 38 };

typedef struct {
    needle__arena *arena;
    needle__delta_mode mode;
    int32_t last_id;
    needle_error *err;
} parser;

static needle_status parse_type(parser *p, const json_t *json, size_t depth, needle__field *field,
                                needle__field *entry);

static bool parse_decimal(const char *name, needle__field *out)
{
    long precision = 10, scale = 0;
    if (strncmp(name, "decimal(", strlen("decimal(")) == 0) {
        char *end;
        precision = strtol(name + strlen("decimal("), &end, 10);
        if (*end != ',')
            return false;
        scale = strtol(end + 1, &end, 10);
        if (strcmp(end, ")") != 0)
            return false;
    } else if (strcmp(name, "decimal") != 0) {
        return false;
    }
    *out = (needle__field){
        .type = NEEDLE__DECIMAL, .width = 16, .precision = (int32_t)precision, .scale = (int32_t)scale};
    return precision >= 1 && precision <= MAX_PRECISION && scale >= 0 && scale <= precision;
}

static bool parse_primitive(const char *name, needle__field *out)
{
    static const needle__field plain[] = {
        {.name = "void", .type = NEEDLE__NULL},
        {.name = "boolean", .type = NEEDLE__BOOL},
        {.name = "byte", .type = NEEDLE__INT, .width = 1},
        {.name = "short", .type = NEEDLE__INT, .width = 2},
        {.name = "integer", .type = NEEDLE__INT, .width = 4},
        {.name = "long", .type = NEEDLE__INT, .width = 8},
        {.name = "float", .type = NEEDLE__FLOAT, .width = 4},
        {.name = "double", .type = NEEDLE__FLOAT, .width = 8},
        {.name = "date", .type = NEEDLE__DATE, .width = 4},
        {.name = "timestamp", .type = NEEDLE__TIMESTAMP, .width = 8, .scale = 6, .utc = true},
        {.name = "timestamp_ntz", .type = NEEDLE__TIMESTAMP, .width = 8, .scale = 6},
        {.name = "string", .type = NEEDLE__UTF8},
        {.name = "variant", .type = NEEDLE__JSON},
        {.name = "binary", .type = NEEDLE__BINARY},
    };
    if (strncmp(name, "char(", strlen("char(")) == 0 || strncmp(name, "varchar(", strlen("varchar(")) == 0)
        name = "string";
    for (size_t i = 0; i < NEEDLE__COUNT(plain); i++) {
        if (strcmp(name, plain[i].name) == 0) {
            *out = plain[i];
            return true;
        }
    }
    return parse_decimal(name, out);
}

static needle_status make_parent(parser *p, needle__type type, size_t count, needle__field *out)
{
    *out = (needle__field){.name = "", .type = type, .child_count = count};
    out->children = needle__arena_alloc(p->arena, count, sizeof *out->children);
    return out->children ? NEEDLE_OK : needle__no_memory(p->err);
}

/* Only a map's key is declared never null, because a file may lack any column. */
static needle_status parse_field(parser *p, const json_t *type, const char *name, size_t depth,
                                 needle__field *field, needle__field *entry)
{
    needle_status st = parse_type(p, type, depth + 1, field, entry);
    if (st != NEEDLE_OK)
        return needle__error_prefix(p->err, st, "column \"%s\"", name);
    field->nullable = true;
    field->name = entry->name = entry->absent = needle__arena_text(p->arena, name);
    return field->name ? NEEDLE_OK : needle__no_memory(p->err);
}

static needle_status parse_physical(parser *p, const json_t *metadata, needle__field *entry)
{
    const char *physical = needle__doc_text(metadata, "delta.columnMapping.physicalName");
    if (!physical)
        return needle__fail(p->err, NEEDLE_ECORRUPT, "column \"%s\" has no physical name", entry->name);
    if (p->mode == NEEDLE__DELTA_BY_ID &&
        !needle__doc_int32(metadata, "delta.columnMapping.id", &entry->scale))
        return needle__fail(p->err, NEEDLE_ECORRUPT, "column \"%s\" has no id", entry->name);
    entry->name = needle__arena_text(p->arena, physical);
    return entry->name ? NEEDLE_OK : needle__no_memory(p->err);
}

static needle_status parse_struct(parser *p, const json_t *fields, size_t depth, needle__field *field,
                                  needle__field *entry)
{
    if (!json_is_array(fields))
        return needle__fail(p->err, NEEDLE_ECORRUPT, "a struct has no list of fields");
    NEEDLE__TRY(make_parent(p, NEEDLE__STRUCT, json_array_size(fields), field));
    NEEDLE__TRY(make_parent(p, NEEDLE__STRUCT, json_array_size(fields), entry));
    for (size_t i = 0; i < field->child_count; i++) {
        const json_t *json = json_array_get(fields, i);
        const char *name = needle__doc_text(json, "name");
        if (!name)
            return needle__fail(p->err, NEEDLE_ECORRUPT, "a field has no name");
        NEEDLE__TRY(parse_field(p, json_object_get(json, "type"), name, depth, &field->children[i],
                                &entry->children[i]));
        if (p->mode != NEEDLE__DELTA_UNMAPPED)
            NEEDLE__TRY(parse_physical(p, json_object_get(json, "metadata"), &entry->children[i]));
    }
    return NEEDLE_OK;
}

static needle_status parse_list(parser *p, const json_t *json, size_t depth, needle__field *field,
                                needle__field *entry)
{
    NEEDLE__TRY(make_parent(p, NEEDLE__LIST, 1, field));
    NEEDLE__TRY(make_parent(p, NEEDLE__STRUCT, 1, entry));
    return parse_field(p, json_object_get(json, "elementType"), "element", depth, field->children,
                       entry->children);
}

static needle_status parse_map(parser *p, const json_t *json, size_t depth, needle__field *field,
                               needle__field *entry)
{
    NEEDLE__TRY(make_parent(p, NEEDLE__MAP, 1, field));
    needle__field *pair = field->children;
    NEEDLE__TRY(make_parent(p, NEEDLE__STRUCT, 2, pair));
    NEEDLE__TRY(make_parent(p, NEEDLE__STRUCT, 2, entry));
    pair->name = "key_value";
    NEEDLE__TRY(parse_field(p, json_object_get(json, "keyType"), "key", depth + 1, &pair->children[0],
                            &entry->children[0]));
    pair->children[0].nullable = false;
    return parse_field(p, json_object_get(json, "valueType"), "value", depth + 1, &pair->children[1],
                       &entry->children[1]);
}

static needle_status parse_type(parser *p, const json_t *json, size_t depth, needle__field *field,
                                needle__field *entry)
{
    if (depth >= NEEDLE__MAX_DEPTH)
        return needle__fail(p->err, NEEDLE_ELIMIT, "it is nested more than %d deep", NEEDLE__MAX_DEPTH);
    const char *name = json_is_object(json) ? needle__doc_text(json, "type") : needle__doc_string(json);
    if (!name)
        return needle__fail(p->err, NEEDLE_ECORRUPT, "it has no type");
    if (strcmp(name, "struct") == 0)
        return parse_struct(p, json_object_get(json, "fields"), depth, field, entry);
    if (strcmp(name, "array") == 0)
        return parse_list(p, json, depth, field, entry);
    if (strcmp(name, "map") == 0)
        return parse_map(p, json, depth, field, entry);
    if (strcmp(name, "udt") == 0) /* a type of Spark's users, such as a vector of MLlib */
        return parse_type(p, json_object_get(json, "sqlType"), depth + 1, field, entry);
    if (parse_primitive(name, field))
        return NEEDLE_OK;
    return needle__fail(p->err, NEEDLE_EUNSUPPORTED,
                        "the type \"%s\" is not supported; index a copy of the table without this column",
                        name);
}

static const char *name_of(const needle__field *entry, bool logical)
{
    return logical ? entry->absent : entry->name;
}

/* Pairs each entry that has no forebear yet with an earlier one of the same physical or logical name. */
static void find_forebears(const needle__field *now, const needle__field *earlier, bool logical,
                           const needle__field **forebears, bool *taken)
{
    for (size_t i = 0; i < now->child_count; i++) {
        for (size_t step = 0; !forebears[i] && step < earlier->child_count; step++) {
            size_t at = (i + step) % earlier->child_count; /* most columns keep their place */
            const char *name = name_of(&earlier->children[at], logical);
            if (taken[at] || !name || strcmp(name, name_of(&now->children[i], logical)) != 0)
                continue;
            forebears[i] = &earlier->children[at];
            taken[at] = true;
        }
    }
}

static needle_status keep_dropped(parser *p, needle__field *now, const needle__field *earlier,
                                  const bool *taken)
{
    needle__field all;
    if (earlier->child_count == 0)
        return NEEDLE_OK;
    NEEDLE__TRY(make_parent(p, NEEDLE__STRUCT, now->child_count + earlier->child_count, &all));
    size_t count = 0;
    for (; count < now->child_count; count++)
        all.children[count] = now->children[count];
    for (size_t i = 0; i < earlier->child_count; i++) {
        if (taken[i] || needle__name_find(now, earlier->children[i].name) >= 0)
            continue;
        all.children[count] = earlier->children[i];
        all.children[count++].absent = NULL;
    }
    now->type = NEEDLE__STRUCT;
    now->children = all.children;
    now->child_count = count;
    return NEEDLE_OK;
}

/* A column keeps its id while it keeps its physical name. Replacing a table gives new physical names, and
 * then the logical name decides. Without column mapping nothing can be renamed, so that name comes first. */
static needle_status give_ids(parser *p, needle__field *field, needle__field *entry,
                              const needle__field *earlier)
{
    static const needle__field none = {.name = ""};
    needle__field *fields = field->type == NEEDLE__MAP ? field->children->children : field->children;
    const needle__field **forebears =
        needle__arena_alloc(p->arena, entry->child_count, sizeof(needle__field *));
    bool *taken = needle__arena_alloc(p->arena, earlier->child_count, sizeof *taken);
    if (!forebears || !taken)
        return needle__no_memory(p->err);
    bool logical_first = p->mode == NEEDLE__DELTA_UNMAPPED;
    find_forebears(entry, earlier, logical_first, forebears, taken);
    find_forebears(entry, earlier, !logical_first, forebears, taken);
    for (size_t i = 0; i < entry->child_count; i++) {
        needle__field *child = &entry->children[i];
        if (p->last_id == INT32_MAX)
            return needle__fail(p->err, NEEDLE_ELIMIT, "the table has had too many columns");
        fields[i].id = child->id = forebears[i] ? forebears[i]->id : ++p->last_id;
        fields[i].has_id = child->has_id = true;
        NEEDLE__TRY(give_ids(p, &fields[i], child, forebears[i] ? forebears[i] : &none));
    }
    return keep_dropped(p, entry, earlier, taken);
}

static int32_t highest_id(const needle__field *entry)
{
    int32_t highest = entry->id;
    for (size_t i = 0; i < entry->child_count; i++) {
        int32_t below = highest_id(&entry->children[i]);
        highest = NEEDLE__MAX(highest, below);
    }
    return highest;
}

needle_status needle__delta_schema_parse(needle__arena *arena, const json_t *metadata,
                                         needle__delta_mode mode, const needle__field *earlier,
                                         needle__delta_schema *out, needle_error *err)
{
    parser p = {.arena = arena, .mode = mode, .last_id = highest_id(earlier), .err = err};
    const char *text = needle__doc_text(metadata, "schemaString");
    json_t *json;
    if (!text)
        return needle__fail(err, NEEDLE_ECORRUPT, "the table's metadata has none");
    NEEDLE__TRY(needle__doc_parse(needle__hash_key(text), &json, err));
    needle_status st = parse_struct(&p, json_object_get(json, "fields"), 0, &out->root, &out->mapping);
    json_decref(json);
    NEEDLE__TRY(st);
    if (!needle__field_name_apart(arena, &out->root))
        return needle__no_memory(err);
    out->mapping.scale = mode == NEEDLE__DELTA_BY_ID ? NEEDLE__MAP_BY_FILE_ID : NEEDLE__MAP_BY_NAME;
    return give_ids(&p, &out->root, &out->mapping, earlier);
}
