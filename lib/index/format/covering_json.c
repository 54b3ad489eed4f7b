#include "index/format/covering_json.h"

#include <inttypes.h>

#include "base/json.h"
#include "base/memory.h"
#include "column/scalar.h"
#include "column/text.h"

/* A sum may have more digits than any column, so it is not rendered through one. */
static void render_number(const needle__covering_value *value, needle__buf *out)
{
    char digits[256];
    size_t count = 0, scale = (size_t)NEEDLE__MAX(value->scale, 0);
    unsigned __int128 rest =
        value->integer < 0 ? 0 - (unsigned __int128)value->integer : (unsigned __int128)value->integer;
    for (; rest > 0 || count <= scale; rest /= 10)
        digits[count++] = (char)('0' + (int)(rest % 10));
    const char *quote = value->form == NEEDLE__COVERING_DECIMAL ? "\"" : "";
    needle__buf_printf(out, "%s%s", quote, value->integer < 0 ? "-" : "");
    for (; count > 0; count--) {
        if (count == scale)
            needle__buf_byte(out, '.');
        needle__buf_byte(out, (uint8_t)digits[count - 1]);
    }
    for (int32_t i = value->scale; i < 0 && value->integer != 0; i++)
        needle__buf_byte(out, '0');
    needle__buf_text(out, quote);
}

/* `field` is the table's, where the durations of some files may have become bare counts. */
static void render_sum(needle__covering_value value, const needle__field *field, needle__buf *out)
{
    char text[NEEDLE__SCALAR_TEXT];
    bool is_seconds = value.form == NEEDLE__COVERING_DECIMAL && value.scale >= 0 && value.scale <= 9;
    if (is_seconds && field && field->type == NEEDLE__DURATION) {
        needle__json_quote(out, text,
                           (size_t)(needle__put_duration(text, value.integer, value.scale) - text));
        return;
    }
    if (field && field->type == NEEDLE__INT)
        value = (needle__covering_value){.integer = value.integer, .form = NEEDLE__COVERING_INTEGER};
    render_number(&value, out);
}

/* As a row of that type would show it. */
static needle_status render_value(const needle__covering_value *value, const needle__field *field,
                                  needle__buf *out, needle_error *err)
{
    static const needle__field real = {.name = "", .type = NEEDLE__FLOAT, .width = 8};
    needle__column column = {0};
    needle__buf text = {0};
    needle_status st =
        needle__column_init(&column, value->form == NEEDLE__COVERING_REAL ? &real : field, err);
    if (st == NEEDLE_OK && value->form == NEEDLE__COVERING_REAL) {
        st = needle__column_append_value(&column, (needle__bytes){(const uint8_t *)&value->real, 8}, 1, err);
    } else if (st == NEEDLE_OK && needle__field_is_bytes(field)) {
        st = needle__column_append_value(&column, value->key, 1, err);
    } else if (st == NEEDLE_OK) {
        st = needle__key_format(&field, 1, value->key, &text, err);
        if (st == NEEDLE_OK)
            st = needle__text_parse(&column, (needle_text){needle__buf_string(&text), text.size}, 1, err);
    }
    if (st == NEEDLE_OK)
        needle__text_json(&column, 0, out);
    needle__buf_release(&text);
    needle__column_release(&column);
    return st;
}

static needle_status visit_all(const needle__settings *settings, const needle__path *paths,
                               needle__bytes stored, uint64_t rows, needle__covering_fn visit, void *context,
                               needle__buf *json, needle_error *err)
{
    needle__time_bounds times;
    if (!needle__covering_times(&stored, &times))
        return needle__covering_damaged(err);
    bool timed = paths[needle__settings_time(settings)].field != NULL;
    for (int end = 0; timed && end < 2; end++, json->size = 0) {
        if (times.min_ms <= times.max_ms)
            needle__buf_printf(json, "%" PRId64, end ? times.max_ms : times.min_ms);
        else
            needle__buf_text(json, "null");
        NEEDLE__TRY(needle__buf_status(json, err));
        visit(context, end ? "max_ts" : "min_ts", (needle_text){(const char *)json->data, json->size});
    }
    /* The standard aggregates count only in a table that has their columns. */
    size_t last = settings->column_count - 1;
    if (settings->columns[last].role == NEEDLE__ROLE_INPUT && settings->columns[last].implied &&
        (!timed || !paths[last].field))
        return NEEDLE_OK;

    for (size_t i = 0; i < settings->aggregate_count; i++, json->size = 0) {
        const needle__aggregate *aggregate = &settings->aggregates[i];
        needle__covering_value value = {.integer = rows, .form = NEEDLE__COVERING_INTEGER};
        if (aggregate->column >= 0 && !needle__covering_decode_value(&stored, &value))
            return needle__covering_damaged(err);
        if (value.form == NEEDLE__COVERING_NULL)
            needle__buf_text(json, aggregate->kind == NEEDLE__AGGREGATE_COUNT ? "0" : "null");
        else if (value.form < NEEDLE__COVERING_REAL)
            render_sum(value, aggregate->column >= 0 ? paths[aggregate->column].field : NULL, json);
        else
            NEEDLE__TRY(render_value(&value, paths[aggregate->column].field, json, err));
        NEEDLE__TRY(needle__buf_status(json, err));
        visit(context, aggregate->name, (needle_text){(const char *)json->data, json->size});
    }
    return NEEDLE_OK;
}

needle_status needle__covering_visit(const needle__settings *settings, const needle__path *paths,
                                     needle__bytes stored, uint64_t rows, needle__covering_fn visit,
                                     void *context, needle_error *err)
{
    needle__buf json = {0};
    needle_status st = visit_all(settings, paths, stored, rows, visit, context, &json, err);
    needle__buf_release(&json);
    return st;
}
