#include "ingest/files/csv_header.h"

#include "base/memory.h"
#include "ingest/files/csv.h"

enum { LONGEST_RESPELLED = 256, MOST_TITLE_LINES = 20 };

/* "User ID" and "user-id" both mean user_id, unless the table has the very name. */
static ptrdiff_t find_column(const needle__row_validator *validator, needle_text name)
{
    char respelled[LONGEST_RESPELLED];
    ptrdiff_t found = needle__row_validator_find_column(validator, name);
    name = needle__substring_trim(name);
    found = found < 0 ? needle__row_validator_find_column(validator, name) : found;
    if (found >= 0 || name.size > sizeof respelled)
        return found;
    for (size_t i = 0; i < name.size; i++)
        respelled[i] = (char)(name.data[i] == ' ' || name.data[i] == '-' ? '_' : name.data[i]);
    return needle__row_validator_find_column(validator, (needle_text){respelled, name.size});
}

/* One line, read as a header. */
typedef struct {
    needle__csv_syntax syntax;
    size_t names;
    size_t filled; /* those that are not blank */
    size_t known;
} reading;

static reading try_syntax(const needle__row_validator *validator, needle_text in, needle__csv_syntax syntax,
                          needle__buf *spill)
{
    reading result = {.syntax = syntax};
    for (needle__csv_cell cell = {0}; !cell.last; result.names++) {
        if (needle__csv_cell_next(&in, syntax, spill, &cell))
            return (reading){.syntax = syntax};
        result.filled += needle__substring_trim(cell.text).size > 0;
        result.known += find_column(validator, cell.text) >= 0;
    }
    return result;
}

/* With the separator that is given, or else the one by which the line names the most columns of the table. */
static reading read_line(const needle__dialect *dialect, needle_text in, needle__buf *spill)
{
    needle__csv_syntax syntax = dialect->csv.syntax;
    if (syntax.separator)
        return try_syntax(dialect->validator, in, syntax, spill);
    reading best = {.syntax = {',', syntax.unquoted}};
    for (const char *separator = NEEDLE__USUAL_SEPARATORS; *separator; separator++) {
        syntax.separator = *separator;
        reading own = try_syntax(dialect->validator, in, syntax, spill);
        if (own.known > best.known || (own.known == best.known && own.names > best.names))
            best = own;
    }
    return best;
}

static void pass_blank_lines(needle_text *in)
{
    size_t start = 0, i = 0;
    for (; i < in->size && in->data[i] && strchr(" \t\r\n", in->data[i]); i++)
        start = in->data[i] == '\n' || in->data[i] == '\r' ? i + 1 : start;
    *in = needle__substring_from(*in, i == in->size ? i : start);
}

/* Consumes a line such as "sep=;", which spreadsheets read and write, and gives its separator, or 0. */
static char take_declaration(needle_text *in)
{
    size_t quotes = in->size > 0 && in->data[0] == '"', size = sizeof "sep=" + 2 * quotes;
    if (in->size <= size || !needle__substring_is("sep=", (needle_text){in->data + quotes, 4}) ||
        (in->data[size] != '\n' && in->data[size] != '\r'))
        return 0;
    char separator = in->data[quotes + 4];
    *in = needle__substring_from(*in, size);
    pass_blank_lines(in);
    return separator;
}

static needle_text next_line(needle_text in)
{
    while (in.size > 0 && in.data[0] != '\n' && in.data[0] != '\r')
        in = needle__substring_from(in, 1);
    pass_blank_lines(&in);
    return in;
}

/* Whether the line before `header` is blank, or holds only separators. */
static bool follows_gap(const needle__dialect *dialect, const char *start, const char *header, char separator)
{
    size_t line_ends = 0;
    for (const char *c = header; c > start && (c[-1] == separator || (c[-1] && strchr(" \t\r\n", c[-1])));
         c--)
        line_ends += c[-1] == dialect->newline;
    return line_ends > 1;
}

/* Lines above the header are a title, unless several of them are as wide as it is and lead right up to it. */
static bool is_title(const needle__dialect *dialect, needle_text in, const char *header, reading names,
                     needle__buf *spill)
{
    size_t full_lines = 0;
    for (needle_text line = in; line.data < header; line = next_line(line))
        full_lines += try_syntax(dialect->validator, line, names.syntax, spill).filled == names.filled;
    return full_lines < 2 || follows_gap(dialect, in.data, header, names.syntax.separator);
}

/* The header is the first line, unless a line soon after it names more columns of the table. A row cannot
 * take the place of a header: that has as many names, and one of them is known. */
