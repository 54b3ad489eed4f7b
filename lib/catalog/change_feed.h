/* Reads the change feed, which is the catalog's history of commits, and keeps the named cursors by which
 * readers remember their positions in it. The head is the sequence number of the newest commit. */
#ifndef NEEDLE_CATALOG_CHANGE_FEED_H
#define NEEDLE_CATALOG_CHANGE_FEED_H

#include "catalog/fwd.h"
#include "catalog/part.h"

/* An entry describes one part that a commit changed, or a commit that changed no part. It is valid only
 * during the callback. */
typedef struct {
    uint64_t seq;
    const char *id;
    const char *kind;
    const char *table; /* the name of the commit's table; NULL if that has been dropped */
    int64_t ms;
    const char *op;    /* "add", "mask" or "remove"; NULL: no part */
    needle__part part; /* only id, table_id, name, partition, level, rows and size are set */
} needle__change_feed_entry;

typedef struct {
    int64_t table_id; /* 0 selects every table */
    uint64_t after;
    uint64_t limit; /* the most commits to read; 0 sets no limit */
    needle_status (*visit)(void *context, const needle__change_feed_entry *entry, needle_error *err);
    void *context;
} needle__change_feed_request;

needle_status needle__change_feed_head(needle__catalog *catalog, uint64_t *head,
                                       const needle__control *control, needle_error *err);

/* Visits the entries of the commits up to `head`, ordered by sequence number, then `op`, then part id. */
needle_status needle__change_feed_read(needle__catalog *catalog, const needle__change_feed_request *request,
                                       uint64_t head, const needle__control *control, needle_error *err);

typedef needle_status (*needle__change_feed_cursor_fn)(void *context, const char *name, uint64_t seq,
                                                       int64_t ms, needle_error *err);

/* Visits the cursor of this name or, if `name` is NULL, every cursor in order of name. */
needle_status needle__change_feed_cursors(needle__catalog *catalog, const char *name,
                                          needle__change_feed_cursor_fn visit, void *context,
                                          const needle__control *control, needle_error *err);

/* These implement needle_cursor_set() and needle_cursor_drop(). */
needle_status needle__change_feed_set_cursor(needle__catalog *catalog, const char *name, uint64_t seq,
                                             const uint64_t *expected, needle_error *err);
needle_status needle__change_feed_drop_cursor(needle__catalog *catalog, const char *name, needle_error *err);

/* Asks for the head, and runs `work` at most once while it waits for the reply. `work` keeps a connection
 * busy, so it must be short and must not use the catalog. */
needle_status needle__change_feed_head_during(needle__catalog *catalog, void (*work)(void *context),
                                              void *context, uint64_t *head, const needle__control *control,
                                              needle_error *err);

/* Sets *changed if a commit after `seq` may have landed. Every lookup calls this, so on SQLite it usually
 * needs no query. */
needle_status needle__change_feed_has_moved(needle__catalog *catalog, uint64_t seq, bool *changed,
                                            const needle__control *control, needle_error *err);

#endif
