#include "index/format/covering.h"

#include <inttypes.h>

#include "base/json.h"
#include "base/memory.h"
#include "column/scalar.h"
#include "column/text.h"

enum { NS_PER_MS = 1000000, HAS_TIMES = 1, HAS_NULL_TIMES = 2 };

static int64_t to_ms(int64_t value, int64_t unit_ns)
{
    if (unit_ns >= NS_PER_MS) {
        __int128 ms = (__int128)value * (unit_ns / NS_PER_MS);
        return (int64_t)NEEDLE__MAX(NEEDLE__MIN(ms, INT64_MAX), INT64_MIN);
    }
    int64_t units = NS_PER_MS / unit_ns;
    return value / units - (value % units < 0);
}

void needle__time_bounds_add(needle__time_bounds *bounds, const needle__settings *settings,
                             const needle__column *column, size_t first, size_t count)
{
    int64_t low = INT64_MAX, high = INT64_MIN;
    if (column && column->null_count == 0 && column->field->width == 8 &&
        column->field->type != NEEDLE__UINT) {
        const int64_t *values = (const int64_t *)(const void *)column->data.data;
        for (size_t row = first; row < first + count; row++) {
            low = NEEDLE__MIN(low, values[row]);
            high = NEEDLE__MAX(high, values[row]);
        }
    } else {
        for (size_t row = first; row < first + count; row++) {
            if (!column || needle__column_is_null(column, row)) {
                bounds->nulls = true;
                continue;
            }
            int64_t value = needle__column_int(column, row);
            if (value < 0 && column->field->type == NEEDLE__UINT)
                value = INT64_MAX;
            low = NEEDLE__MIN(low, value);
            high = NEEDLE__MAX(high, value);
        }
    }
    if (!column || low > high)
        return;
    int64_t unit_ns = needle__settings_time_unit_ns(settings, column->field);
    low = to_ms(low, unit_ns);
    high = to_ms(high, unit_ns);
    bounds->min_ms = NEEDLE__MIN(bounds->min_ms, low);
    bounds->max_ms = NEEDLE__MAX(bounds->max_ms, high);
}

/* Makes `into` cover `more` too, borrowing its key. False if a sum overflows. */
static inline bool fold(needle__aggregate_kind kind, needle__covering_value *into,
                        const needle__covering_value *more)
{
    if (more->form == NEEDLE__TOTAL_NULL)
        return true;
    if (into->form != more->form) {
        *into = *more;
    } else if (more->form == NEEDLE__TOTAL_REAL) {
        into->real += more->real;
    } else if (more->form == NEEDLE__TOTAL_KEY) {
        int order = needle__bytes_compare(more->key, into->key);
        if (kind == NEEDLE__AGGREGATE_MIN ? order < 0 : order > 0)
            *into = *more;
    } else {
        return !__builtin_add_overflow(into->integer, more->integer, &into->integer);
    }
    return true;
}

static needle_status overflow(const needle__aggregate *aggregate, needle_error *err)
{
    return needle__fail(err, NEEDLE_ELIMIT, "the covering value \"%s\" of one key exceeds 128 bits",
                        aggregate->name);
}

static inline needle__covering_value term_at(const needle__column *column, size_t row)
{
    needle__covering_value term = {.form = NEEDLE__TOTAL_INTEGER};
    if (column->field->type == NEEDLE__FLOAT) {
        term.form = NEEDLE__TOTAL_REAL;
        term.real = needle__column_float(column, row);
    } else if (column->field->type == NEEDLE__DECIMAL) {
        term.form = NEEDLE__TOTAL_DECIMAL;
        term.scale = column->field->scale;
        memcpy(&term.integer, needle__column_value(column, row).next, sizeof term.integer);
    } else if (column->field->type == NEEDLE__DURATION) {
        term.form = NEEDLE__TOTAL_DECIMAL; /* of seconds */
        term.scale = column->field->scale;
        term.integer = needle__column_int(column, row);
    } else {
        int64_t value = needle__column_int(column, row);
        term.integer = column->field->type == NEEDLE__UINT ? (__int128)(uint64_t)value : value;
    }
    return term;
}

static bool add_extreme(needle__aggregate_kind kind, needle__covering_value *total,
                        const needle__column *column, size_t row, needle__arena *arena, needle__buf *scratch)
{
    scratch->size = 0;
    needle__key_encode(&column, 1, row, scratch);
    if (!needle__buf_reserve(scratch, 0) || scratch->failed)
        return false;
    needle__covering_value best = *total;
    fold(kind, &best,
         &(needle__covering_value){.key = needle__buf_bytes(scratch), .form = NEEDLE__TOTAL_KEY});
    if (best.key.next != scratch->data)
        return true;
    if (total->room <= scratch->size) {
        total->room = NEEDLE__MAX(2 * total->room, (scratch->size | 15) + 1);
        total->key.next = needle__arena_alloc(arena, total->room, 1);
        if (!total->key.next)
            return false;
    }
    memcpy((void *)total->key.next, scratch->data, scratch->size);
    total->key.left = scratch->size;
    total->form = NEEDLE__TOTAL_KEY;
    return true;
}

