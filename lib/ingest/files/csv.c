#include "ingest/files/csv.h"

#include "base/memory.h"
#include "ingest/files/csv_value.h"
#include "lake/write/append.h"

enum { SHOWN_BYTES = 100 };

#define QUOTES_ARE_TEXT "if quotes in this file are plain text, give --quoting none"

static bool is_line_end(char c)
{
    return c == '\n' || c == '\r';
}

static const char *pass_blanks(const char *p, const char *end, char separator)
{
    while (p < end && *p == ' ' && separator != ' ')
        p++;
    return p;
}

/* The quote that closes a cell whose text starts at `p`; NULL if there is none. */
static const char *closing_quote(const char *p, const char *end)
{
    while ((p = memchr(p, '"', (size_t)(end - p))) && p + 1 < end && p[1] == '"')
        p += 2;
    return p;
}

static bool opens_cell(const char *text, const char *quote, char separator)
{
    while (quote > text && quote[-1] == ' ' && separator != ' ')
        quote--;
    return quote == text || quote[-1] == separator || is_line_end(quote[-1]);
}

size_t needle__csv_whole_records(const needle__dialect *dialect, const char *text, size_t size)
{
    const char *end = text + size, *whole = text;
    for (const char *p = text; p < end; p++) {
        const char *quote = dialect->csv.syntax.unquoted ? NULL : memchr(p, '"', (size_t)(end - p));
        const char *last = memrchr(p, dialect->newline, (size_t)((quote ? quote : end) - p));
        whole = last ? last + 1 : whole;
        p = quote && opens_cell(text, quote, dialect->csv.syntax.separator) ? closing_quote(quote + 1, end)
                                                                            : quote;
        if (!p)
            break;
    }
    return (size_t)(whole - text);
}

static needle_text undouble_quotes(needle_text text, needle__buf *spill)
{
    if (!memchr(text.data, '"', text.size))
        return text;
    spill->size = 0;
    if (!needle__buf_reserve(spill, text.size))
        return text;
    char *start = (char *)spill->data, *out = start;
    for (size_t i = 0; i < text.size; i += 1 + (text.data[i] == '"'))
        *out++ = text.data[i];
    return (needle_text){start, (size_t)(out - start)};
}

/* Looks at eight bytes at a time. Subtracting sets the top bit of the first byte that was zero. */
static const char *cell_end(const char *p, const char *end, char separator)
{
    const uint64_t ones = 0x0101010101010101;
    for (uint64_t word; end - p >= 8; p += 8) {
        memcpy(&word, p, sizeof word);
        uint64_t a = word ^ ones * (uint8_t)separator, b = word ^ ones * '\n', c = word ^ ones * '\r';
        uint64_t found = (((a - ones) & ~a) | ((b - ones) & ~b) | ((c - ones) & ~c)) & ones * 0x80;
        if (found)
            return p + __builtin_ctzll(found) / 8;
    }
    while (p < end && *p != separator && !is_line_end(*p))
        p++;
    return p;
}

const char *needle__csv_cell_next(needle_text *in, needle__csv_syntax syntax, needle__buf *spill,
                                  needle__csv_cell *out)
{
    char separator = syntax.separator;
    const char *end = in->data + in->size, *p = pass_blanks(in->data, end, separator);
    *out = (needle__csv_cell){
        .text = {in->data, 0}, .quoted = p < end && *p == '"' && !syntax.unquoted, .last = true};
    if (out->quoted) {
        const char *close = closing_quote(p + 1, end);
        if (!close)
            return "a quote is never closed; " QUOTES_ARE_TEXT;
        out->text = undouble_quotes((needle_text){p + 1, (size_t)(close - p - 1)}, spill);
        p = pass_blanks(close + 1, end, separator);
        if (p < end && *p != separator && !is_line_end(*p))
            return "text follows a closing quote; inside quotes, write a quote twice, or " QUOTES_ARE_TEXT;
    } else {
        p = cell_end(p, end, separator);
        out->text.size = (size_t)(p - in->data);
    }
    out->last = p == end || *p != separator;
    *in = needle__substring_from(*in, (size_t)(p - in->data) + !out->last);
    return NULL;
}

