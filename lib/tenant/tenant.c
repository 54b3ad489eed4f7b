/* A tenant handle is a lake and a scope for one namespace, which every call is given. */
#include <needle/tenant.h>

#include "base/memory.h"
#include "base/options.h"
#include "lake/state/lake.h"

struct needle_tenant {
    needle_lake *lake;
    needle_scope *scope;
};

needle_status needle_tenant_open(needle_lake *lake, needle_text namespace_id, needle_tenant **out,
                                 needle_error *err)
{
    needle_scope_spec spec = {.struct_size = sizeof spec,
                              .flags = NEEDLE_SCOPE_READ | NEEDLE_SCOPE_WRITE,
                              .namespace_id = namespace_id};
    needle_scope *scope;
    NEEDLE__REQUIRE(out, err);
    *out = NULL;
    if (!lake || !namespace_id.data)
        return needle__fail(err, NEEDLE_EINVAL, "the lake or the namespace is NULL");
    NEEDLE__TRY(needle_scope_open(&spec, &scope, err));
    *out = needle__malloc(sizeof **out);
    if (!*out) {
        needle_scope_close(scope);
        return needle__no_memory(err);
    }
    **out = (needle_tenant){needle__lake_retain(lake), scope};
    return NEEDLE_OK;
}

void needle_tenant_close(needle_tenant *tenant)
{
    if (!tenant)
        return;
    needle_scope_close(tenant->scope);
    needle_lake_close(tenant->lake);
    free(tenant);
}

/* Copies the caller's options to `ours`, of which `scope` is a member, and gives them the tenant's scope. */
static needle_status confine(const needle_tenant *tenant, void *ours, size_t size, const needle_scope **scope,
                             const void *theirs, needle_error *err)
{
    if (!tenant)
        return needle__fail(err, NEEDLE_EINVAL, "the tenant is NULL");
    NEEDLE__TRY(needle__options_copy(ours, size, theirs, err));
    if (*scope)
        return needle__fail(err, NEEDLE_EINVAL, "a tenant handle has its own scope, and takes no other");
    memcpy(ours, &size, sizeof size);
    *scope = tenant->scope;
    return NEEDLE_OK;
}

needle_status needle_tenant_lookup(needle_tenant *tenant, const needle_text *keys, size_t key_count,
                                   const needle_query_options *opts, needle_query **out, needle_error *err)
{
    needle_query_options o;
    NEEDLE__REQUIRE(out, err);
    *out = NULL;
    NEEDLE__TRY(confine(tenant, &o, sizeof o, &o.scope, opts, err));
    return needle_lake_lookup(tenant->lake, keys, key_count, &o, out, err);
}

needle_status needle_tenant_scan(needle_tenant *tenant, const needle_query_options *opts, needle_query **out,
                                 needle_error *err)
{
    needle_query_options o;
    NEEDLE__REQUIRE(out, err);
    *out = NULL;
    NEEDLE__TRY(confine(tenant, &o, sizeof o, &o.scope, opts, err));
    return needle_lake_scan(tenant->lake, &o, out, err);
}

needle_status needle_tenant_sql(needle_tenant *tenant, needle_text sql, const needle_sql_options *opts,
                                needle_sql_result **out, needle_error *err)
{
    needle_sql_options o;
    NEEDLE__REQUIRE(out, err);
    *out = NULL;
    NEEDLE__TRY(confine(tenant, &o, sizeof o, &o.scope, opts, err));
    return needle_lake_sql(tenant->lake, sql, &o, out, err);
}

static needle_status confine_ingest(const needle_tenant *tenant, needle_ingest_options *ours,
                                    const needle_ingest_options *theirs, char **report, needle_error *err)
{
    if (report)
        *report = NULL;
    return confine(tenant, ours, sizeof *ours, &ours->scope, theirs, err);
}

needle_status needle_tenant_ingest_buffer(needle_tenant *tenant, const char *table, const void *data,
                                          size_t size, const needle_ingest_options *opts, char **report,
                                          needle_error *err)
{
    needle_ingest_options o;
    NEEDLE__TRY(confine_ingest(tenant, &o, opts, report, err));
    return needle_ingest_buffer(tenant->lake, table, data, size, &o, report, err);
}

needle_status needle_tenant_ingest_callback(needle_tenant *tenant, const char *table, needle_read_fn read,
                                            void *context, const needle_ingest_options *opts, char **report,
                                            needle_error *err)
{
    needle_ingest_options o;
    NEEDLE__TRY(confine_ingest(tenant, &o, opts, report, err));
    return needle_ingest_callback(tenant->lake, table, read, context, &o, report, err);
}

needle_status needle_tenant_ingest_arrow(needle_tenant *tenant, const char *table,
                                         struct ArrowArrayStream *rows, const needle_ingest_options *opts,
                                         char **report, needle_error *err)
{
    needle_ingest_options o;
    needle_status st = confine_ingest(tenant, &o, opts, report, err);
    if (st == NEEDLE_OK)
        return needle_ingest_arrow(tenant->lake, table, rows, &o, report, err);
    if (rows && rows->release)
        rows->release(rows);
    return st;
}
