/* A dialect says how one CSV or JSON input is laid out. One thread changes the dialect while it cuts the
 * input into chunks of whole records. Several threads then parse the chunks, and change only
 * `spellings_seen`. */
#ifndef NEEDLE_INGEST_FILES_DIALECT_H
#define NEEDLE_INGEST_FILES_DIALECT_H

#include <needle/ingest.h>

#include "column/scalar.h"
#include "ingest/rows/json_rows.h"
#include "ingest/rows/substring.h"

#define NEEDLE__USUAL_SEPARATORS ",;\t|"

typedef struct {
    char separator;
    bool unquoted; /* a quote is a character like any other */
} needle__csv_syntax;

/* A field is a position in a CSV record. These values stand for fields that give no column. */
enum { NEEDLE__FIELD_NAMELESS = -1, NEEDLE__FIELD_LEFT_OUT = -2 };

typedef struct {
    const needle__row_validator *validator;
    uint64_t flags; /* NEEDLE_INGEST_* */
    int64_t now_ms;
    char newline; /* LF, or CR where that alone ends lines */

    struct {
        bool free_form; /* the input is an array or indented objects, so lines mean nothing */
        /* How far the search for the end of a free-form record has got. */
        bool in_array, in_string;
        size_t scanned, depth;
    } json;

    struct {
        needle__csv_syntax syntax;
        bool padded;        /* blanks follow the separators */
        needle_text title;  /* the lines above the header; valid only until more input is read */
        needle_text header; /* the header's line */
        ptrdiff_t *columns; /* for each field, its position in `stored`, or NEEDLE__FIELD_* */
        size_t field_count;
        size_t *absent; /* the columns that no field gives */
        size_t absent_count;
        /* The NEEDLE__SEEN_* bits that any thread has set: a word for each column, then one for the file. */
        atomic_uint *spellings_seen;
    } csv;
} needle__dialect;

/* The parser and the buffers that one thread uses. {0} is empty. */
typedef struct {
    needle__json_rows *json;
    needle__scalar_room room;
    needle__buf cell;
    needle__buf scratch;
    const char *record; /* the start of the last record that was tried */
    bool whole_file;    /* the whole file is at fault, and not just that record */
} needle__parse_tools;

#endif
