/* A lake's change feed, which is the history of its commits. Commits are numbered from 1 without a gap. A
 * cursor is a named position in the change feed, which the catalog stores for a reader. */
#ifndef NEEDLE_FEED_H
#define NEEDLE_FEED_H

#include <needle/lake.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    size_t struct_size;
    const char *table; /* only the commits that changed it; default: all */
    uint64_t after;    /* the last commit that the reader has seen */
    uint64_t limit;    /* on commits; 0: none */
} needle_feed_options;

/* Reads commits from the change feed. The report has `commits` in order, `after`, `head` (the number of the
 * newest commit), and `next`, which is the `after` for the next call. Each commit has `seq`, `id`, `kind`,
 * `table`, `committed_at`, `rows_added`, `rows_removed`, and the parts that it `added`, `removed` and
 * `masked`. The change feed is kept whole, so it also names parts whose files garbage collection has deleted.
 * Ownership: the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_feed_read(needle_lake *lake, const needle_feed_options *opts, char **report,
                                          needle_error *err);

/* Gives the commit at which a cursor stands. Fails with NEEDLE_ENOTFOUND if there is no such cursor.
 * Ownership: borrows only. Threads: any. */
NEEDLE_API needle_status needle_cursor_get(needle_lake *lake, const char *name, uint64_t *seq,
                                           needle_error *err);

/* Durably makes a cursor, or moves it forwards or backwards. Unless `expected` is NULL, the cursor must stand
 * at *expected or already at `seq`, or the call fails with NEEDLE_ECONFLICT. A name is 1 to 512 bytes of
 * UTF-8.
 * Ownership: borrows only. Threads: any. */
NEEDLE_API needle_status needle_cursor_set(needle_lake *lake, const char *name, uint64_t seq,
                                           const uint64_t *expected, needle_error *err);

/* Removes a cursor. It is no error if the cursor does not exist.
 * Ownership: borrows only. Threads: any. */
NEEDLE_API needle_status needle_cursor_drop(needle_lake *lake, const char *name, needle_error *err);

/* Lists the cursors. The report has `head`, and `cursors` in order of name, each with `name`, `seq`, `lag` in
 * commits, and `updated_at`.
 * Ownership: the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_cursor_list(needle_lake *lake, char **report, needle_error *err);

#ifdef __cplusplus
}
#endif
#endif
