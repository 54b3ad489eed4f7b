/* The catalog's records of the tables that are published as Iceberg tables. The Iceberg metadata says what is
 * published. A record only follows it, and tells garbage collection which removed parts to spare. */
#ifndef NEEDLE_CATALOG_PUBLICATIONS_H
#define NEEDLE_CATALOG_PUBLICATIONS_H

#include "catalog/records.h"

typedef struct {
    int64_t table_id;
    const char *name; /* NULL, like `spec`, if the table has been dropped */
    const char *spec;
    uint64_t changed_seq; /* the last commit that changed the table or its parts */
    bool published;       /* if not, the members below are 0 */
    bool stopping;        /* its Iceberg metadata is being deleted */
    uint64_t seq;         /* the commit that the current snapshot shows */
    uint64_t held_seq;    /* the same for the oldest snapshot; parts that later commits removed are spared */
    int64_t version;      /* of the newest metadata file */
    int64_t held_ms;      /* when the first part that is spared was removed; 0 if there is none */
} needle__publication;

/* Finds a table by name or, if `name` is NULL, by id. NEEDLE_ENOTFOUND if there is none. */
needle_status needle__publication_find(needle__records r, const char *name, int64_t table_id,
                                       needle__publication *out, needle_error *err);
needle_status needle__publication_list(needle__records r, needle__publication **out, size_t *count,
                                       needle_error *err);

/* Makes the record, unless it exists. From then on, the parts that commits remove are spared. */
needle_status needle__publication_begin(needle__records r, int64_t table_id, needle_error *err);

/* Raises `seq`, `held_seq` and `version`. NEEDLE_ECONFLICT if the publication has been stopped. */
needle_status needle__publication_advance(needle__records r, const needle__publication *to,
                                          needle_error *err);

needle_status needle__publication_mark_stopping(needle__records r, int64_t table_id, needle_error *err);
needle_status needle__publication_forget(needle__records r, int64_t table_id, needle_error *err);

#endif
