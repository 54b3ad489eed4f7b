/* Serving many tenants from one lake. A tenant handle reads and writes one namespace, and no option can make
 * it reach another. So code that is given such a handle cannot leak rows by leaving a namespace out. The
 * handle sees what a token for that namespace sees: its own rows of the tenant-scoped tables, and its logical
 * tables. */
#ifndef NEEDLE_TENANT_H
#define NEEDLE_TENANT_H

#include <needle/auth.h>
#include <needle/ingest.h>
#include <needle/sql.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Checks that a scope's key means the same in every table that it reaches. A scope that has a key and lists
 * no tables is valid only if all the tables that it could reach have a key column of the same name. Otherwise
 * the call fails with NEEDLE_EFORBIDDEN. A lake makes this check among its own tables. Call this where one
 * scope serves several indexes, or indexes and a lake. `lake` may be NULL.
 * Ownership: borrows only. Threads: any. */
NEEDLE_API needle_status needle_scope_check_tables(const needle_scope *scope, needle_lake *lake,
                                                   needle_index *const *indexes, size_t index_count,
                                                   needle_error *err);

/* A handle for one namespace of a lake. Any number of threads may share it. It keeps its lake alive. */
typedef struct needle_tenant needle_tenant;

/* Opens a tenant handle. This asks the catalog nothing, so a handle may be opened for each request. A NULL
 * namespace is NEEDLE_EINVAL.
 * Ownership: the caller closes *out. Threads: any. */
NEEDLE_API needle_status needle_tenant_open(needle_lake *lake, needle_text namespace_id, needle_tenant **out,
                                            needle_error *err);

/* Closes a tenant handle.
 * Ownership: takes `tenant`. Threads: any, once no other call or open query uses it. */
NEEDLE_API void needle_tenant_close(needle_tenant *tenant);

/* The calls below mirror those of a lake. Options that have a `scope` fail with NEEDLE_EINVAL, and options
 * that have another tenant's `namespace_id` fail with NEEDLE_EFORBIDDEN. */

/* Looks keys up in the tenant's rows. See needle_lake_lookup().
 * Ownership: the caller closes *out. Threads: any. */
NEEDLE_API needle_status needle_tenant_lookup(needle_tenant *tenant, const needle_text *keys,
                                              size_t key_count, const needle_query_options *opts,
                                              needle_query **out, needle_error *err);

/* Reads all the tenant's rows of a table. See needle_lake_scan().
 * Ownership: the caller closes *out. Threads: any. */
NEEDLE_API needle_status needle_tenant_scan(needle_tenant *tenant, const needle_query_options *opts,
                                            needle_query **out, needle_error *err);

/* Runs SQL over the tenant's tables. See needle_lake_sql().
 * Ownership: the caller closes *out. Threads: any. */
NEEDLE_API needle_status needle_tenant_sql(needle_tenant *tenant, needle_text sql,
                                           const needle_sql_options *opts, needle_sql_result **out,
                                           needle_error *err);

/* Ingests the tenant's rows from memory. See needle_ingest_buffer().
 * Ownership: the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_tenant_ingest_buffer(needle_tenant *tenant, const char *table,
                                                     const void *data, size_t size,
                                                     const needle_ingest_options *opts, char **report,
                                                     needle_error *err);

/* Ingests the tenant's rows from a callback. See needle_ingest_callback().
 * Ownership: the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_tenant_ingest_callback(needle_tenant *tenant, const char *table,
                                                       needle_read_fn read, void *context,
                                                       const needle_ingest_options *opts, char **report,
                                                       needle_error *err);

/* Ingests the tenant's rows from an Arrow stream. See needle_ingest_arrow().
 * Ownership: takes `rows`, also on failure; the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_tenant_ingest_arrow(needle_tenant *tenant, const char *table,
                                                    struct ArrowArrayStream *rows,
                                                    const needle_ingest_options *opts, char **report,
                                                    needle_error *err);

#ifdef __cplusplus
}
#endif
#endif
