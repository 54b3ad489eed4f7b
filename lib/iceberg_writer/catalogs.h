/* The step that makes a commit count, for each kind of catalog. Each is atomic, and fails with
 * NEEDLE_ECONFLICT if `parent` is out of date. Each sets *unsure if the commit may have landed in spite of a
 * failure. */
#ifndef NEEDLE_ICEBERG_WRITER_CATALOGS_H
#define NEEDLE_ICEBERG_WRITER_CATALOGS_H

#include "iceberg_writer/version.h"

/* With a NULL `snapshot`, it stores the parent's document as the next version. */
needle_status needle__ice_hadoop_commit(const needle__ice_version *parent, const char *branch,
                                        json_t *snapshot, bool *unsure, needle_error *err);

/* Makes version-hint.text name a metadata file. A commit does that too, but does not fail for it. */
needle_status needle__ice_hadoop_hint(const needle__ice_table *table, const char *metadata_uri,
                                      needle_error *err);

needle_status needle__ice_rest_commit(const needle__ice_version *parent, const needle_iceberg_table *options,
                                      needle_store *store, const char *branch, json_t *snapshot, bool *unsure,
                                      needle_error *err);

/* The branch's entry of "refs" once it points at `snapshot`, with its retention settings kept. NULL when out
 * of memory. */
static inline json_t *needle__ice_moved_ref(const needle__ice_version *parent, const char *branch,
                                            json_t *snapshot)
{
    json_t *old = json_object_get(json_object_get(parent->catalog.metadata, "refs"), branch);
    json_t *ref =
        json_pack("{sO ss}", "snapshot-id", json_object_get(snapshot, "snapshot-id"), "type", "branch");
    if (!json_is_object(old) || json_object_update_missing(ref, old) == 0)
        return ref;
    json_decref(ref);
    return NULL;
}

#endif