static needle_status name_column(const needle__dialect *dialect, size_t field, needle_status st,
                                 needle_error *err)
{
    ptrdiff_t column = field < dialect->csv.field_count ? dialect->csv.columns[field] : -1;
    if (st != NEEDLE_EINVAL)
        return st;
    return column < 0 ? needle__error_prefix(err, st, "column %zu", field + 1)
                      : needle__error_prefix(err, st, "column \"%s\"", dialect->validator->names[column]);
}

static needle_status leave_out_nameless(const needle__input_rules *rules, size_t field, needle_error *err)
{
    char name[sizeof "(column )" + NEEDLE__SCALAR_TEXT];
    if (!rules->ignore_unknown)
        return needle__fail(err, NEEDLE_EINVAL,
                            "column %zu has a value but no name; name it, or ignore unknown columns",
                            field + 1);
    char *end = stpcpy(needle__put_uint(stpcpy(name, "(column "), field + 1), ")");
    needle__input_warnings_add_ignored(rules->warnings, NULL, (needle_text){name, (size_t)(end - name)});
    return NEEDLE_OK;
}

static bool is_padded(needle_text text)
{
    return needle__is_padded((needle__bytes){(const uint8_t *)text.data, text.size});
}

static bool holds_any(needle_text text, const char *special)
{
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] && strchr(special, text.data[i]))
            return true;
    }
    return false;
}

/* Whether a record shows that its writer quotes cells whatever they hold. */
static bool quotes_by_habit(const needle__dialect *dialect, needle_text record)
{
    needle__buf spill = {0};
    bool habit = false;
    for (needle__csv_cell cell = {0}; !cell.last && !habit;) {
        if (needle__csv_cell_next(&record, dialect->csv.syntax, &spill, &cell))
            break;
        habit = cell.quoted && cell.text.size > 0 && !is_padded(cell.text) &&
                !holds_any(cell.text, NEEDLE__USUAL_SEPARATORS "\"\r\n");
    }
    needle__buf_release(&spill);
    return habit;
}

/* Quotes show that a blank is meant only where nothing else explains them. */
static bool quotes_keep_blank(const needle__dialect *dialect, needle_text record, needle_text text)
{
    const char special[] = {dialect->csv.syntax.separator, '"', '\r', '\n', 0};
    return dialect->flags & NEEDLE_INGEST_QUOTED ||
           !(holds_any(text, special) || quotes_by_habit(dialect, dialect->csv.header) ||
             quotes_by_habit(dialect, record));
}

/* Dropping the blank could give the row to another tenant, and keeping it could make a new one. */
static needle_status check_key_padding(const needle__dialect *dialect, needle_text record, size_t position,
                                       needle__csv_cell cell, needle_error *err)
{
    const needle__row_validator *validator = dialect->validator;
    if (position != validator->keys[NEEDLE__PACKING_KEY].column &&
        position != validator->keys[NEEDLE__LOOKUP_KEY].column)
        return NEEDLE_OK;
    if (!is_padded(cell.text) || (cell.quoted && quotes_keep_blank(dialect, record, cell.text)))
        return NEEDLE_OK;
    return needle__fail(
        err, NEEDLE_EINVAL,
        "column \"%s\": \"%.*s\" has a blank around it, which would make it another key; remove "
        "the blank, or to keep it, %sgive --quoting csv",
        validator->names[position], (int)NEEDLE__MIN(cell.text.size, SHOWN_BYTES), cell.text.data,
        cell.quoted ? "" : "put the cell in quotes and ");
}

