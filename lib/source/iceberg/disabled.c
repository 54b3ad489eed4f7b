/* Stands in for this folder in a build without NEEDLE_WITH_ICEBERG. */
#include "source/iceberg/iceberg.h"

needle_status needle__ice_check(const needle_iceberg_table *table, needle_error *err)
{
    (void)table;
    return needle__fail(err, NEEDLE_EUNSUPPORTED,
                        "this build cannot read Iceberg tables: NEEDLE_WITH_ICEBERG is off");
}

needle_status needle__ice_open(const needle_iceberg_table *table, const needle__table_job *job,
                               needle__source **out, needle_error *err)
{
    (void)job;
    *out = NULL;
    return needle__ice_check(table, err);
}

needle_status needle__ice_digest(needle_iceberg_lease *lease, const needle__control *control, uint64_t *out,
                                 needle_error *err)
{
    (void)lease;
    (void)control;
    *out = 0;
    return needle__ice_check(NULL, err);
}

needle_status needle_iceberg_lease_open(const needle_iceberg_table *table, needle_store *store,
                                        needle_iceberg_lease **out, needle_error *err)
{
    (void)store;
    NEEDLE__REQUIRE(out, err);
    *out = NULL;
    return needle__ice_check(table, err);
}

needle_store *needle_iceberg_lease_store(const needle_iceberg_lease *lease)
{
    (void)lease;
    return NULL;
}

void needle_iceberg_lease_close(needle_iceberg_lease *lease)
{
    (void)lease;
}
