/* The public call that plans a build in shares of an Iceberg table. */

#include "index/build/iceberg.h"
#include "index/distributed/shares.h"

needle_status needle_iceberg_plan(const char *root, const needle_iceberg_table *table,
                                  const needle_index_spec *spec, size_t shares, size_t ranges,
                                  const needle_job_options *opts, char **plan, needle_error *err)
{
    needle__iceberg_update w = {0};
    NEEDLE__REQUIRE(plan, err);
    *plan = NULL;
    needle_status st = needle__iceberg_update_open(&w, root, table, spec, opts, err);
    if (st == NEEDLE_OK)
        st = needle__update_plan(w.update, w.source, shares, ranges, plan, err);
    needle__iceberg_update_close(&w);
    return st;
}