/* An empty cell is null, except that a quoted one is empty text. */
static needle_status store_cell(const needle__dialect *dialect, needle__parse_tools *tools,
                                needle_text record, size_t field, needle__csv_cell cell,
                                needle__column *batch, needle_error *err)
{
    ptrdiff_t position = dialect->csv.columns[field];
    if (position == NEEDLE__FIELD_NAMELESS && needle__substring_trim(cell.text).size > 0)
        return leave_out_nameless(&dialect->validator->rules, field, err);
    if (position < 0)
        return NEEDLE_OK;
    needle__column *column = &batch->children[position];
    needle__type type = column->field->type;
    if (type != NEEDLE__UTF8 || (dialect->csv.padded && !cell.quoted))
        cell.text = needle__substring_trim(cell.text);
    if (cell.text.size == 0 && !(cell.quoted && (type == NEEDLE__UTF8 || type == NEEDLE__BINARY)))
        return needle__column_append_nulls(column, 1, err);
    if (type == NEEDLE__UTF8)
        NEEDLE__TRY(check_key_padding(dialect, record, (size_t)position, cell, err));
    if (type == NEEDLE__JSON || needle__field_is_nested(column->field))
        return needle__json_rows_value(tools->json, cell.text, batch, (size_t)position, err);
    return name_column(
        dialect, field,
        needle__field_is_bytes(column->field)
            ? needle__append_text(column, cell.text, &dialect->validator->rules, &tools->room, err)
            : needle__csv_value_append(dialect, tools, cell.text, batch, (size_t)position, err),
        err);
}

/* A record with the wrong number of cells is reported as that, and not by the value that it has shifted. */
static needle_status check_cell_count(const needle__dialect *dialect, needle__buf *spill, needle_text record,
                                      needle_error *err)
{
    needle__csv_cell cell = {0};
    size_t count = 0;
    for (; !cell.last; count++) {
        if (needle__csv_cell_next(&record, dialect->csv.syntax, spill, &cell))
            return NEEDLE_EINVAL;
    }
    if (count != dialect->csv.field_count)
        needle__error_set(err, NEEDLE_EINVAL, "the line has %zu column%s, and the header has %zu", count,
                          count == 1 ? "" : "s", dialect->csv.field_count);
    return NEEDLE_EINVAL;
}

static needle_status parse_record(const needle__dialect *dialect, needle__parse_tools *tools, needle_text *in,
                                  needle__column *batch, needle_error *err)
{
    needle__csv_cell cell = {0};
    const needle_text record = *in;
    size_t field = 0;
    for (; !cell.last && field < dialect->csv.field_count; field++) {
        const char *why = needle__csv_cell_next(in, dialect->csv.syntax, &tools->cell, &cell);
        NEEDLE__TRY(needle__buf_status(&tools->cell, err));
        if (why)
            return name_column(dialect, field, needle__fail(err, NEEDLE_EINVAL, "%s", why), err);
        NEEDLE__TRY(store_cell(dialect, tools, record, field, cell, batch, err));
    }
    if (!cell.last || field < dialect->csv.field_count)
        return needle__fail(err, NEEDLE_EINVAL, "the line has more columns than the header");
    for (size_t i = 0; i < dialect->csv.absent_count; i++)
        NEEDLE__TRY(needle__row_validator_fill(dialect->validator, batch, dialect->csv.absent[i], 1, err));
    batch->length++;
    return needle__row_validator_check(dialect->validator, batch, batch->length - 1, dialect->now_ms,
                                       &tools->scratch, needle__json_rows_computed_columns(tools->json), err);
}

/* Passes line ends, and lines that hold only blanks and separators. */
static needle_text next_record(needle_text in, char separator)
{
    size_t start = 0;
    for (size_t i = 0; i < in.size; i++) {
        char c = in.data[i];
        if (is_line_end(c))
            start = i + 1;
        else if (c != ' ' && c != '\t' && c != separator)
            return needle__substring_from(in, start);
    }
    return needle__substring_from(in, in.size);
}

static bool is_header(needle_text header, needle_text in)
{
    if (in.size >= 3 && memcmp(in.data, "\xef\xbb\xbf", 3) == 0)
        in = needle__substring_from(in, 3);
    return in.size >= header.size && memcmp(in.data, header.data, header.size) == 0 &&
           (in.size == header.size || is_line_end(in.data[header.size]));
}

static needle_text first_line(needle_text text)
{
    size_t size = 0;
    while (size < text.size && !is_line_end(text.data[size]))
        size++;
    return (needle_text){text.data, size};
}

static size_t count_of(needle_text text, char wanted)
{
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++)
        count += text.data[i] == wanted;
    return count;
}

