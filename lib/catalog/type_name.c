#include "catalog/type_name.h"

#include <strings.h>

#include "base/memory.h"

enum { DEEPEST = 32, MOST_DIGITS = 38, MOST_FIELDS = 10000 };

static const struct {
    const char *name;
    needle__type type;
    uint32_t width;
    int32_t scale;
} types[] = {
    {"bool", NEEDLE__BOOL, 0, 0},
    {"int32", NEEDLE__INT, 4, 0},
    {"int64", NEEDLE__INT, 8, 0},
    {"float32", NEEDLE__FLOAT, 4, 0},
    {"float64", NEEDLE__FLOAT, 8, 0},
    {"decimal", NEEDLE__DECIMAL, 16, 0},
    {"utf8", NEEDLE__UTF8, 0, 0},
    {"binary", NEEDLE__BINARY, 0, 0},
    {"uuid", NEEDLE__UUID, 16, 0},
    {"date", NEEDLE__DATE, 4, 0},
    {"timestamp_ms", NEEDLE__TIMESTAMP, 8, 3},
    {"timestamp_us", NEEDLE__TIMESTAMP, 8, 6},
    {"duration_ms", NEEDLE__DURATION, 8, 3},
    {"duration_us", NEEDLE__DURATION, 8, 6},
    {"duration_ns", NEEDLE__DURATION, 8, 9},
    {"json", NEEDLE__JSON, 0, 0},
    {"list", NEEDLE__LIST, 0, 0},
    {"struct", NEEDLE__STRUCT, 0, 0},
};

typedef struct {
    needle__arena *arena;
    const char *next;
    needle_error *err;
} parser;

static bool accept(parser *p, char wanted)
{
    p->next += strspn(p->next, " ");
    bool found = *p->next == wanted;
    p->next += found;
    return found;
}

static needle_status expect(parser *p, char wanted)
{
    return accept(p, wanted)
               ? NEEDLE_OK
               : needle__fail(p->err, NEEDLE_EINVAL, "a type lacks '%c' before \"%.20s\"", wanted, p->next);
}

static int32_t small_number(parser *p)
{
    char *end;
    long number = strtol(p->next, &end, 10);
    bool valid = end != p->next && number >= 0 && number <= MOST_DIGITS;
    p->next = end;
    return valid ? (int32_t)number : -1;
}

static needle_status parse_digits(parser *p, needle__field *field)
{
    NEEDLE__TRY(expect(p, '('));
    field->precision = small_number(p);
    NEEDLE__TRY(expect(p, ','));
    field->scale = small_number(p);
    if (field->precision < 1 || field->scale < 0 || field->scale > field->precision)
        return needle__fail(p->err, NEEDLE_EINVAL, "decimal(p,s) needs p from 1 to %d, and s from 0 to p",
                            MOST_DIGITS);
    return expect(p, ')');
}

static needle_status parse_type(parser *p, int depth, needle__field *field);

static needle_status parse_member(parser *p, int depth, const needle__field *parent, needle__field *member)
{
    *member = (needle__field){.name = "element", .nullable = true};
    if (parent->type == NEEDLE__LIST)
        return parse_type(p, depth, member);
    p->next += strspn(p->next, " ");
    size_t size = strcspn(p->next, ":<>, ");
    member->name = needle__arena_copy(p->arena, p->next, size);
    p->next += size;
    if (!member->name)
        return needle__no_memory(p->err);
    if (size == 0 || needle__field_find(parent, member->name) >= 0 || parent->child_count == MOST_FIELDS)
        return needle__fail(p->err, NEEDLE_EINVAL,
                            "a struct needs up to %d fields, each with a name of its own", MOST_FIELDS);
    NEEDLE__TRY(expect(p, ':'));
    return parse_type(p, depth, member);
}

static needle_status parse_members(parser *p, int depth, needle__field *field)
{
    if (depth >= DEEPEST)
        return needle__fail(p->err, NEEDLE_ELIMIT, "a type nests deeper than the limit of %d levels",
                            DEEPEST);
    NEEDLE__TRY(expect(p, '<'));
    do {
        if ((field->child_count & (field->child_count - 1)) == 0) { /* it doubles at each power of two */
            needle__field *more = needle__arena_alloc(p->arena, field->child_count * 2 + 1, sizeof *more);
            if (!more)
                return needle__no_memory(p->err);
            field->children =
                field->child_count ? memcpy(more, field->children, field->child_count * sizeof *more) : more;
        }
        NEEDLE__TRY(parse_member(p, depth + 1, field, &field->children[field->child_count]));
        field->child_count++;
    } while (field->type == NEEDLE__STRUCT && accept(p, ','));
    return expect(p, '>');
}

static needle_status parse_type(parser *p, int depth, needle__field *field)
{
    p->next += strspn(p->next, " ");
    size_t size = strcspn(p->next, "(<>, ");
    for (size_t i = 0; i < NEEDLE__COUNT(types); i++) {
        if (strlen(types[i].name) != size || strncasecmp(types[i].name, p->next, size) != 0)
            continue;
        p->next += size;
        field->type = types[i].type;
        field->width = types[i].width;
        field->scale = types[i].scale;
        field->utc = field->type == NEEDLE__TIMESTAMP;
        if (field->type == NEEDLE__DECIMAL)
            return parse_digits(p, field);
        return needle__field_is_nested(field) ? parse_members(p, depth, field) : NEEDLE_OK;
    }
    return needle__fail(p->err, NEEDLE_EINVAL,
                        "unknown type \"%.*s\"; the types are bool, int32, int64, float32, float64, "
                        "decimal(p,s), utf8, binary, uuid, "
                        "date, timestamp_ms, timestamp_us, duration_ms, duration_us, duration_ns, json, "
                        "list<T> and struct<name:T,...>",
                        (int)NEEDLE__MIN(size, 100), p->next);
}

needle_status needle__type_parse(needle__arena *arena, const char **text, needle__field *field,
                                 needle_error *err)
{
    parser p = {arena, *text, err};
    NEEDLE__TRY(parse_type(&p, 0, field));
    *text = p.next + strspn(p.next, " ");
    return NEEDLE_OK;
}

void needle__type_number(needle__field *field, int32_t *next)
{
    field->id = (*next)++;
    field->has_id = true;
    for (size_t i = 0; i < field->child_count; i++)
        needle__type_number(&field->children[i], next);
}

bool needle__type_widens(const needle__field *from, const needle__field *to)
{
    if (from->type != to->type || from->child_count != to->child_count || from->width > to->width ||
        from->scale != to->scale || from->precision > to->precision)
        return false;
    for (size_t i = 0; i < from->child_count; i++) {
        if (strcmp(from->children[i].name, to->children[i].name) != 0 ||
            !needle__type_widens(&from->children[i], &to->children[i]))
            return false;
    }
    return true;
}
