/* Unifies the schemas of files that have drifted apart into one schema that holds them all. Types only
 * widen. */
#include "base/memory.h"
#include "column/names.h"

static bool is_integer(const needle__field *field)
{
    return field->type == NEEDLE__INT || field->type == NEEDLE__UINT;
}

static int32_t whole_digits(const needle__field *field)
{
    if (field->type == NEEDLE__DECIMAL)
        return field->precision - field->scale;
    if (field->width == 8)
        return field->type == NEEDLE__UINT ? 20 : 19;
    return field->width == 4 ? 10 : (int32_t)field->width * 2 + 1;
}

static bool common_decimal(const needle__field *a, const needle__field *b, needle__field *out)
{
    out->type = NEEDLE__DECIMAL;
    out->scale = NEEDLE__MAX(is_integer(a) ? 0 : a->scale, is_integer(b) ? 0 : b->scale);
    out->precision = NEEDLE__MAX(whole_digits(a), whole_digits(b)) + out->scale;
    out->width = out->precision > 38 ? 32 : 16;
    return out->precision <= NEEDLE__MAX_DIGITS;
}

/* `a` has the lower type number, and `out` starts as a copy of `b` with the greater width. */
static bool common_ordered(const needle__field *a, const needle__field *b, needle__field *out)
{
    switch (b->type) {
    case NEEDLE__UINT:
        if (a->type != NEEDLE__INT)
            return a->type == NEEDLE__UINT;
        out->type = NEEDLE__INT;
        out->width = NEEDLE__MAX(a->width, b->width * 2);
        return out->width <= 8 || common_decimal(a, b, out);
    case NEEDLE__FLOAT:
        if (is_integer(a))
            out->width = 8;
        return is_integer(a) || a->type == NEEDLE__FLOAT;
    case NEEDLE__DECIMAL:
        return (is_integer(a) || a->type == NEEDLE__DECIMAL) && common_decimal(a, b, out);
    case NEEDLE__DURATION:
        /* A file that has lost the unit holds bare counts, and so must the table. */
        out->type = a->type;
        out->scale = a->type == NEEDLE__INT ? 0 : NEEDLE__MAX(a->scale, b->scale);
        return a->type == NEEDLE__INT || a->type == NEEDLE__DURATION;
    case NEEDLE__TIME:
    case NEEDLE__TIMESTAMP:
        if (a->type != b->type)
            return a->type == NEEDLE__DATE && b->type == NEEDLE__TIMESTAMP;
        out->scale = NEEDLE__MAX(a->scale, b->scale);
        out->utc = a->utc || b->utc;
        return true;
    case NEEDLE__JSON:
        out->type = a->type;
        return needle__field_is_bytes(a);
    case NEEDLE__BINARY:
    case NEEDLE__FIXED:
    case NEEDLE__UUID:
        if (a->type >= NEEDLE__FIXED && a->width == b->width)
            return true;
        out->type = NEEDLE__BINARY;
        out->width = 0;
        /* Text beside a UUID column would spell UUIDs, which their bytes do not equal. */
        return a->type >= (b->type == NEEDLE__UUID ? NEEDLE__BINARY : NEEDLE__UTF8);
    default:
        return a->type == b->type && !needle__field_is_nested(a);
    }
}

/* Leaves `into` with the annotation that holds for the values of both fields. It must not be widened yet. */
static needle_status unify_annotations(needle__arena *arena, needle__field *into, const needle__field *other,
                                       needle_error *err)
{
    if (!into->annotation && !other->annotation)
        return NEEDLE_OK;
    needle__annotation merged =
        needle__annotation_merge(needle__field_annotation(into), needle__field_is_text(into),
                                 needle__field_annotation(other), needle__field_is_text(other));
    if (needle__annotation_equal(&merged, needle__field_annotation(into)))
        return NEEDLE_OK;
    into->annotation = needle__annotation_copy(arena, &merged);
    return into->annotation ? NEEDLE_OK : needle__no_memory(err);
}

static unsigned duration_units(const needle__field *field)
{
    return field->units | (field->type == NEEDLE__DURATION ? 1U << field->scale / 3 : 0);
}

bool needle__field_common(const needle__field *a, const needle__field *b, needle__field *out)
{
    const needle__field *low = a->type <= b->type ? a : b, *high = low == a ? b : a;
    needle__field common = *high;
    common.width = NEEDLE__MAX(a->width, b->width);
    if (low->type != NEEDLE__NULL && !common_ordered(low, high, &common))
        return false;
    unsigned units = duration_units(a) | duration_units(b);
    if (common.type != NEEDLE__DURATION && (units & (units - 1)))
        return false; /* counts of two units are not one column */
    out->units = (uint8_t)units;
    out->type = common.type;
    out->width = common.width;
    out->precision = common.precision;
    out->scale = common.scale;
    out->utc = common.utc;
    return true;
}

/* The names that lead to a field, innermost first. */
typedef struct trail {
    const struct trail *outer;
    const char *name;
} trail;

