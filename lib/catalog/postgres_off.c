/* Stands in for postgres.c in a build without NEEDLE_WITH_POSTGRES. */
#include "catalog/db.h"

needle_status needle__postgres_connect(const char *uri, needle__db **out, const needle__control *control,
                                       needle_error *err)
{
    (void)uri, (void)control;
    *out = NULL;
    return needle__fail(err, NEEDLE_EUNSUPPORTED, "this libneedle was built without NEEDLE_WITH_POSTGRES");
}
