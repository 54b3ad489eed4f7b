/* `out` holds the finished rows, and perhaps one open row. The open row's key is already in the key
 * columns, and its events so far are in the last column's items or bytes, but the row has no offset and is
 * not counted yet. */
#include "prepare/events.h"

#include "base/json.h"
#include "base/memory.h"
#include "column/key.h"
#include "column/text.h"

enum { BATCH_BYTES = 1 << 20, STEP_ROWS = 1024 };

/* Well within what a reader takes as one row. They do not follow the budget, so the rows do not either. */
enum { LARGEST_ROW = 256 << 20, MOST_EVENTS = 1 << 24 };

struct needle__events {
    needle__events_options opts;
    needle__arena arena;
    needle__field schema;
    needle__path *key;
    size_t *others; /* the positions of the columns that are not the key */
    size_t other_count;
    needle__column out;
    needle__column *events;
    bool open;
    size_t open_rows;
    size_t bytes_before; /* of `events`, when the row was opened */
    bool warned_of_memory, warned_of_split;
};

static needle_status make_schema(needle__events *e, needle_error *err)
{
    const needle__field *from = e->opts.schema;
    size_t keys = e->opts.key.count;
    needle__field *columns = needle__arena_alloc(&e->arena, keys + 2 + from->child_count, sizeof *columns);
    e->others = needle__arena_alloc(&e->arena, from->child_count, sizeof *e->others);
    e->key = needle__arena_alloc(&e->arena, keys, sizeof *e->key);
    if (!columns || !e->others || !e->key)
        return needle__no_memory(err);
    needle__field *item = &columns[keys + 1], *members = item + 1;

    for (size_t i = 0; i < keys; i++) {
        const needle__path *path = &e->opts.key.paths[i];
        if (path->depth > 1 || strcmp(path->field->name, "events") == 0)
            return needle__fail(err, NEEDLE_EINVAL,
                                "with one row a key, key column \"%s\" must be neither inside a struct nor "
                                "named \"events\"",
                                path->field->name);
        columns[i] = *path->field;
        e->key[i] = (needle__path){.field = &columns[i], .depth = 1, .steps = {(uint32_t)i}};
    }
    for (size_t i = 0; i < from->child_count; i++) {
        bool is_key = false;
        for (size_t k = 0; k < keys; k++)
            is_key |= e->opts.key.paths[k].steps[0] == i;
        if (!is_key) {
            members[e->other_count] = from->children[i];
            e->others[e->other_count++] = i;
        }
    }
    if (e->other_count == 0 && e->opts.form == NEEDLE__EVENTS_LIST)
        return needle__fail(err, NEEDLE_EINVAL, "mode cogrouped needs a column besides the key");
    *item = (needle__field){"element", NEEDLE__STRUCT, .child_count = e->other_count, .children = members};
    if (e->opts.form == NEEDLE__EVENTS_JSON) /* plain text, since Polars reads the JSON type as bytes */
        columns[keys] = (needle__field){.name = "events", .type = NEEDLE__UTF8};
    else
        columns[keys] = (needle__field){"events", NEEDLE__LIST, .child_count = 1, .children = item};
    e->schema = (needle__field){"", NEEDLE__STRUCT, .child_count = keys + 1, .children = columns};
    return NEEDLE_OK;
}

needle_status needle__events_open(const needle__events_options *opts, needle__events **out, needle_error *err)
{
    *out = NULL;
    needle__events *e = needle__calloc(1, sizeof *e);
    if (!e)
        return needle__no_memory(err);
    e->opts = *opts;
    needle_status st = make_schema(e, err);
    if (st == NEEDLE_OK)
        st = needle__column_init(&e->out, &e->schema, err);
    if (st != NEEDLE_OK) {
        needle__events_close(e);
        return st;
    }
    e->events = &e->out.children[opts->key.count];
    *out = e;
    return NEEDLE_OK;
}

const needle__field *needle__events_schema(const needle__events *events)
{
    return &events->schema;
}

const needle__path *needle__events_key(const needle__events *events)
{
    return events->key;
}

void needle__events_close(needle__events *events)
{
    if (!events)
        return;
    needle__column_release(&events->out);
    needle__arena_release(&events->arena);
    free(events);
}

static needle_status emit(needle__events *e, needle_error *err)
{
    NEEDLE__TRY(e->opts.emit(e->opts.context, &e->out, err));
    needle__column_clear(&e->out);
    return NEEDLE_OK;
}

