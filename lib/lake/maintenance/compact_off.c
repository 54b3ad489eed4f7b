/* Stands in for compaction, materialization and salvage in a build without NEEDLE_WITH_WRITER. */
#include <needle/upkeep.h>

#include "base/error.h"

needle_status needle_lake_compact(needle_lake *lake, const needle_compact_options *opts, char **report,
                                  needle_error *err)
{
    (void)lake, (void)opts;
    if (report)
        *report = NULL;
    return needle__fail(err, NEEDLE_EUNSUPPORTED,
                        "compaction needs a libneedle built with NEEDLE_WITH_WRITER");
}

needle_status needle_lake_materialize(needle_lake *lake, const needle_materialize_options *opts,
                                      char **report, needle_error *err)
{
    (void)lake, (void)opts;
    if (report)
        *report = NULL;
    return needle__fail(err, NEEDLE_EUNSUPPORTED,
                        "materializing views needs a libneedle built with NEEDLE_WITH_WRITER");
}

needle_status needle_lake_salvage(needle_lake *lake, const needle_salvage_options *opts, char **report,
                                  needle_error *err)
{
    (void)lake, (void)opts;
    if (report)
        *report = NULL;
    return needle__fail(err, NEEDLE_EUNSUPPORTED, "salvage needs a libneedle built with NEEDLE_WITH_WRITER");
}
