/* Collects the bad rows that an ingest sets aside, in a file or for its report. Each row keeps the format of
 * its input and gains a first column with the reason, so that it can be mended and loaded again.
 *
 * A file has one format and one header. The rows of an input with another header go to the next file: PATH.2,
 * PATH.3 and so on. No file is overwritten, and an ingest that fails leaves no file. */
#ifndef NEEDLE_INGEST_FILES_BAD_ROWS_H
#define NEEDLE_INGEST_FILES_BAD_ROWS_H

#include <pthread.h>
#include <stdio.h>

#include "base/buf.h"

/* The caller sets `on`, `written`, `path` and `lock`, zeroes the rest, and closes the struct. {0} is off. */
typedef struct {
    bool on;
    bool written;     /* this is a retry, and the first try has left the bad rows in the file */
    const char *path; /* NULL: the rows go into the report */
    const char *input;
    needle__buf header; /* the header of the current input, which its loader writes before any row */

    pthread_mutex_t lock; /* guards the rest */
    uint64_t count;
    needle__buf text;           /* for the report */
    needle__buf written_header; /* the header of the last file */
    size_t file_count;
    FILE *file;
} needle__bad_rows;

/* Starts an input. Its `name` may be NULL. */
void needle__bad_rows_begin(needle__bad_rows *rows, const char *name);

/* Puts the name of the input before the message of `why`, which becomes a row's reason. */
const char *needle__bad_rows_reason(const needle__bad_rows *rows, needle_error *why);

/* Takes the text of `count` rows, and empties the buffer. Several threads may call this at once. */
needle_status needle__bad_rows_add(needle__bad_rows *rows, needle__buf *text, uint64_t count,
                                   needle_error *err);

/* Makes the files durable, and appends the JSON members `bad_rows`, and `bad_rows_files` or `bad_rows_text`.
 */
needle_status needle__bad_rows_finish(needle__bad_rows *rows, needle__buf *json, needle_error *err);

void needle__bad_rows_close(needle__bad_rows *rows, bool keep_files);

#endif
