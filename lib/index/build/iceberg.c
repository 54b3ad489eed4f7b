
#include "index/build/iceberg.h"

#include "base/options.h"
#include "index/build/build.h"
#include "source/iceberg/iceberg.h"

enum { DEFAULT_MEMORY = 1 << 30, DELETES_SHARE = 4 }; /* idle delete files may keep a quarter of the memory */

static needle_status check_spec(const needle_index_spec *spec, needle_error *err)
{
    needle_index_spec given;
    NEEDLE__TRY(NEEDLE__OPTIONS(&given, spec, err));
    if (given.column_type_count > 0)
        return needle__fail(err, NEEDLE_EINVAL,
                            "column types cannot be declared for a table, which has a schema");
    if (given.flags & NEEDLE_BUILD_SKIP_BAD_FILES)
        return needle__fail(err, NEEDLE_EINVAL,
                            "files of a table cannot be skipped, because replies name the whole snapshot");
    return NEEDLE_OK;
}

/* The table is read only once the index is held, so an older snapshot never replaces a newer one. */
needle_status needle__iceberg_update_open(needle__iceberg_update *w, const char *root,
                                          const needle_iceberg_table *table, const needle_index_spec *spec,
                                          const needle_job_options *opts, needle_error *err)
{
    needle_job_options options;
    NEEDLE__TRY(needle__ice_check(table, err));
    NEEDLE__TRY(check_spec(spec, err));
    NEEDLE__TRY(NEEDLE__OPTIONS(&options, opts, err));
    NEEDLE__TRY(needle__update_open(root, spec, opts, &w->update, err));
    needle__ice_job job = {.store = needle__update_store(w->update),
                           .control = needle__update_control(w->update),
                           .table_id = needle__update_table_id(w->update),
                           .memo = needle__update_memo(w->update),
                           .memory_bytes = (options.memory_bytes ? options.memory_bytes : DEFAULT_MEMORY) /
                                           DELETES_SHARE};
    return needle__ice_open(table, &job, &w->source, err);
}

void needle__iceberg_update_close(needle__iceberg_update *w)
{
    if (w->source)
        w->source->close(w->source);
    needle__update_close(w->update);
}

needle_status needle_iceberg_index(const char *root, const needle_iceberg_table *table,
                                   const needle_index_spec *spec, const needle_job_options *opts,
                                   char **report, needle_error *err)
{
    needle__iceberg_update w = {0};
    if (report)
        *report = NULL;
    needle_status st = needle__iceberg_update_open(&w, root, table, spec, opts, err);
    if (st == NEEDLE_OK)
        st = needle__update_outcome(w.update, needle__update_apply(w.update, w.source, report, err), err);
    needle__iceberg_update_close(&w);
    return st;
}
