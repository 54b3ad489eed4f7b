/* How one text input is laid out, and for each format, how to cut it into chunks of whole records and parse
 * those. Cutting runs on one thread; chunks are parsed on several, which only read the dialect. */
#ifndef NEEDLE_INGEST_FILES_DIALECT_H
#define NEEDLE_INGEST_FILES_DIALECT_H

#include <needle/ingest.h>

#include "column/scalar.h"
#include "ingest/rows/json_rows.h"

#define NEEDLE__USUAL_SEPARATORS ",;\t|"

typedef struct {
    char separator;
    bool unquoted; /* a quote is a character like any other */
} needle__csv_syntax;

/* A field that gives no column. */
enum { NEEDLE__FIELD_NAMELESS = -1, NEEDLE__FIELD_LEFT_OUT = -2 };

typedef struct {
    const needle__intake *intake;
    uint64_t flags; /* NEEDLE_INGEST_* */
    int64_t now_ms;
    char newline; /* LF, or CR where that alone ends lines */

    struct {
        bool free_form; /* an array, or indented objects: lines mean nothing */
        bool in_array, in_string;
        size_t scanned, depth;
    } json;

    struct {
        needle__csv_syntax syntax;
        bool padded;        /* blanks follow the separators */
        needle_text title;  /* what stood above the header; only until the input is read on */
        needle_text header; /* its line */
        ptrdiff_t *columns; /* in `stored`, for each field, or NEEDLE__FIELD_* */
        size_t field_count;
        size_t *absent; /* the columns that no field gives */
        size_t absent_count;
        atomic_uint *marks; /* the spellings that any thread has met: in each column, then in the file */
    } csv;
} needle__dialect;

/* What one thread parses with. {0} is empty. */
typedef struct {
    needle__json_rows *json;
    needle__scalar_room room;
    needle__buf cell;
    needle__buf scratch;
    const char *record; /* where the last one that was tried starts */
    bool whole_file;    /* is at fault, and not just that record */
} needle__parse_tools;

/* Each "cut" gives the size of the whole records at the front of `text`, which the caller then takes away.
 * Each "parse" appends all of a chunk to a batch; after a failure `in` starts at the fault.
 * Each "measure" gives the size of the bad record at the front of `in`, or 0 if its end is in doubt.
 * Each "set aside" appends such a record with its reason, as a line that loads once it is mended. */

void needle__json_file_begin(needle__dialect *dialect, needle_text head);
size_t needle__json_file_cut(needle__dialect *dialect, char *text, size_t size);
needle_status needle__json_file_parse(const needle__dialect *dialect, needle__parse_tools *tools,
                                      needle_text *in, needle__column *batch, needle_error *err);

size_t needle__json_file_measure(const needle__dialect *dialect, needle_text in);
void needle__json_file_set_aside(needle_text record, const char *reason, needle__buf *out);

size_t needle__csv_cut(const needle__dialect *dialect, const char *text, size_t size);
needle_status needle__csv_parse(const needle__dialect *dialect, needle__parse_tools *tools, needle_text *in,
                                needle__column *batch, needle_error *err);
size_t needle__csv_measure(const needle__dialect *dialect, needle__buf *spill, needle_text in);
void needle__csv_set_aside(const needle__dialect *dialect, needle_text record, const char *reason,
                           needle__buf *out);
void needle__csv_set_aside_header(const needle__dialect *dialect, needle__buf *out);

/* Consumes all up to the end of the header. `whole` says that the input ends with `in`. */
needle_status needle__csv_header(needle__dialect *dialect, needle_text *in, bool whole, needle__arena *arena,
                                 needle_error *err);

typedef struct {
    needle_text text; /* borrows from the input, or from `spill` */
    bool quoted;
    bool last; /* of its record */
} needle__csv_cell;

/* Consumes a cell and its separator, but not a line end. Gives NULL, or what is wrong with it. */
const char *needle__csv_cell_next(needle_text *in, needle__csv_syntax syntax, needle__buf *spill,
                                  needle__csv_cell *out);

/* Appends a cell to a scalar column that is not text, allowing for the ways that people spell values. */
needle_status needle__csv_value(const needle__dialect *dialect, needle__parse_tools *tools, needle_text text,
                                needle__column *batch, size_t position, needle_error *err);

/* After the last record: NEEDLE_EINVAL for a doubt that only a whole column shows. */
needle_status needle__csv_check_columns(const needle__dialect *dialect, needle_error *err);

static inline needle_text needle__text_from(needle_text text, size_t at)
{
    return (needle_text){text.data + at, text.size - at};
}

static inline needle_text needle__text_trim(needle_text text)
{
    while (text.size > 0 && (text.data[0] == ' ' || text.data[0] == '\t'))
        text = needle__text_from(text, 1);
    while (text.size > 0 && (text.data[text.size - 1] == ' ' || text.data[text.size - 1] == '\t'))
        text.size--;
    return text;
}

#endif
