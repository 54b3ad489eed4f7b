/* The public SQL functions for a build without NEEDLE_WITH_SQL. */
#include <needle/sql.h>

#include "sql/pool.h"

static needle_status refuse(needle_error *err)
{
    return needle__fail(err, NEEDLE_EUNSUPPORTED, "this libneedle was built without NEEDLE_WITH_SQL");
}

void needle__pool_empty(void)
{
}

void needle_sql_init(void)
{
}

needle_status needle_sql_run(needle_text sql, const needle_sql_options *opts, needle_sql_result **out,
                             needle_error *err)
{
    (void)sql, (void)opts;
    NEEDLE__REQUIRE(out, err);
    *out = NULL;
    return refuse(err);
}

needle_status needle_index_sql(needle_index *index, needle_text key, needle_text sql,
                               const needle_sql_options *opts, needle_sql_result **out, needle_error *err)
{
    (void)index, (void)key, (void)sql, (void)opts;
    NEEDLE__REQUIRE(out, err);
    *out = NULL;
    return refuse(err);
}

needle_status needle_lake_sql(needle_lake *lake, needle_text sql, const needle_sql_options *opts,
                              needle_sql_result **out, needle_error *err)
{
    (void)lake, (void)sql, (void)opts;
    NEEDLE__REQUIRE(out, err);
    *out = NULL;
    return refuse(err);
}

void needle_sql_result_close(needle_sql_result *result)
{
    (void)result;
}

needle_status needle_sql_result_report(needle_sql_result *result, char **report, needle_error *err)
{
    (void)result;
    NEEDLE__REQUIRE(report, err);
    *report = NULL;
    return refuse(err);
}

needle_status needle_sql_result_write(needle_sql_result *result, const needle_output *output,
                                      needle_error *err)
{
    (void)result, (void)output;
    return refuse(err);
}

needle_status needle_sql_result_stream(needle_sql_result *result, struct ArrowArrayStream *out,
                                       needle_error *err)
{
    (void)result;
    NEEDLE__REQUIRE(out, err);
    *out = (struct ArrowArrayStream){0};
    return refuse(err);
}
