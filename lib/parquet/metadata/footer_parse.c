#include "parquet/metadata/footer_parse.h"

#include <inttypes.h>

#include "base/utf8.h"
#include "parquet/format/format.h"
#include "parquet/format/thrift.h"
#include "parquet/metadata/type_hints.h"

/* The fewest bytes that a valid item of each list takes, which bounds the memory that a claimed count gets.
 */
enum { ELEMENT_BYTES = 3, CHUNK_BYTES = 3, GROUP_BYTES = 5, ENTRY_BYTES = 3 };

#define MAX_ROWS ((uint64_t)1 << 40)

typedef struct {
    needle__thrift t;
    needle__arena *arena;
    bool out_of_memory;
    bool bad_name;
    const char *cut_name; /* one that holds a NUL */
    size_t too_many_elements;
} parser;

#define EACH_FIELD(p, f, of) \
    for (needle__thrift_field f = needle__thrift_struct(&(p)->t, (of)); needle__thrift_next(&(p)->t, &(f));)

static void *allocate(parser *p, size_t *count, size_t size)
{
    void *items = needle__arena_alloc(p->arena, *count, size);
    if (!items) {
        p->out_of_memory = true;
        p->t.fault = NEEDLE__THRIFT_MALFORMED;
        *count = 0;
    }
    return items;
}

/* The number of a union's member, which holds nothing that we need. */
static int32_t union_member(parser *p, needle__thrift_field of)
{
    int32_t member = 0;
    EACH_FIELD(p, f, of)
    {
        member = f.id;
        needle__thrift_skip(&p->t, f);
    }
    return member;
}

static void parse_logical_detail(parser *p, needle__thrift_field of, needle__element *e)
{
    bool decimal = of.id == NEEDLE__LOGICAL_DECIMAL, integer = of.id == NEEDLE__LOGICAL_INTEGER;
    bool time = of.id == NEEDLE__LOGICAL_TIME || of.id == NEEDLE__LOGICAL_TIMESTAMP;
    EACH_FIELD(p, f, of)
    {
        if (decimal && f.id == 1)
            e->scale = needle__thrift_i32(&p->t, f);
        else if ((decimal && f.id == 2) || (integer && f.id == 1))
            e->precision = needle__thrift_i32(&p->t, f);
        else if ((integer && f.id == 2) || (time && f.id == 1))
            e->flag = needle__thrift_bool(&p->t, f);
        else if (time && f.id == 2)
            e->scale = 3 * union_member(p, f); /* MILLIS, MICROS, NANOS */
        else
            needle__thrift_skip(&p->t, f);
    }
}

static const char *parse_name(parser *p, needle__thrift_field f)
{
    needle__bytes name = needle__thrift_binary(&p->t, f);
    p->bad_name |= name.left > 0 && !needle__utf8_valid(name.next, name.left);
    const char *copy = needle__arena_copy(p->arena, name.next, name.left);
    p->out_of_memory |= !copy;
    if (copy && strlen(copy) < name.left)
        p->cut_name = copy;
    return copy;
}

static void parse_element(parser *p, needle__thrift_field of, needle__element *e)
{
    *e = (needle__element){.name = "", .physical = -1, .converted = NEEDLE__CONVERTED_NONE};
    int32_t *const slots[] = {[1] = &e->physical, &e->length, &e->repetition, NULL,  &e->child_count,
                              &e->converted,      &e->scale,  &e->precision,  &e->id};
    EACH_FIELD(p, f, of)
    {
        e->has_id |= f.id == 9;
        if (f.id == 4) {
            e->name = parse_name(p, f);
        } else if (f.id >= 1 && f.id <= 9) {
            *slots[f.id] = needle__thrift_i32(&p->t, f);
        } else if (f.id == 10) {
            e->logical_thrift = p->t.in;
            EACH_FIELD(p, member, f)
            {
                e->logical = member.id;
                parse_logical_detail(p, member, e);
            }
            e->logical_thrift.left -= p->t.in.left;
        } else {
            needle__thrift_skip(&p->t, f);
        }
    }
}

static void parse_chunk_metadata(parser *p, needle__thrift_field of, needle__chunk *chunk)
{
    needle__thrift_field item;
    chunk->described = true;
    EACH_FIELD(p, f, of)
    {
        switch (f.id) {
        case 1:
            chunk->physical = needle__thrift_i32(&p->t, f);
            break;
        case 2:
            for (size_t left = needle__thrift_list(&p->t, f, 1, &item); left > 0; left--)
                chunk->encodings |= 1U << (needle__thrift_i32(&p->t, item) & 31);
            break;
        case 4:
            chunk->codec = needle__thrift_i32(&p->t, f);
            break;
        case 5:
            chunk->entries = needle__thrift_i64(&p->t, f);
            break;
        case 6:
            chunk->raw_size = needle__thrift_i64(&p->t, f);
            break;
        case 7:
            chunk->stored_size = needle__thrift_i64(&p->t, f);
            break;
        case 9:
        case 11: {
            /* Either of the data and dictionary offsets may be 0 or absent, so take the lowest real one. */
            int64_t offset = needle__thrift_i64(&p->t, f);
            if (offset > 0 && (chunk->start == 0 || offset < chunk->start))
                chunk->start = offset;
            break;
        }
        default:
            needle__thrift_skip(&p->t, f);
        }
    }
}

static void parse_chunk(parser *p, needle__thrift_field of, needle__chunk *chunk)
{
    EACH_FIELD(p, f, of)
    {
        chunk->encrypted |= f.id == 8 || f.id == 9;
        if (f.id == 1)
            chunk->external = needle__thrift_binary(&p->t, f).left > 0;
        else if (f.id == 3)
            parse_chunk_metadata(p, f, chunk);
        else
            needle__thrift_skip(&p->t, f);
    }
}

