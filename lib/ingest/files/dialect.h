/* How one text input is laid out, and for each format, how to cut it into chunks of whole records and parse
 * those. Cutting runs on one thread; chunks are parsed on several, which only read the dialect. */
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

/* A field that gives no column. */
enum { NEEDLE__FIELD_NAMELESS = -1, NEEDLE__FIELD_LEFT_OUT = -2 };

typedef struct {
    const needle__row_validator *validator;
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
        atomic_uint
            *spellings_seen; /* the spellings that any thread has met: in each column, then in the file */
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

#endif
