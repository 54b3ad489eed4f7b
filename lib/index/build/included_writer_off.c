/* Implements included_writer.h for a build without the Parquet writer. */
#include "index/build/included_writer.h"

static needle_status refuse(needle_error *err)
{
    return needle__fail(err, NEEDLE_EUNSUPPORTED,
                        "this build cannot write included columns: it was made with NEEDLE_WITH_WRITER=OFF");
}

needle_status needle__included_writer_open(const needle__update *update, needle__included_writer **out,
                                           needle_error *err)
{
    (void)update;
    *out = NULL;
    return refuse(err);
}

void needle__included_writer_close(needle__included_writer *writer)
{
    (void)writer;
}

needle_status needle__included_writer_add(needle__included_writer *writer, const needle__column *batch,
                                          needle_error *err)
{
    (void)writer, (void)batch;
    return refuse(err);
}

needle_status needle__included_writer_end_run(needle__included_writer *writer, needle_error *err)
{
    (void)writer;
    return refuse(err);
}

needle_status needle__included_writer_finish(needle__included_writer *writer, needle__ref *ref,
                                             needle_error *err)
{
    (void)writer, (void)ref;
    return refuse(err);
}
