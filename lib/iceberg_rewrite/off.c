/* Stands in for this folder in a build that cannot write Iceberg tables. */
#include <needle/iceberg_rewrite.h>

#include "base/error.h"

needle_status needle_iceberg_optimize(const needle_iceberg_table *table, const needle_index_spec *spec,
                                      const needle_iceberg_rewrite_options *opts, char **report,
                                      needle_error *err)
{
    (void)table;
    (void)spec;
    (void)opts;
    if (report)
        *report = NULL;
    return needle__fail(
        err, NEEDLE_EUNSUPPORTED,
        "this build cannot rewrite Iceberg tables: NEEDLE_WITH_ICEBERG or NEEDLE_WITH_WRITER is off");
}

needle_status needle_iceberg_erase(const needle_iceberg_table *table, const needle_index_spec *spec,
                                   const needle_text *keys, size_t key_count,
                                   const needle_iceberg_rewrite_options *opts, char **report,
                                   needle_error *err)
{
    (void)keys;
    (void)key_count;
    return needle_iceberg_optimize(table, spec, opts, report, err);
}