static reading find_header(needle__dialect *dialect, needle_text *in, needle__buf *spill)
{
    reading first = read_line(dialect, *in, spill), best = first;
    needle_text header = *in, line = *in;
    if (first.known > 1 && first.known == first.filled)
        return first;
    for (size_t i = 0; i < MOST_TITLE_LINES && (line = next_line(line)).size > 0; i++) {
        reading own = read_line(dialect, line, spill);
        bool may_be_row = first.known > 0 && own.names == first.names && own.known < own.filled;
        if (own.known > best.known && !may_be_row) {
            best = own;
            header = line;
        }
    }
    if (!is_title(dialect, *in, header.data, best, spill))
        return first;
    dialect->csv.title = (needle_text){in->data, (size_t)(header.data - in->data)};
    *in = header;
    return best;
}

static needle_status bind_name(needle__dialect *dialect, needle_text name, bool *given, needle_error *err)
{
    const needle__row_validator *validator = dialect->validator;
    ptrdiff_t *field = &dialect->csv.columns[dialect->csv.field_count++];
    *field = find_column(validator, name);
    if (*field < 0) {
        name = needle__substring_trim(name);
        *field = name.size > 0 ? NEEDLE__FIELD_LEFT_OUT : NEEDLE__FIELD_NAMELESS;
        return name.size > 0 ? needle__row_validator_unknown_column(validator, name, err) : NEEDLE_OK;
    }
    if (needle__row_validator_has_folder(validator, (size_t)*field)) {
        *field = NEEDLE__FIELD_LEFT_OUT;
        return NEEDLE_OK;
    }
    if (given[*field])
        return needle__fail(err, NEEDLE_EINVAL, "the header names column \"%s\" twice",
                            validator->names[*field]);
    given[*field] = true;
    return NEEDLE_OK;
}

static needle_status bind_names(needle__dialect *dialect, reading header, needle_text *in,
                                needle__arena *arena, needle__buf *spill, needle_error *err)
{
    size_t count = dialect->validator->table->stored.child_count, padded = 0;
    bool *given = needle__arena_alloc(arena, count, sizeof *given);
    dialect->csv.syntax = header.syntax;
    dialect->csv.columns = needle__arena_alloc(arena, header.names + 1, sizeof *dialect->csv.columns);
    dialect->csv.absent = needle__arena_alloc(arena, count, sizeof *dialect->csv.absent);
    dialect->csv.spellings_seen = needle__arena_alloc(arena, count + 1, sizeof *dialect->csv.spellings_seen);
    if (!given || !dialect->csv.columns || !dialect->csv.absent || !dialect->csv.spellings_seen ||
        spill->failed)
        return needle__no_memory(err);
    if (header.known == 0)
        return needle__fail(
            err, NEEDLE_EINVAL,
            "the first line names none of the table's columns. CSV needs a header above its rows, "
            "with ',', ';', '|' or tabs between the names unless a separator is given");
    for (needle__csv_cell cell = {0}; !cell.last;) {
        padded += dialect->csv.field_count > 0 && in->size > 0 && in->data[0] == ' ';
        needle__csv_cell_next(in, header.syntax, spill, &cell);
        NEEDLE__TRY(bind_name(dialect, cell.text, given, err));
    }
    dialect->csv.padded = padded > 0 && padded == dialect->csv.field_count - 1;
    for (size_t i = 0; i < count; i++) {
        if (!given[i])
            dialect->csv.absent[dialect->csv.absent_count++] = i;
    }
    return NEEDLE_OK;
}

needle_status needle__csv_header_read(needle__dialect *dialect, needle_text *in, bool whole,
                                      needle__arena *arena, needle_error *err)
{
    needle__buf spill = {0};
    pass_blank_lines(in);
    char declared = take_declaration(in);
    if (in->size == 0 && whole)
        return NEEDLE_OK;
    if (!dialect->csv.syntax.separator)
        dialect->csv.syntax.separator = declared;
    reading header = find_header(dialect, in, &spill);
    needle_text rest = *in;
    needle_status st = bind_names(dialect, header, &rest, arena, &spill, err);
    needle__buf_release(&spill);
    NEEDLE__TRY(st);
    if (rest.size == 0 && !whole)
        return needle__fail(err, NEEDLE_ELIMIT, "the header is longer than the limit of 1 MiB");
    size_t size = in->size - rest.size;
    dialect->csv.header = (needle_text){needle__arena_copy(arena, in->data, size), size};
    *in = rest;
    return dialect->csv.header.data ? NEEDLE_OK : needle__no_memory(err);
}
