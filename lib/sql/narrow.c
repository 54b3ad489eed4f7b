/* Gives a result's columns the types that they had before DuckDB widened them. A column is converted only if
 * all of its values fit exactly. */
#include <math.h>

#include "base/memory.h"
#include "column/cast.h"
#include "column/scalar.h"
#include "column/text.h"
#include "sql/result.h"

/* Each of these appends all of `from`, or gives NEEDLE_EINVAL for a value that does not fit exactly. */
typedef needle_status (*convert_fn)(needle__column *to, const needle__column *from, needle_error *err);

static needle_status convert_time(needle__column *to, const needle__column *from, needle_error *err)
{
    return needle__cast_append(to, from, NEEDLE__BY_NAME, err);
}

static needle_status convert_to_nulls(needle__column *to, const needle__column *from, needle_error *err)
{
    return from->null_count == from->length ? needle__column_append_nulls(to, from->length, err)
                                            : NEEDLE_EINVAL;
}

static needle_status commit_like(needle__column *to, const needle__column *from, needle_error *err)
{
    NEEDLE__TRY(needle__buf_status(&to->data, err));
    return needle__column_commit_bits(to, from->null_count > 0 ? from->validity.data : NULL, 0, from->length,
                                      err);
}

/* To 64 bits, from a whole number of 64 or 128. */
static needle_status convert_integer(needle__column *to, const needle__column *from, needle_error *err)
{
    for (size_t row = 0; row < from->length; row++) {
        needle__bytes value = needle__column_value(from, row);
        int64_t low = (int64_t)needle__load64(value.next);
        if (value.left > sizeof low && needle__load64(value.next + sizeof low) != (low < 0 ? UINT64_MAX : 0))
            return NEEDLE_EINVAL;
        needle__buf_append(&to->data, &low, sizeof low);
    }
    return commit_like(to, from, err);
}

static needle_status convert_float(needle__column *to, const needle__column *from, needle_error *err)
{
    for (size_t row = 0; row < from->length; row++) {
        uint8_t stored[sizeof(double)];
        double value = needle__column_float(from, row);
        needle__float_store(value, to->field->width, stored);
        needle__column narrowed = needle__scalar_column(to->field, stored);
        if (!isnan(value) && needle__column_float(&narrowed, 0) != value)
            return NEEDLE_EINVAL;
        needle__buf_append(&to->data, stored, to->field->width);
    }
    return commit_like(to, from, err);
}

static needle_status convert_as_text(needle__column *to, const needle__column *from, needle_error *err)
{
    needle__buf text = {0};
    needle_status st = NEEDLE_OK;
    for (size_t row = 0; st == NEEDLE_OK && row < from->length; row++) {
        text.size = 0;
        needle__text_format(from, row, &text);
        needle_text spelled = {needle__buf_string(&text), text.size};
        if (text.failed)
            st = needle__no_memory(err);
        else if (needle__column_is_null(from, row))
            st = needle__column_append_nulls(to, 1, err);
        else
            st = needle__text_parse(to, spelled, 1, err);
    }
    needle__buf_release(&text);
    return st;
}

static bool is_integer(const needle__field *field)
{
    return (field->type == NEEDLE__INT && field->width == 8) ||
           (field->type == NEEDLE__DECIMAL && field->width == 16 && field->scale == 0);
}

/* NULL unless `to` is a type that reaches DuckDB as `from`. */
static convert_fn choose(const needle__field *from, const needle__field *to)
{
    switch (to->type) {
    case NEEDLE__NULL:
        return convert_to_nulls;
    case NEEDLE__TIME:
    case NEEDLE__TIMESTAMP:
    case NEEDLE__DURATION:
        return from->type == to->type ? convert_time : NULL;
    case NEEDLE__INT:
        return to->width == 8 && is_integer(from) ? convert_integer : NULL;
    case NEEDLE__FLOAT:
        return from->type == NEEDLE__FLOAT ? convert_float : NULL;
    case NEEDLE__DECIMAL:
        return from->type == NEEDLE__UTF8 || from->type == NEEDLE__DECIMAL ? convert_as_text : NULL;
    case NEEDLE__FIXED:
        return from->type == NEEDLE__BINARY ? convert_as_text : NULL;
    default:
        return NULL;
    }
}

static needle__column *leaf_of(needle__column *batch, const needle__path *path)
{
    for (size_t i = 0; i < path->depth; i++)
        batch = &batch->children[path->steps[i]];
    return batch;
}

static needle_status narrow_leaf(needle_sql_result *result, const needle__path *path, needle__field *field,
                                 const needle__field *wanted, needle_error *err)
{
    convert_fn convert = choose(field, wanted);
    if (!convert || needle__field_same(field, wanted, NEEDLE__BY_NAME))
        return NEEDLE_OK;
    needle__column *narrowed = needle__calloc(result->batch_count, sizeof *narrowed);
    needle_status st = narrowed ? NEEDLE_OK : needle__no_memory(err);
    uint64_t bytes = 0;
    for (size_t i = 0; st == NEEDLE_OK && i < result->batch_count; i++) {
        const needle__column *leaf = leaf_of(&result->batches[i], path);
        bytes += leaf->length * wanted->width; /* a null takes that much too */
        if (bytes > result->byte_limit)
            st = NEEDLE_EINVAL;
        if (st == NEEDLE_OK)
            st = needle__column_init(&narrowed[i], wanted, err);
        if (st == NEEDLE_OK)
            st = convert(&narrowed[i], leaf, err);
    }
    for (size_t i = 0; narrowed && i < result->batch_count; i++) {
        needle__column *leaf = leaf_of(&result->batches[i], path);
        needle__column_release(st == NEEDLE_OK ? leaf : &narrowed[i]);
        if (st == NEEDLE_OK) {
            *leaf = narrowed[i];
            leaf->field = field;
        }
    }
    free(narrowed);
    if (st == NEEDLE_OK)
        *field = (needle__field){field->name,
                                 wanted->type,
                                 wanted->width,
                                 wanted->precision,
                                 wanted->scale,
                                 .utc = wanted->utc,
                                 .nullable = field->nullable};
    return st == NEEDLE_ENOMEM ? st : NEEDLE_OK;
}

static needle_status narrow(needle_sql_result *result, needle__path *path, needle__field *field,
                            const needle__field *wanted, needle_error *err)
{
    if (!needle__field_is_nested(field))
        return narrow_leaf(result, path, field, wanted, err);
    if (field->type != wanted->type || field->child_count != wanted->child_count ||
        path->depth == NEEDLE__MAX_DEPTH)
        return NEEDLE_OK;
    size_t depth = path->depth++;
    for (size_t i = 0; i < field->child_count; i++) {
        path->steps[depth] = (uint32_t)i;
        NEEDLE__TRY(narrow(result, path, &field->children[i], &wanted->children[i], err));
    }
    path->depth--;
    return NEEDLE_OK;
}

needle_status needle__sql_narrow(needle_sql_result *result, needle_error *err)
{
    return narrow(result, &(needle__path){0}, &result->schema, &result->wanted, err);
}
