/* Serving many tenants from one lake. A tenant handle reads and writes one namespace, and no option can make
 * it reach another, so code that is given one cannot leak by leaving a namespace out. It sees what a token
 * for that namespace sees: its own rows of the tenant-scoped tables, and its logical tables. */
#ifndef NEEDLE_TENANT_H
#define NEEDLE_TENANT_H

#include <needle/auth.h>
#include <needle/ingest.h>
#include <needle/sql.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A scope that has a key and lists no tables is valid only if all the tables that it could reach have a key
 * column of the same name; NEEDLE_EFORBIDDEN otherwise. A lake checks that among its own tables. Call this
 * where one scope serves several indexes, or indexes and a lake. `lake` may be NULL.
 * Ownership: borrows only. Threads: any. */
NEEDLE_API needle_status needle_scope_check_tables(const needle_scope *scope, needle_lake *lake,
                                                   needle_index *const *indexes, size_t index_count,
                                                   needle_error *err);

/* Any number of threads may share it. It keeps its lake alive. */
typedef struct needle_tenant needle_tenant;

/* Asks the catalog nothing, so one may be opened for each request. A NULL namespace is NEEDLE_EINVAL.
 * Ownership: the caller closes *out. Threads: any. */
NEEDLE_API needle_status needle_tenant_open(needle_lake *lake, needle_text namespace_id, needle_tenant **out,
                                            needle_error *err);

/* Ownership: takes `tenant`. Threads: any, once no other call or open query uses it. */
NEEDLE_API void needle_tenant_close(needle_tenant *tenant);

/* The calls below are those of a lake. Their options may not have a `scope`, which is NEEDLE_EINVAL, nor
 * another `namespace_id`, which is NEEDLE_EFORBIDDEN. */

/* See needle_lake_lookup().
 * Ownership: the caller closes *out. Threads: any. */
NEEDLE_API needle_status needle_tenant_lookup(needle_tenant *tenant, const needle_text *keys,
                                              size_t key_count, const needle_query_options *opts,
                                              needle_query **out, needle_error *err);

/* See needle_lake_scan().
 * Ownership: the caller closes *out. Threads: any. */
NEEDLE_API needle_status needle_tenant_scan(needle_tenant *tenant, const needle_query_options *opts,
                                            needle_query **out, needle_error *err);

/* See needle_lake_sql().
 * Ownership: the caller closes *out. Threads: any. */
NEEDLE_API needle_status needle_tenant_sql(needle_tenant *tenant, needle_text sql,
                                           const needle_sql_options *opts, needle_sql_result **out,
                                           needle_error *err);

/* See needle_ingest_buffer().
 * Ownership: the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_tenant_ingest_buffer(needle_tenant *tenant, const char *table,
                                                     const void *data, size_t size,
                                                     const needle_ingest_options *opts, char **report,
                                                     needle_error *err);

/* See needle_ingest_callback().
 * Ownership: the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_tenant_ingest_callback(needle_tenant *tenant, const char *table,
                                                       needle_read_fn read, void *context,
                                                       const needle_ingest_options *opts, char **report,
                                                       needle_error *err);

/* See needle_ingest_arrow().
 * Ownership: takes `rows`, also on failure; the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_tenant_ingest_arrow(needle_tenant *tenant, const char *table,
                                                    struct ArrowArrayStream *rows,
                                                    const needle_ingest_options *opts, char **report,
                                                    needle_error *err);

#ifdef __cplusplus
}
#endif
#endif
