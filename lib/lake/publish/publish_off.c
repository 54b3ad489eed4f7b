/* Stands in for publishing in a build without NEEDLE_WITH_ICEBERG or NEEDLE_WITH_WRITER. */
#include "lake/publish/publishing.h"

static needle_status left_out(needle_error *err)
{
    return needle__fail(err, NEEDLE_EUNSUPPORTED,
                        "publishing needs a libneedle built with NEEDLE_WITH_ICEBERG and NEEDLE_WITH_WRITER");
}

needle_status needle__publish(needle_lake *lake, needle__records r, int64_t table_id, bool begin,
                              uint64_t format_version, needle__buf *json, needle_error *err)
{
    (void)lake, (void)r, (void)table_id, (void)begin, (void)format_version, (void)json;
    return left_out(err);
}

needle_status needle__publish_stop(needle_lake *lake, needle__records r, const needle__publication *table,
                                   needle__buf *json, needle_error *err)
{
    (void)lake, (void)r, (void)table, (void)json;
    return left_out(err);
}

needle_status needle__publish_expire(needle_lake *lake, needle__records r, int64_t table_id,
                                     int64_t before_ms, needle_error *err)
{
    (void)lake, (void)r, (void)table_id, (void)before_ms;
    return left_out(err);
}
