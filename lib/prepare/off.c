/* Implements <needle/writer.h> and <needle/prepare.h> for a build without the writer. */
#include <needle/prepare.h>
#include <needle/writer.h>

#include "base/error.h"

static needle_status refuse(struct ArrowArrayStream *rows, char **report, needle_error *err)
{
    if (rows && rows->release)
        rows->release(rows);
    if (report)
        *report = NULL;
    return needle__fail(err, NEEDLE_EUNSUPPORTED,
                        "this build cannot write Parquet: it was made with NEEDLE_WITH_WRITER=OFF");
}

needle_status needle_writer_open(const char *uri, struct ArrowSchema *schema,
                                 const needle_writer_options *opts, needle_writer **out, needle_error *err)
{
    (void)uri, (void)opts;
    if (schema && schema->release)
        schema->release(schema);
    NEEDLE__REQUIRE(out, err);
    *out = NULL;
    return refuse(NULL, NULL, err);
}

needle_status needle_writer_write(needle_writer *writer, struct ArrowArray *batch, needle_error *err)
{
    (void)writer;
    if (batch && batch->release)
        batch->release(batch);
    return refuse(NULL, NULL, err);
}

needle_status needle_writer_finish(needle_writer *writer, char **report, needle_error *err)
{
    (void)writer;
    return refuse(NULL, report, err);
}

void needle_writer_close(needle_writer *writer)
{
    (void)writer;
}

needle_status needle_parquet_write(const char *uri, struct ArrowArrayStream *rows,
                                   const needle_writer_options *opts, char **report, needle_error *err)
{
    (void)uri, (void)opts;
    return refuse(rows, report, err);
}

needle_status needle_prepare_files(const char *const *data, size_t data_count, const char *out,
                                   const needle_index_spec *spec, const needle_prepare_options *opts,
                                   char **report, needle_error *err)
{
    (void)data, (void)data_count, (void)out, (void)spec, (void)opts;
    return refuse(NULL, report, err);
}

needle_status needle_prepare_arrow(struct ArrowArrayStream *rows, const char *out,
                                   const needle_index_spec *spec, const needle_prepare_options *opts,
                                   char **report, needle_error *err)
{
    (void)out, (void)spec, (void)opts;
    return refuse(rows, report, err);
}
