#include "column/terminal.h"

#include "base/escape.h"
#include "base/memory.h"
#include "column/text.h"

enum { HELD_ROWS = 1000, HELD_BYTES = 4 << 20, GAP = 2 };
enum { WIDEST = 80 }; /* a longer value pushes the rest of its own row aside, not every row */

/* Returns the cells of a terminal that the result takes. */
static size_t escape(needle__bytes text, needle__buf *out)
{
    char scratch[NEEDLE__ESCAPE_SIZE];
    size_t width = 0;
    while (text.left > 0) {
        needle__bytes shown = needle__escape_next(&text, scratch, &width);
        needle__buf_append(out, shown.next, shown.left);
    }
    return width;
}

static void pad(needle__buf *out, char filler, size_t count)
{
    uint8_t *p = needle__buf_extend(out, count);
    if (p)
        memset(p, filler, count);
}

static void put_cell(const needle__terminal *table, size_t column, needle__bytes text, size_t width,
                     needle__buf *out)
{
    needle__type type = table->schema->children[column].type;
    bool is_number = type >= NEEDLE__INT && type <= NEEDLE__DECIMAL;
    size_t spare = table->widths[column] - NEEDLE__MIN(width, table->widths[column]);
    pad(out, ' ', is_number ? spare : 0);
    needle__buf_append(out, text.next, text.left);
    if (column + 1 < table->schema->child_count)
        pad(out, ' ', (is_number ? 0 : spare) + GAP);
    else
        needle__buf_byte(out, '\n');
}

static void add_cell(needle__terminal *table, size_t column, needle__bytes text, needle__buf *out)
{
    table->escaped.size = 0;
    size_t width = escape(text, &table->escaped);
    if (table->streaming) {
        put_cell(table, column, needle__buf_bytes(&table->escaped), width, out);
        return;
    }
    table->widths[column] = NEEDLE__MAX(table->widths[column], NEEDLE__MIN(width, WIDEST));
    needle__buf_varint(&table->held, width);
    needle__buf_sized(&table->held, table->escaped.data, table->escaped.size);
}

static needle_status start(needle__terminal *table, needle_error *err)
{
    if (table->widths)
        return NEEDLE_OK;
    table->widths = needle__calloc(table->schema->child_count, sizeof *table->widths);
    if (!table->widths)
        return needle__no_memory(err);
    for (size_t i = 0; i < table->schema->child_count; i++) {
        const char *name = table->schema->children[i].name;
        add_cell(table, i, (needle__bytes){(const uint8_t *)name, strlen(name)}, NULL);
    }
    return NEEDLE_OK;
}

static void put_rule(const needle__terminal *table, needle__buf *out)
{
    for (size_t i = 0; i < table->schema->child_count; i++) {
        pad(out, ' ', i > 0 ? GAP : 0);
        pad(out, '-', table->widths[i]);
    }
    needle__buf_byte(out, '\n');
}

static void put_held(needle__terminal *table, needle__buf *out)
{
    needle__bytes held = needle__buf_bytes(&table->held), text;
    size_t columns = table->schema->child_count;
    uint64_t width;
    for (size_t i = 0;
         columns > 0 && needle__bytes_varint(&held, &width) && needle__bytes_sized(&held, &text); i++) {
        put_cell(table, i % columns, text, width, out);
        if (i + 1 == columns)
            put_rule(table, out);
    }
    table->held.size = 0;
    table->streaming = true;
}

static needle_status status_of(const needle__terminal *table, const needle__buf *out, needle_error *err)
{
    if (table->held.failed || table->plain.failed || table->escaped.failed)
        return needle__no_memory(err);
    return needle__buf_status(out, err);
}

needle_status needle__terminal_rows(needle__terminal *table, const needle__column *batch, size_t first,
                                    size_t count, needle__buf *out, needle_error *err)
{
    NEEDLE__TRY(start(table, err));
    for (size_t row = first; row < first + count; row++) {
        for (size_t i = 0; i < table->schema->child_count; i++) {
            table->plain.size = 0;
            if (needle__column_is_null(&batch->children[i], row))
                needle__buf_text(&table->plain, "NULL");
            needle__text_format(&batch->children[i], row, &table->plain);
            add_cell(table, i, needle__buf_bytes(&table->plain), out);
        }
        NEEDLE__TRY(status_of(table, out, err));
        if (!table->streaming && (++table->held_rows == HELD_ROWS || table->held.size >= HELD_BYTES))
            put_held(table, out);
    }
    return status_of(table, out, err);
}

needle_status needle__terminal_end(needle__terminal *table, needle__buf *out, needle_error *err)
{
    NEEDLE__TRY(start(table, err));
    NEEDLE__TRY(status_of(table, out, err));
    put_held(table, out);
    needle__terminal_release(table);
    return needle__buf_status(out, err);
}

void needle__terminal_release(needle__terminal *table)
{
    free(table->widths);
    needle__buf_release(&table->held);
    needle__buf_release(&table->plain);
    needle__buf_release(&table->escaped);
    *table = (needle__terminal){.schema = table->schema};
}
