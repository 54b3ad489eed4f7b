/* Indexing an Iceberg table, and following it from snapshot to snapshot. In a library built without
 * NEEDLE_WITH_ICEBERG, each call fails with NEEDLE_EUNSUPPORTED. */
#ifndef NEEDLE_ICEBERG_H
#define NEEDLE_ICEBERG_H

#include <needle/core.h>
#include <needle/index.h>
#include <needle/store.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Where a table is, and which of its snapshots is meant. */
typedef struct {
    size_t struct_size;
    /* "hadoop" or "rest"; or "glue", "s3tables" or "nessie", which are REST catalogs with the settings of
     * that service. NULL: "rest" if `rest_uri` is set, otherwise "hadoop". */
    const char *catalog;

    /* Hadoop: the table's folder, or one of its metadata files. */
    const char *location;

    /* REST; or Hadoop, instead of `location`. */
    const char *warehouse;       /* a folder for Hadoop; for REST, optional, and what the catalog calls it */
    const char *table_namespace; /* U+001F separates its levels or, where there is none, "." */
    const char *table_name;

    /* REST. With no token or credential, NEEDLE_ICEBERG_TOKEN and NEEDLE_ICEBERG_CREDENTIAL count. */
    const char *rest_uri;   /* without "/v1"; Glue and S3 Tables have a default */
    const char *token;      /* a bearer token */
    const char *credential; /* OAuth 2 client credentials, as "id:secret" */
    const char *oauth_uri;  /* where they are exchanged for tokens; default: the catalog's /v1/oauth/tokens */
    const char *oauth_scope; /* default "catalog" */

    /* At most one of these; with none, the current snapshot. Rows have the current schema either way. */
    const char *branch;
    const char *tag;
    const char *snapshot_id; /* in decimal, as every 64-bit value is a valid id */

    /* More for REST. */
    const char *oauth_audience; /* sent with the client credentials */
    const char *oauth_resource;
    /* Headers for each request to the catalog, each "Name: value". With none, the lines of
     * NEEDLE_ICEBERG_HEADERS count. */
    const char *const *headers;
    size_t header_count;
    /* With a service, such as "execute-api", requests are signed by SigV4 with the store's keys for S3. */
    const char *sigv4_service;
    const char
        *sigv4_region; /* default: the region in the warehouse's ARN or in `rest_uri`, or the store's */
} needle_iceberg_table;

/* Builds or updates the index at `root` so that it matches the table's snapshot, as needle_index_build() does
 * for plain files, and with the same report. The report's `as_of` gives `snapshot_id`, `timestamp`,
 * `schema_id` and `table_uuid`. Fails with NEEDLE_EINVAL if the index follows another table, with
 * NEEDLE_EUNSUPPORTED or NEEDLE_EVERSION for a table that it cannot read exactly, and with
 * NEEDLE_ESTOREACCESS if the catalog refuses the credentials. After any failure the index is as it was.
 * Ownership: the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_iceberg_index(const char *root, const needle_iceberg_table *table,
                                              const needle_index_spec *spec, const needle_job_options *opts,
                                              char **report, needle_error *err);

/* Plans the work of needle_iceberg_index() for many machines, as needle_shares_plan() does for plain files.
 * The later steps of <needle/shares.h> do not reach the catalog; give them the store of a lease if they need
 * its credentials.
 * Ownership: the caller frees *plan. Threads: any. */
NEEDLE_API needle_status needle_iceberg_plan(const char *root, const needle_iceberg_table *table,
                                             const needle_index_spec *spec, size_t shares, size_t ranges,
                                             const needle_job_options *opts, char **plan, needle_error *err);

/* A lease holds the storage credentials that a REST catalog hands out for one table. They are renewed
 * before they expire, and when the store says that they have. An index never stores credentials, so a reader
 * that has none of its own takes a lease. */
typedef struct needle_iceberg_lease needle_iceberg_lease;

/* Takes a lease for a table. `store`, which may be NULL, supplies whatever the catalog does not.
 * Ownership: the caller closes *out. Threads: any. */
NEEDLE_API needle_status needle_iceberg_lease_open(const needle_iceberg_table *table, needle_store *store,
                                                   needle_iceberg_lease **out, needle_error *err);

/* Returns a store that uses the lease's credentials, for needle_index_open(). It uses them only for the
 * table's own files. Handles that use the store may outlive the lease.
 * Ownership: the lease keeps the store. Threads: any. */
NEEDLE_API needle_store *needle_iceberg_lease_store(const needle_iceberg_lease *lease);

/* Closes a lease.
 * Ownership: takes `lease`. Threads: any, once no other call uses it. */
NEEDLE_API void needle_iceberg_lease_close(needle_iceberg_lease *lease);

#ifdef __cplusplus
}
#endif
#endif
