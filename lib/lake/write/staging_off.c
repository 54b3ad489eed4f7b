/* Stands in for staging.c in a build without NEEDLE_WITH_WRITER. */
#include "lake/write/staging.h"

static needle_status refuse(needle_error *err)
{
    return needle__fail(err, NEEDLE_EUNSUPPORTED,
                        "this build cannot write parts: it was made with NEEDLE_WITH_WRITER=OFF");
}

needle_status needle__staging_open(const needle__part_write_options *opts, needle__staging **out,
                                   needle_error *err)
{
    (void)opts;
    *out = NULL;
    return refuse(err);
}

needle_status needle__staging_add(needle__staging *staging, const needle__column *batch, needle_error *err)
{
    (void)staging, (void)batch;
    return refuse(err);
}

needle_status needle__staging_finish(needle__staging *staging, const needle__part **parts, size_t *count,
                                     needle_error *err)
{
    (void)staging;
    *parts = NULL;
    *count = 0;
    return refuse(err);
}

void needle__staging_close(needle__staging *staging, bool discard)
{
    (void)staging, (void)discard;
}
