/* Stands in for this folder in a build without NEEDLE_WITH_DELTA. */
#include "source/delta/delta.h"

needle_status needle__delta_open(const char *folder, const needle__table_job *job, needle__source **out,
                                 needle_error *err)
{
    (void)job;
    *out = NULL;
    return needle__fail(err, NEEDLE_EUNSUPPORTED,
                        "%s is a Delta table, which this build cannot read: NEEDLE_WITH_DELTA is off",
                        folder);
}
