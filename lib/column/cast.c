#include "column/cast.h"

#include "base/utf8.h"
#include "column/names.h"
#include "column/scalar.h"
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

static bool convert(const needle__column *from, size_t row, const needle__field *to, uint8_t *out)
{
    const needle__field *field = from->field;
    if (field->type == NEEDLE__FLOAT) {
        needle__float_store(needle__column_float(from, row), to->width, out);
        return true;
    }
    if (to->type == NEEDLE__INT || to->type == NEEDLE__UINT ||
        (to->type == NEEDLE__DURATION && field->type == NEEDLE__INT)) {
        memcpy(out, &(int64_t){needle__column_int(from, row)}, to->width);
        return true;
    }
    needle__wide value = needle__wide_load(from, row);
    if (to->type == NEEDLE__FLOAT) {
        double size = (double)value.limbs[0];
        needle__float_store(value.negative ? -size : size, to->width, out);
        return size < 0x1p64 && (uint64_t)size == value.limbs[0];
    }
    if (field->type == NEEDLE__DATE)
        needle__wide_multiply(&value, NEEDLE__DAY_SECONDS, 0);
    return needle__wide_rescale(&value, to->scale - needle__wide_scale(field)) &&
           needle__wide_store(&value, to, out);
}

static needle_status cast_numbers(needle__column *column, const needle__column *from, needle_error *err)
{
    size_t width = column->field->width;
    uint8_t *out = needle__buf_extend(&column->data, from->length * width);
    if (!out)
        return needle__no_memory(err);
    for (size_t row = 0; row < from->length; row++) {
        if (!convert(from, row, column->field, out + row * width))
            return inexact(from, row, column->field, err);
    }
    return NEEDLE_OK;
}

static needle_status cast_bytes(needle__column *column, const needle__column *from, needle_error *err)
{
    if (!needle__field_is_bytes(column->field))
        return needle__buf_append(&column->data, from->data.data, from->data.size) ? NEEDLE_OK
                                                                                   : needle__no_memory(err);
    bool must_check = needle__field_is_text(column->field) && !needle__field_is_text(from->field);
    int32_t *ends;
    NEEDLE__TRY(needle__column_grow_offsets(column, from->length, from->data.size, &ends, err));
    for (size_t row = 0; row < from->length; row++) {
        needle__bytes value =
            needle__column_is_null(from, row) ? (needle__bytes){0} : needle__column_value(from, row);
        if (must_check && !needle__utf8_valid(value.next, value.left))
            return inexact(from, row, column->field, err);
        needle__buf_append(&column->data, value.next, value.left);
        ends[row + 1] = ends[row] + (int32_t)value.left;
    }
    return needle__buf_status(&column->data, err);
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
    else if (!scalar_casts(from->field, to))
        return refuse(from->field, to, err);
    else
        NEEDLE__TRY(to->type >= NEEDLE__UTF8 ? cast_bytes(column, from, err)
                                             : cast_numbers(column, from, err));
    return needle__column_commit_bits(column, from->null_count ? from->validity.data : NULL, 0, from->length,
                                      err);
}

needle_status needle__cast_append(needle__column *column, const needle__column *from, needle__match match,
                                  needle_error *err)
{
    return cast(column, from, match, false, err);
}
