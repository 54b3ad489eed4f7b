/* Keeps a managed table's Iceberg metadata, as a Hadoop table in the lake's store.
 *
 * Each snapshot shows the table at one commit of the lake, which its summary names. So the next snapshot is
 * made from the changes since that commit, and a publisher that was killed leaves nothing to repair. Any
 * number of publishers may run, because only one of them can create each version of the metadata. */
#ifndef NEEDLE_LAKE_PUBLISH_PUBLISHING_H
#define NEEDLE_LAKE_PUBLISH_PUBLISHING_H

#include "catalog/publications.h"
#include "lake/state/lake.h"

/* `format_version` may be 0. Appends the report to `json`. Only with `begin` is a table published that has no
 * record of a publication. */
needle_status needle__publish(needle_lake *lake, needle__records r, int64_t table_id, bool begin,
                              uint64_t format_version, needle__buf *json, needle_error *err);

/* Deletes the table's Iceberg metadata, and then the record. Appends the report to `json`, unless that is
 * NULL. */
needle_status needle__publish_stop(needle_lake *lake, needle__records r, const needle__publication *table,
                                   needle__buf *json, needle_error *err);

/* Expires the snapshots that had a successor by `before_ms`, deletes the files that only they needed, and
 * releases their parts to garbage collection. */
needle_status needle__publish_expire(needle_lake *lake, needle__records r, int64_t table_id,
                                     int64_t before_ms, needle_error *err);

#endif