static void append_trail(const trail *at, needle__buf *out)
{
    if (!at)
        return;
    append_trail(at->outer, out);
    needle__buf_printf(out, "%s%s", at->outer ? "." : "", at->name);
}

static needle_status clash(const needle__field *into, const needle__field *other, const trail *at,
                           needle_error *err)
{
    needle__buf text = {0};
    needle__buf_text(&text, "column \"");
    append_trail(at, &text);
    needle__buf_text(&text, "\" is ");
    needle__field_describe(other, &text);
    needle__buf_text(&text, " here but ");
    needle__field_describe(into, &text);
    needle__buf_text(&text, " elsewhere, and no type holds both");
    if ((into->type == NEEDLE__INT || other->type == NEEDLE__INT) &&
        (into->type == NEEDLE__DURATION || other->type == NEEDLE__DURATION)) {
        needle__buf_text(&text, "; name the unit of the integers, as in "
                                "--column-type ");
        append_trail(at, &text);
        needle__buf_byte(&text, ':');
        needle__field_describe(into->type == NEEDLE__DURATION ? into : other, &text);
    }
    needle__error_set(err, NEEDLE_EINVAL, "%s", needle__buf_string(&text));
    needle__buf_release(&text);
    return NEEDLE_EINVAL;
}

void needle__field_retype(needle__field *field, const needle__field *type)
{
    needle__field typed = *type;
    typed.name = field->name;
    typed.id = field->id;
    typed.has_id = field->has_id;
    typed.nullable = field->nullable;
    typed.absent = field->absent;
    *field = typed;
}

typedef struct {
    needle__arena *arena;
    bool widen; /* otherwise a field that has a type keeps it */
} merger;

static needle_status unify(const merger *m, needle__field *into, const needle__field *other, const trail *at,
                           needle_error *err);

static needle_status unify_struct(const merger *m, needle__field *into, const needle__field *other,
                                  const trail *at, needle_error *err)
{
    size_t added = 0;
    for (size_t i = 0; m->widen && i < into->child_count; i++)
        into->children[i].nullable |= needle__name_counterpart(other, into, i) < 0;
    for (size_t i = 0; i < other->child_count; i++) {
        ptrdiff_t own = needle__name_counterpart(into, other, i);
        added += own < 0;
        if (own >= 0)
            NEEDLE__TRY(unify(m, &into->children[own], &other->children[i],
                              &(trail){at, other->children[i].name}, err));
    }
    if (added == 0)
        return NEEDLE_OK;
    size_t count = into->child_count;
    needle__field *children = needle__arena_alloc(m->arena, count + added, sizeof *children);
    if (!children)
        return needle__no_memory(err);
    if (count > 0)
        memcpy(children, into->children, count * sizeof *children);
    for (size_t i = 0; i < other->child_count; i++) {
        if (needle__name_counterpart(into, other, i) >= 0)
            continue;
        if (!needle__field_copy(m->arena, &other->children[i], &children[count]))
            return needle__no_memory(err);
        children[count++].nullable = true;
    }
    into->children = children;
    into->child_count = count;
    return NEEDLE_OK;
}

static needle_status unify(const merger *m, needle__field *into, const needle__field *other, const trail *at,
                           needle_error *err)
{
    if (m->widen)
        into->nullable |= other->nullable || other->type == NEEDLE__NULL || into->type == NEEDLE__NULL;
    if (other->type == NEEDLE__NULL)
        return NEEDLE_OK;
    if (into->type == NEEDLE__NULL) {
        needle__field copy;
        if (!needle__field_copy(m->arena, other, &copy))
            return needle__no_memory(err);
        needle__field_retype(into, &copy);
        return NEEDLE_OK;
    }
    if (m->widen)
        NEEDLE__TRY(unify_annotations(m->arena, into, other, err));
    if (into->type != other->type || !needle__field_is_nested(into))
        return !m->widen || needle__field_common(into, other, into) ? NEEDLE_OK : clash(into, other, at, err);
    if (into->type == NEEDLE__STRUCT)
        return unify_struct(m, into, other, at, err);
    if (into->type == NEEDLE__LIST)
        return unify(m, into->children, other->children, &(trail){at, "element"}, err);
    needle__field *own = into->children->children, *theirs = other->children->children;
    NEEDLE__TRY(unify(m, &own[0], &theirs[0], &(trail){at, "key"}, err));
    own[0].nullable = false; /* also where a file's maps are all empty, and their keys have no type */
    return unify(m, &own[1], &theirs[1], &(trail){at, "value"}, err);
}

needle_status needle__field_unify(needle__arena *arena, needle__field *into, const needle__field *other,
                                  needle_error *err)
{
    trail own = {NULL, into->name ? into->name : ""};
    bool is_root = into->type == NEEDLE__STRUCT && other->type == NEEDLE__STRUCT;
    return unify(&(merger){arena, true}, into, other, is_root ? NULL : &own, err);
}

needle_status needle__field_complete(needle__arena *arena, needle__field *into, const needle__field *other,
                                     needle_error *err)
{
    return unify(&(merger){arena, false}, into, other, NULL, err);
}