static void parse_group(parser *p, needle__thrift_field of, needle__row_group *group)
{
    needle__thrift_field item;
    EACH_FIELD(p, f, of)
    {
        if (f.id == 1) {
            group->chunk_count = needle__thrift_list(&p->t, f, CHUNK_BYTES, &item);
            if (group->chunk_count > NEEDLE__MAX_SCHEMA_ELEMENTS) {
                p->t.fault = NEEDLE__THRIFT_MALFORMED;
                return;
            }
            group->chunks = allocate(p, &group->chunk_count, sizeof *group->chunks);
            for (size_t i = 0; i < group->chunk_count; i++)
                parse_chunk(p, item, &group->chunks[i]);
        } else if (f.id == 3) {
            group->rows = needle__thrift_i64(&p->t, f);
        } else {
            needle__thrift_skip(&p->t, f);
        }
    }
}

/* False unless its key and its value are text. */
static bool parse_entry(parser *p, needle__thrift_field of, needle__footer_entry *entry)
{
    bool is_text = true;
    *entry = (needle__footer_entry){0};
    EACH_FIELD(p, f, of)
    {
        bool is_part = f.id == 1 || f.id == 2;
        if (is_part && needle__thrift_is_binary(f)) {
            needle__bytes text = needle__thrift_binary(&p->t, f);
            is_text &= text.left == 0 || needle__utf8_valid(text.next, text.left);
            *(f.id == 1 ? &entry->key : &entry->value) = text;
        } else {
            is_text &= !is_part;
            needle__thrift_skip(&p->t, f);
        }
    }
    return is_text;
}

static void parse_entries(parser *p, needle__thrift_field of, needle__footer *footer)
{
    needle__thrift_field item;
    size_t count = needle__thrift_list(&p->t, of, ENTRY_BYTES, &item);
    footer->entries = allocate(p, &count, sizeof *footer->entries);
    footer->entry_count = 0;
    for (size_t i = 0; i < count; i++)
        footer->entry_count += parse_entry(p, item, &footer->entries[footer->entry_count]);
}

static needle__element *parse_elements(parser *p, needle__thrift_field of, size_t *count)
{
    needle__thrift_field item;
    *count = needle__thrift_list(&p->t, of, ELEMENT_BYTES, &item);
    if (*count > NEEDLE__MAX_SCHEMA_ELEMENTS) {
        p->too_many_elements = *count;
        p->t.fault = NEEDLE__THRIFT_MALFORMED;
        return NULL;
    }
    needle__element *elements = allocate(p, count, sizeof *elements);
    for (size_t i = 0; i < *count; i++)
        parse_element(p, item, &elements[i]);
    return elements;
}

static needle_status check_groups(needle__footer *footer, needle_error *err)
{
    for (size_t g = 0; g < footer->group_count; g++) {
        const needle__row_group *group = &footer->groups[g];
        if (group->rows < 0 || (group->rows > 0 && (group->chunk_count != footer->schema->leaf_count ||
                                                    group->chunk_count == 0)))
            return needle__fail(err, NEEDLE_ECORRUPT,
                                "its footer is damaged: row group %zu has %" PRId64
                                " rows in %zu of %zu columns",
                                g, group->rows, group->chunk_count, footer->schema->leaf_count);
        footer->rows += (uint64_t)group->rows;
        if (footer->rows > MAX_ROWS)
            return needle__fail(err, NEEDLE_ELIMIT,
                                "it claims %" PRIu64 " rows, past the limit of 2^40 for one file",
                                footer->rows);
    }
    return NEEDLE_OK;
}

needle_status needle__footer_parse(needle__arena *arena, needle__bytes in, needle__footer *out,
                                   needle_error *err)
{
    parser p = {.t.in = in, .arena = arena};
    needle__element *elements = NULL;
    size_t element_count = 0;
    bool has_groups = false;

    *out = (needle__footer){0};
    for (needle__thrift_field f = {0}, item; needle__thrift_next(&p.t, &f);) {
        if (f.id == 2) {
            elements = parse_elements(&p, f, &element_count);
        } else if (f.id == 4) {
            has_groups = true;
            out->group_count = needle__thrift_list(&p.t, f, GROUP_BYTES, &item);
            out->groups = allocate(&p, &out->group_count, sizeof *out->groups);
            for (size_t i = 0; i < out->group_count; i++)
                parse_group(&p, item, &out->groups[i]);
        } else if (f.id == 5) {
            parse_entries(&p, f, out);
        } else if (f.id == 6) {
            out->created_by = needle__thrift_binary(&p.t, f);
        } else {
            needle__thrift_skip(&p.t, f);
        }
    }

    if (p.out_of_memory)
        return needle__no_memory(err);
    if (p.too_many_elements)
        return needle__fail(err, NEEDLE_ELIMIT, "its schema has %zu fields, past the limit of %d",
                            p.too_many_elements, NEEDLE__MAX_SCHEMA_ELEMENTS);
    if (p.t.fault || !elements || !has_groups)
        return needle__fail(err, NEEDLE_ECORRUPT, "its footer is damaged");
    if (p.bad_name)
        return needle__fail(err, NEEDLE_ECORRUPT, "its footer is damaged: a column's name is not UTF-8 text");
    if (p.cut_name)
        return needle__fail(err, NEEDLE_EUNSUPPORTED,
                            "a column's name has a NUL character after \"%.100s\", which Arrow's C interface "
                            "cannot carry",
                            p.cut_name);
    NEEDLE__TRY(needle__schema_build(arena, elements, element_count, &out->schema, err));
    NEEDLE__TRY(check_groups(out, err));
    return needle__type_hints_apply(arena, out, elements, err);
}