static needle_status open_row(needle__events *e, const needle__order_view *key, size_t row, needle_error *err)
{
    for (size_t i = 0; i < key->count; i++)
        NEEDLE__TRY(needle__column_append_slice(&e->out.children[i], key->parts[i], row, 1, err));
    e->open = true;
    e->open_rows = 0;
    e->bytes_before = needle__column_bytes(e->events);
    return NEEDLE_OK;
}

static needle_status close_row(needle__events *e, needle_error *err)
{
    bool json = e->opts.form == NEEDLE__EVENTS_JSON;
    if (json && !needle__buf_byte(&e->events->data, ']'))
        return needle__no_memory(err);
    size_t end = json ? e->events->data.size : e->events->children[0].length;
    size_t start = e->events->length ? (size_t)needle__column_offsets(e->events)[e->events->length] : 0;
    int32_t *offsets;
    NEEDLE__TRY(needle__column_grow_offsets(e->events, 1, end - start, &offsets, err));
    offsets[1] = (int32_t)end;
    NEEDLE__TRY(needle__column_commit(e->events, NULL, 1, err));
    NEEDLE__TRY(needle__column_commit(&e->out, NULL, 1, err));
    e->open = false;
    size_t bytes = needle__column_bytes(e->events);
    if (bytes - e->bytes_before > e->opts.memory_bytes && !e->warned_of_memory) {
        needle__control_log(e->opts.control, NEEDLE_LOG_WARNING,
                            "a key has %zu bytes of events, and its row must be held whole, so memory use "
                            "may pass the budget",
                            bytes - e->bytes_before);
        e->warned_of_memory = true;
    }
    return bytes >= NEEDLE__MIN(e->opts.memory_bytes / 8, BATCH_BYTES) ? emit(e, err) : NEEDLE_OK;
}

static needle_status add_json(needle__events *e, const needle__column *batch, size_t first, size_t count,
                              needle_error *err)
{
    needle__buf *out = &e->events->data;
    for (size_t row = first; row < first + count; row++) {
        needle__buf_text(out, e->open_rows == 0 && row == first ? "[{" : ",{");
        for (size_t i = 0; i < e->other_count; i++) {
            const needle__column *column = &batch->children[e->others[i]];
            needle__json_next(out, column->field->name);
            needle__text_json(column, row, out);
        }
        needle__json_close(out, '}');
    }
    return needle__buf_status(out, err);
}

static needle_status add_items(needle__events *e, const needle__column *batch, size_t first, size_t count,
                               needle_error *err)
{
    needle__column *items = &e->events->children[0];
    for (size_t i = 0; i < e->other_count; i++)
        NEEDLE__TRY(needle__column_append_slice(&items->children[i], &batch->children[e->others[i]], first,
                                                count, err));
    return needle__column_commit(items, NULL, count, err);
}

static bool continues_open_row(needle__events *e, const needle__order_view *key, size_t row)
{
    needle__order_view last;
    needle__order_bind(&(needle__row_order){e->key, key->count}, &e->out, &last);
    if (needle__order_compare(&last, e->out.length, key, row) != 0)
        return false;
    if (needle__column_bytes(e->events) - e->bytes_before < LARGEST_ROW && e->open_rows < MOST_EVENTS)
        return true;
    if (!e->warned_of_split)
        needle__control_log(
            e->opts.control, NEEDLE_LOG_WARNING,
            "a key has more than one row can hold (%d MiB, or %d events), so it takes several rows",
            LARGEST_ROW >> 20, MOST_EVENTS);
    e->warned_of_split = true;
    return false;
}

needle_status needle__events_add(needle__events *events, const needle__column *batch, needle_error *err)
{
    needle__order_view key;
    needle__order_bind(&events->opts.key, batch, &key);
    for (size_t row = 0, end = 0; row < batch->length;) {
        if (row == end)
            end = key.count ? needle__key_next_change(key.parts, key.count, row) : batch->length;
        if (events->open && !continues_open_row(events, &key, row))
            NEEDLE__TRY(close_row(events, err));
        if (!events->open)
            NEEDLE__TRY(open_row(events, &key, row, err));
        size_t count = NEEDLE__MIN(end - row, (size_t)STEP_ROWS);
        NEEDLE__TRY((events->opts.form == NEEDLE__EVENTS_JSON ? add_json : add_items)(events, batch, row,
                                                                                      count, err));
        events->open_rows += count;
        row += count;
    }
    return NEEDLE_OK;
}

needle_status needle__events_finish(needle__events *events, needle_error *err)
{
    if (events->open)
        NEEDLE__TRY(close_row(events, err));
    return events->out.length > 0 ? emit(events, err) : NEEDLE_OK;
}