/* Many writers of tabs and bars never quote, so a quote that opens one cell and a quote that ends a cell
 * further down can pass for a pair. Then the first and last of the lines that they join are each a whole row.
 */
static bool may_merge_rows(const needle__dialect *dialect, needle_text record)
{
    char separator = dialect->csv.syntax.separator;
    if (separator == ',' || separator == ';' || dialect->flags & NEEDLE_INGEST_QUOTED)
        return false;
    const char *last = memrchr(record.data, dialect->newline, record.size);
    if (!last)
        return false;
    size_t separators = dialect->csv.field_count - 1;
    return count_of(first_line(record), separator) == separators &&
           count_of(needle__substring_from(record, (size_t)(last - record.data)), separator) == separators;
}

needle_status needle__csv_parse(const needle__dialect *dialect, needle__parse_tools *tools, needle_text *in,
                                needle__column *batch, needle_error *err)
{
    while ((*in = next_record(*in, dialect->csv.syntax.separator)).size > 0) {
        needle_text rest = *in;
        size_t rows = batch->length;
        tools->record = in->data;
        if (dialect->csv.field_count > 1 && is_header(dialect->csv.header, rest))
            return needle__fail(err, NEEDLE_EINVAL,
                                "the line repeats the header; if files were joined, give them one by one");
        needle_status st = parse_record(dialect, tools, &rest, batch, err);
        if (st != NEEDLE_OK)
            needle__column_truncate(batch, rows);
        if (may_merge_rows(dialect, (needle_text){in->data, in->size - rest.size})) {
            tools->whole_file = true;
            return needle__fail(
                err, NEEDLE_EINVAL,
                "a quote here and one further down would join several rows into one; " QUOTES_ARE_TEXT
                ", and if they do enclose a cell, --quoting csv");
        }
        if (st != NEEDLE_OK)
            return st == NEEDLE_EINVAL ? check_cell_count(dialect, &tools->cell, *in, err) : st;
        *in = rest;
    }
    return NEEDLE_OK;
}

size_t needle__csv_bad_record_size(const needle__dialect *dialect, needle__buf *spill, needle_text in)
{
    needle_text rest = in, line = first_line(in);
    for (needle__csv_cell cell = {0}; !cell.last;) {
        if (needle__csv_cell_next(&rest, dialect->csv.syntax, spill, &cell))
            return count_of(line, '"') % 2 == 0 ? line.size : 0;
    }
    needle_text record = {in.data, in.size - rest.size};
    return may_merge_rows(dialect, record) ? 0 : record.size;
}

static void append_after_reason(const needle__dialect *dialect, needle_text record, needle__buf *out)
{
    needle__buf_byte(out, (uint8_t)dialect->csv.syntax.separator);
    needle__buf_text(out, dialect->csv.padded ? " " : "");
    needle__buf_append(out, record.data, record.size);
    needle__buf_byte(out, (uint8_t)dialect->newline);
}

/* The reason comes first, where it stays in its column however many cells the record has. */
void needle__csv_set_aside(const needle__dialect *dialect, needle_text record, const char *reason,
                           needle__buf *out)
{
    needle__csv_syntax syntax = dialect->csv.syntax;
    const char *quote = syntax.unquoted ? "" : "\"";
    needle__buf_text(out, quote);
    for (const char *c = reason; *c; c++) {
        needle__buf_text(out, *c == '"' ? quote : "");
        needle__buf_byte(out, syntax.unquoted && *c == syntax.separator ? '?' : (uint8_t)*c);
    }
    needle__buf_text(out, quote);
    append_after_reason(dialect, record, out);
}

void needle__csv_set_aside_header(const needle__dialect *dialect, needle__buf *out)
{
    if (!strchr(NEEDLE__USUAL_SEPARATORS, dialect->csv.syntax.separator))
        needle__buf_printf(out, "sep=%c%c", dialect->csv.syntax.separator, dialect->newline);
    needle__buf_text(out, NEEDLE__REASON_COLUMN);
    append_after_reason(dialect, dialect->csv.header, out);
}