needle_status needle__covering_add(const needle__settings *settings, needle__covering *covering,
                                   const needle__column *const *columns, size_t first, size_t count,
                                   needle__arena *arena, needle__buf *scratch, needle_error *err)
{
    needle__time_bounds_add(&covering->times, settings, columns[needle__settings_time(settings)], first,
                            count);
    for (size_t i = 0; i < settings->aggregate_count; i++) {
        const needle__aggregate *aggregate = &settings->aggregates[i];
        const needle__column *column = aggregate->column >= 0 ? columns[aggregate->column] : NULL;
        for (size_t row = first; column && row < first + count; row++) {
            if (needle__column_is_null(column, row))
                continue;
            if (aggregate->kind >= NEEDLE__AGGREGATE_MIN) {
                if (!add_extreme(aggregate->kind, &covering->totals[i], column, row, arena, scratch))
                    return needle__no_memory(err);
                continue;
            }
            needle__covering_value term =
                aggregate->kind == NEEDLE__AGGREGATE_SUM
                    ? term_at(column, row)
                    : (needle__covering_value){.integer = 1, .form = NEEDLE__TOTAL_INTEGER};
            if (!fold(aggregate->kind, &covering->totals[i], &term))
                return overflow(aggregate, err);
        }
    }
    return NEEDLE_OK;
}

static void encode_times(const needle__time_bounds *times, needle__buf *out)
{
    bool any = times->min_ms <= times->max_ms;
    needle__buf_byte(out, (any ? HAS_TIMES : 0) | (times->nulls ? HAS_NULL_TIMES : 0));
    if (any) {
        needle__buf_varint(out, needle__zigzag(times->min_ms));
        needle__buf_varint(out, (uint64_t)times->max_ms - (uint64_t)times->min_ms);
    }
}

bool needle__covering_times(needle__bytes *stored, needle__time_bounds *out)
{
    uint64_t flags, low, width;
    if (!needle__bytes_varint(stored, &flags))
        return false;
    *out = NEEDLE__NO_TIMES;
    out->nulls = flags & HAS_NULL_TIMES;
    if (!(flags & HAS_TIMES))
        return true;
    if (!needle__bytes_varint(stored, &low) || !needle__bytes_varint(stored, &width))
        return false;
    out->min_ms = needle__unzigzag(low);
    out->max_ms = (int64_t)((uint64_t)out->min_ms + width);
    return true;
}

/* A varint of (size << 3 | form), a decimal's scale, and the bytes. An integer keeps only those it needs. */
static void encode_total(const needle__covering_value *total, needle__buf *out)
{
    needle__bytes bytes = {(const uint8_t *)&total->integer, 0};
    if (total->form == NEEDLE__TOTAL_KEY)
        bytes = total->key;
    else if (total->form == NEEDLE__TOTAL_REAL)
        bytes.left = sizeof total->real;
    else if (total->form != NEEDLE__TOTAL_NULL)
        for (__int128 rest = total->integer >> 7; bytes.left++, rest != 0 && rest != -1;)
            rest >>= 8;
    needle__buf_varint(out, bytes.left << 3 | total->form);
    if (total->form == NEEDLE__TOTAL_DECIMAL)
        needle__buf_varint(out, needle__zigzag(total->scale));
    needle__buf_append(out, bytes.next, bytes.left);
}

static bool decode_total(needle__bytes *in, needle__covering_value *out)
{
    uint64_t head, scale = 0;
    const uint8_t *bytes;
    if (!needle__bytes_varint(in, &head) || (head & 7) > NEEDLE__TOTAL_KEY ||
        ((head & 7) == NEEDLE__TOTAL_DECIMAL && !needle__bytes_varint(in, &scale)) || scale > UINT8_MAX ||
        !needle__bytes_take(in, head >> 3, &bytes))
        return false;
    size_t size = head >> 3;
    *out = (needle__covering_value){.form = (needle__covering_value_form)(head & 7),
                                    .scale = (int32_t)needle__unzigzag(scale)};
    if (out->form == NEEDLE__TOTAL_KEY) {
        out->key = (needle__bytes){bytes, size};
    } else if (size > 0 && size <= sizeof out->integer) {
        out->integer = bytes[size - 1] & 0x80 ? -1 : 0;
        memcpy(&out->integer, bytes, size);
    }
    return out->form == NEEDLE__TOTAL_KEY || size <= sizeof out->integer;
}

void needle__covering_encode(const needle__settings *settings, const needle__covering *covering,
                             needle__buf *out)
{
    encode_times(&covering->times, out);
    for (size_t i = 0; i < settings->aggregate_count; i++) {
        if (settings->aggregates[i].column >= 0)
            encode_total(&covering->totals[i], out);
    }
}

static needle_status damaged(needle_error *err)
{
    return needle__fail(err, NEEDLE_ECORRUPT, "the index holds damaged covering values");
}

