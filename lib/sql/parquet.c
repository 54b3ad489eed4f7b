/* Writes a query's result as one Parquet file, in the writer's plain layout. */
#include "base/system.h"
#include "parquet/write/file_writer.h"
#include "sql/result.h"

enum { WRITER_MEMORY = 256 << 20 };

needle_status needle__sql_result_write_parquet(const needle_sql_result *result, const needle_output *output,
                                               needle_error *err)
{
    needle__file_options options = {.output = output,
                                    .schema = &result->schema,
                                    .memory_bytes = WRITER_MEMORY,
                                    .threads = needle__core_count()};
    needle__file_writer *writer;
    needle__file_summary summary;
    NEEDLE__TRY(needle__compressor_choose("zstd", 0, &options.compressor, err));
    NEEDLE__TRY(needle__layout_choose("plain", true, &options.layout, err));
    NEEDLE__TRY(needle__file_writer_open("the result", &options, &writer, err));
    needle_status st = NEEDLE_OK;
    for (size_t i = 0; st == NEEDLE_OK && i < result->batch_count; i++)
        st = needle__file_writer_add(writer, &result->batches[i], err);
    if (st == NEEDLE_OK)
        st = needle__file_writer_finish(writer, &summary, err);
    needle__file_writer_close(writer);
    return st;
}
