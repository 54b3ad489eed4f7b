/* The one way to a table of any format. It recognises a table's folder, opens the table as a source, tells
 * cheaply whether the table has changed, and stores its address. */
#ifndef NEEDLE_SOURCE_TABLE_H
#define NEEDLE_SOURCE_TABLE_H

#include <needle/iceberg.h>

#include "source/source.h"

/* Where a table is. It borrows its strings. Of `place`, a Delta table uses only `location`. */
typedef struct {
    needle__table_format format;
    needle_iceberg_table place;
} needle__table_address;

/* Checks the caller's size-versioned struct, and touches no store. */
needle_status needle__table_address_of_iceberg(const needle_iceberg_table *table, needle__table_address *out,
                                               needle_error *err);

/* Sets *found if the folder at `uri`, which is normalized, holds a Delta or Iceberg table. A folder with
 * both logs is taken as `preferred`. */
needle_status needle__table_recognise(needle_store *store, const char *uri, needle__table_format preferred,
                                      const needle__control *control, needle__table_address *out, bool *found,
                                      needle_error *err);

/* NEEDLE_EINVAL if the job names a table, and this is another one. The caller calls (*out)->close. */
needle_status needle__table_open(const needle__table_address *address, const needle__table_job *job,
                                 needle__source **out, needle_error *err);

/* Whether the table may have changed since the source that gave `bookmark` was opened. It takes two requests,
 * or one to a catalog. */
needle_status needle__table_poll(const needle__bookmark *bookmark, needle_store *store,
                                 const needle__control *control, bool *changed, needle_error *err);

/* Appends the stored form of an address: a version, the format's name, and then the name and the value of
 * each member, all followed by a NUL. It leaves out secrets, and the choice of a branch, tag or snapshot. */
needle_status needle__table_address_encode(const needle__table_address *address, needle__buf *out,
                                           needle_error *err);

/* *out borrows from `stored`. Empty bytes give an Iceberg table in no known place, as release 0.1.0 left it.
 */
needle_status needle__table_address_decode(needle__bytes stored, needle__table_address *out,
                                           needle_error *err);

/* Whether a decoded address is enough to open its table. */
static inline bool needle__table_address_is_whole(const needle__table_address *address)
{
    return address->place.location || address->place.table_name;
}

#endif