static needle_status combine(const needle__settings *settings, needle__bytes a, needle__bytes b,
                             needle__buf *out, needle_error *err)
{
    needle__time_bounds left, right;
    if (!needle__covering_times(&a, &left) || !needle__covering_times(&b, &right))
        return damaged(err);
    encode_times(&(needle__time_bounds){NEEDLE__MIN(left.min_ms, right.min_ms),
                                        NEEDLE__MAX(left.max_ms, right.max_ms), left.nulls || right.nulls},
                 out);
    for (size_t i = 0; i < settings->aggregate_count; i++) {
        needle__covering_value total, more;
        if (settings->aggregates[i].column < 0)
            continue;
        if (!decode_total(&a, &total) || !decode_total(&b, &more))
            return damaged(err);
        if (!fold(settings->aggregates[i].kind, &total, &more))
            return overflow(&settings->aggregates[i], err);
        encode_total(&total, out);
    }
    return needle__buf_status(out, err);
}

needle_status needle__covering_combine(const needle__settings *settings, needle__bytes *into,
                                       needle__bytes more, needle__arena *arena, needle_error *err)
{
    if (into->left == 0) {
        *into = more;
        return NEEDLE_OK;
    }
    needle__buf both = {0};
    needle_status st = combine(settings, *into, more, &both, err);
    if (st == NEEDLE_OK)
        *into = (needle__bytes){needle__arena_copy(arena, both.data, both.size), both.size};
    needle__buf_release(&both);
    return st == NEEDLE_OK && !into->next ? needle__no_memory(err) : st;
}

/* A sum may have more digits than any column, so it is not rendered through one. */
static void render_number(const needle__covering_value *total, needle__buf *out)
{
    char digits[256];
    size_t count = 0, scale = (size_t)NEEDLE__MAX(total->scale, 0);
    unsigned __int128 rest =
        total->integer < 0 ? 0 - (unsigned __int128)total->integer : (unsigned __int128)total->integer;
    for (; rest > 0 || count <= scale; rest /= 10)
        digits[count++] = (char)('0' + (int)(rest % 10));
    const char *quote = total->form == NEEDLE__TOTAL_DECIMAL ? "\"" : "";
    needle__buf_printf(out, "%s%s", quote, total->integer < 0 ? "-" : "");
    for (; count > 0; count--) {
        if (count == scale)
            needle__buf_byte(out, '.');
        needle__buf_byte(out, (uint8_t)digits[count - 1]);
    }
    for (int32_t i = total->scale; i < 0 && total->integer != 0; i++)
        needle__buf_byte(out, '0');
    needle__buf_text(out, quote);
}

/* `field` is the table's, where the durations of some files may have become bare counts. */
static void render_sum(needle__covering_value total, const needle__field *field, needle__buf *out)
{
    char text[NEEDLE__SCALAR_TEXT];
    bool is_seconds = total.form == NEEDLE__TOTAL_DECIMAL && total.scale >= 0 && total.scale <= 9;
    if (is_seconds && field && field->type == NEEDLE__DURATION) {
        needle__json_quote(out, text,
                           (size_t)(needle__put_duration(text, total.integer, total.scale) - text));
        return;
    }
    if (field && field->type == NEEDLE__INT)
        total = (needle__covering_value){.integer = total.integer, .form = NEEDLE__TOTAL_INTEGER};
    render_number(&total, out);
}

/* As a row of that type would show it. */
static needle_status render_value(const needle__covering_value *total, const needle__field *field,
                                  needle__buf *out, needle_error *err)
{
    static const needle__field real = {.name = "", .type = NEEDLE__FLOAT, .width = 8};
    needle__column column = {0};
    needle__buf text = {0};
    needle_status st = needle__column_init(&column, total->form == NEEDLE__TOTAL_REAL ? &real : field, err);
    if (st == NEEDLE_OK && total->form == NEEDLE__TOTAL_REAL) {
        st = needle__column_append_value(&column, (needle__bytes){(const uint8_t *)&total->real, 8}, 1, err);
    } else if (st == NEEDLE_OK && needle__field_is_bytes(field)) {
        st = needle__column_append_value(&column, total->key, 1, err);
    } else if (st == NEEDLE_OK) {
        st = needle__key_format(&field, 1, total->key, &text, err);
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
        return damaged(err);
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
        needle__covering_value total = {.integer = rows, .form = NEEDLE__TOTAL_INTEGER};
        if (aggregate->column >= 0 && !decode_total(&stored, &total))
            return damaged(err);
        if (total.form == NEEDLE__TOTAL_NULL)
            needle__buf_text(json, aggregate->kind == NEEDLE__AGGREGATE_COUNT ? "0" : "null");
        else if (total.form < NEEDLE__TOTAL_REAL)
            render_sum(total, aggregate->column >= 0 ? paths[aggregate->column].field : NULL, json);
        else
            NEEDLE__TRY(render_value(&total, paths[aggregate->column].field, json, err));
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
