#include "column/cast.h"

#include "column/convert.h"
#include "column/names.h"
#include "column/text.h"

static bool scalar_casts(const needle__field *from, const needle__field *to)
{
    /* Beyond widening: what a table may declare over files that other writers stored in their own way. */
    if (from->type == to->type && to->type >= NEEDLE__TIME && to->type <= NEEDLE__DURATION)
        return true;
    if (from->type == NEEDLE__DURATION && to->type == NEEDLE__INT)
        return to->width == from->width;
    if (from->type == NEEDLE__INT && to->type == NEEDLE__DURATION) /* as a count of the declared unit */
        return true;
    if ((needle__field_is_bytes(from) && needle__field_is_text(to)) ||
        (from->type == NEEDLE__UUID && to->type == NEEDLE__FIXED && to->width == from->width))
        return true;
    needle__field common = *to;
    return needle__field_common(from, to, &common) && needle__field_same(&common, to, NEEDLE__BY_NAME);
}

static needle_status refuse(const needle__field *from, const needle__field *to, needle_error *err)
{
    needle__buf text = {0};
    needle__field_describe(from, &text);
    needle__buf_text(&text, " and cannot be read as ");
    needle__field_describe(to, &text);
    needle__error_set(err, NEEDLE_EINVAL, "column \"%s\" is %s", to->name, needle__buf_string(&text));
    needle__buf_release(&text);
    return NEEDLE_EINVAL;
}

/* Where child `i` of `to` comes from, or -1. Only the children of structs proper pair by name or id. */
static ptrdiff_t source_of(const needle__field *from, const needle__field *to, size_t i, needle__match match,
                           bool entries)
{
    if (to->type != NEEDLE__STRUCT || entries)
        return (ptrdiff_t)i;
    if (match == NEEDLE__BY_NAME)
        return needle__name_counterpart(from, to, i);
    return needle__field_pair(from, &to->children[i], match);
}

static needle_status check(const needle__field *from, const needle__field *to, needle__match match,
                           bool entries, needle_error *err)
{
    if (from->type == NEEDLE__NULL)
        return NEEDLE_OK;
    if (!needle__field_is_nested(from) && !needle__field_is_nested(to))
        return scalar_casts(from, to) ? NEEDLE_OK : refuse(from, to, err);
    if (from->type != to->type)
        return refuse(from, to, err);
    for (size_t i = 0; i < to->child_count; i++) {
        ptrdiff_t source = source_of(from, to, i, match, entries);
        if (source >= 0 && check(&from->children[source], &to->children[i], match, to->type == NEEDLE__MAP,
                                 err) != NEEDLE_OK)
            return to->name && to->name[0] && !entries
                       ? needle__error_prefix(err, NEEDLE_EINVAL, "in \"%s\"", to->name)
                       : NEEDLE_EINVAL;
    }
    return NEEDLE_OK;
}

needle_status needle__cast_check(const needle__field *from, const needle__field *to, needle__match match,
                                 needle_error *err)
{
    return check(from, to, match, false, err);
}

needle_status needle__cast_absent(needle__column *column, size_t count, needle_error *err)
{
    const char *text = column->field->absent;
    return text ? needle__text_parse(column, (needle_text){text, strlen(text)}, count, err)
                : needle__column_append_nulls(column, count, err);
}

static needle_status inexact(const needle__column *from, size_t row, const needle__field *to,
                             needle_error *err)
{
    needle__buf text = {0};
    needle__text_json(from, row, &text);
    needle__buf_text(&text, " cannot be held exactly as ");
    needle__field_describe(to, &text);
    needle__error_set(err, NEEDLE_EINVAL, "column \"%s\": the value %s", to->name, needle__buf_string(&text));
    needle__buf_release(&text);
    return NEEDLE_EINVAL;
}

static needle_status cast_scalars(needle__column *column, const needle__column *from, needle_error *err)
{
    size_t converted;
    if (!scalar_casts(from->field, column->field))
        return refuse(from->field, column->field, err);
    NEEDLE__TRY(needle__convert_values(column, from, &converted, err));
    return converted < from->length ? inexact(from, converted, column->field, err) : NEEDLE_OK;
}

/* Fills a child that `parent` lacks, and keeps it null wherever `parent` is. */
static needle_status fill_absent(needle__column *column, const needle__column *parent, needle_error *err)
{
    if (!column->field->absent || parent->null_count == 0)
        return needle__cast_absent(column, parent->length, err);
    for (size_t row = 0, end = 0; row < parent->length; row = end) {
        bool is_null = needle__column_is_null(parent, row);
        while (end < parent->length && needle__column_is_null(parent, end) == is_null)
            end++;
        NEEDLE__TRY(is_null ? needle__column_append_nulls(column, end - row, err)
                            : needle__cast_absent(column, end - row, err));
    }
    return NEEDLE_OK;
}

static needle_status cast(needle__column *column, const needle__column *from, needle__match match,
                          bool entries, needle_error *err);

static needle_status cast_nested(needle__column *column, const needle__column *from, needle__match match,
                                 bool entries, needle_error *err)
{
    const needle__field *to = column->field;
    if (to->type != NEEDLE__STRUCT)
        NEEDLE__TRY(needle__column_append_offsets(column, from, err));
    for (size_t i = 0; i < to->child_count; i++) {
        ptrdiff_t source = source_of(from->field, to, i, match, entries);
        needle__column *child = &column->children[i];
        NEEDLE__TRY(source < 0 ? fill_absent(child, from, err)
                               : cast(child, &from->children[source], match, to->type == NEEDLE__MAP, err));
    }
    return NEEDLE_OK;
}

static needle_status cast(needle__column *column, const needle__column *from, needle__match match,
                          bool entries, needle_error *err)
{
    const needle__field *to = column->field;
    if (from->null_count == from->length) /* nulls have any type */
        return needle__column_append_nulls(column, from->length, err);
    if (!entries && needle__field_same(from->field, to, match))
        return needle__column_append_slice(column, from, 0, from->length, err);
    if (needle__field_is_nested(to) && from->field->type == to->type)
        NEEDLE__TRY(cast_nested(column, from, match, entries, err));
    else
        NEEDLE__TRY(cast_scalars(column, from, err));
    return needle__column_commit_bits(column, from->null_count ? from->validity.data : NULL, 0, from->length,
                                      err);
}

needle_status needle__cast_append(needle__column *column, const needle__column *from, needle__match match,
                                  needle_error *err)
{
    return cast(column, from, match, false, err);
}
