/* Refuses to write a query's result as Parquet, in a build without NEEDLE_WITH_WRITER. */
#include "sql/result.h"

needle_status needle__sql_result_write_parquet(const needle_sql_result *result, const needle_output *output,
                                               needle_error *err)
{
    (void)result, (void)output;
    return needle__fail(err, NEEDLE_EUNSUPPORTED, "this libneedle was built without NEEDLE_WITH_WRITER");
}
