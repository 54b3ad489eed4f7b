/* Reading the catalog's history, its cursors, and how busy a handle is. */
#ifndef NEEDLE_CATALOG_CHANGE_FEED_H
#define NEEDLE_CATALOG_CHANGE_FEED_H

#include "catalog/fwd.h"
#include "catalog/part.h"

/* One part that a commit changed, or a commit that changed none. It lives during the callback. */
typedef struct {
    uint64_t seq;
    const char *id;
    const char *kind;
    const char *table; /* the commit's; NULL if it has been dropped */
    int64_t ms;
    const char *op;    /* "add", "mask" or "remove"; NULL: no part */
    needle__part part; /* its id, table_id, name, partition, level, rows and size */
} needle__change_feed_entry;

typedef struct {
    int64_t table_id; /* 0: all */
    uint64_t after;
    uint64_t limit; /* on commits; 0: none */
    needle_status (*visit)(void *context, const needle__change_feed_entry *entry, needle_error *err);
    void *context;
} needle__change_feed_request;

needle_status needle__change_feed_head(needle__catalog *catalog, uint64_t *head,
                                       const needle__control *control, needle_error *err);

/* Visits the commits up to `head`, by number, op and part. */
needle_status needle__change_feed_read(needle__catalog *catalog, const needle__change_feed_request *request,
                                       uint64_t head, const needle__control *control, needle_error *err);

typedef needle_status (*needle__change_feed_cursor_fn)(void *context, const char *name, uint64_t seq,
                                                       int64_t ms, needle_error *err);

/* Visits the cursor of this name, or with NULL all of them, by name. */
needle_status needle__change_feed_cursors(needle__catalog *catalog, const char *name,
                                          needle__change_feed_cursor_fn visit, void *context,
                                          const needle__control *control, needle_error *err);

/* As needle_cursor_set() and needle_cursor_drop(). */
needle_status needle__change_feed_set_cursor(needle__catalog *catalog, const char *name, uint64_t seq,
                                             const uint64_t *expected, needle_error *err);
needle_status needle__change_feed_drop_cursor(needle__catalog *catalog, const char *name, needle_error *err);

/* Asks for the newest commit, and runs `work` at most once while the question travels. `work` holds a
 * connection up, so it must be short, and must not use the catalog. */
needle_status needle__change_feed_head_during(needle__catalog *catalog, void (*work)(void *context),
                                              void *context, uint64_t *head, const needle__control *control,
                                              needle_error *err);

/* Whether a commit after `seq` may have landed. Every lookup asks, so it is as cheap as it can be. */
needle_status needle__change_feed_has_moved(needle__catalog *catalog, uint64_t seq, bool *changed,
                                            const needle__control *control, needle_error *err);

#endif
