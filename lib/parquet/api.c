/* Implements <needle/parquet.h>: the rows of one file as an Arrow stream, and its footer as a report. */
#include <needle/parquet.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/options.h"
#include "column/arrow.h"
#include "column/names.h"
#include "parquet/format/format.h"
#include "parquet/metadata/pandas.h"
#include "parquet/scan.h"

typedef struct {
    needle_parquet_options options;
    needle_store *store;
    char *uri;
    needle__scan *scan;
} open_file;

static void close_file(void *self)
{
    open_file *file = self;
    if (!file)
        return;
    needle__scan_close(file->scan);
    needle_store_close(file->store);
    free(file->uri);
    free(file);
}

/* The caller closes *out, also after a failure. */
static needle_status open_scan(const char *uri, const needle_parquet_options *opts, open_file **out,
                               needle_error *err)
{
    open_file *file = *out = needle__calloc(1, sizeof *file);
    if (!file)
        return needle__no_memory(err);
    if (!uri)
        return needle__fail(err, NEEDLE_EINVAL, "no file was named");
    NEEDLE__TRY(NEEDLE__OPTIONS(&file->options, opts, err));
    NEEDLE__TRY(needle__uri_normalize(uri, &file->uri, err));
    NEEDLE__TRY(needle__store_use(file->options.store, &file->store, err));
    return needle__scan_open(file->store, file->uri, NULL, NULL, &file->scan, err);
}

static needle_status select_columns(open_file *file, needle_error *err)
{
    const needle__field *root = &needle__scan_schema(file->scan)->root;
    size_t named = file->options.column_count, count = named ? named : root->child_count;
    size_t *columns = needle__calloc(count, sizeof *columns);
    needle_status st = columns ? NEEDLE_OK : needle__no_memory(err);
    for (size_t i = 0; i < count && st == NEEDLE_OK; i++) {
        ptrdiff_t found = named ? needle__name_find(root, file->options.columns[i]) : (ptrdiff_t)i;
        columns[i] = (size_t)found;
        if (found < 0) {
            st = needle__pandas_check(needle__scan_footer(file->scan), file->options.columns[i], err);
            if (st == NEEDLE_OK)
                st = needle__field_missing(root, file->options.columns[i], err);
            needle__error_add_prefix(err, st, "%s", file->uri);
        }
    }
    if (st == NEEDLE_OK)
        st = needle__scan_select(file->scan, columns, count, false, err);
    free(columns);
    return st;
}

static needle_status next_batch(void *self, needle__column **batch, needle_error *err)
{
    return needle__scan_next(((open_file *)self)->scan, batch, err);
}

needle_status needle_parquet_read(const char *uri, const needle_parquet_options *opts,
                                  struct ArrowArrayStream *out, needle_error *err)
{
    open_file *file;
    NEEDLE__REQUIRE(out, err);
    *out = (struct ArrowArrayStream){0};
    needle_status st = open_scan(uri, opts, &file, err);
    if (st == NEEDLE_OK)
        st = select_columns(file, err);
    if (st == NEEDLE_OK)
        return needle__arrow_export_stream(
            (needle__batches){needle__scan_selection(file->scan), file, next_batch, close_file}, out, err);
    close_file(file);
    return st;
}

static void report_chunk(const needle__leaf *leaf, const needle__chunk *chunk, needle__buf *out)
{
    needle__json_open(out, NULL, '{');
    needle__json_text(out, "path", leaf->path);
    needle__json_text(out, "physical_type", needle__physical_name((int32_t)leaf->physical));
    needle__json_text(out, "codec", needle__codec_name(chunk->codec));
    needle__json_open(out, "encodings", '[');
    for (int32_t encoding = 0; encoding < 32; encoding++) {
        if (chunk->encodings >> encoding & 1)
            needle__json_text(out, NULL, needle__encoding_name(encoding));
    }
    needle__json_close(out, ']');
    needle__json_int(out, "num_values", chunk->entries);
    needle__json_int(out, "compressed_bytes", chunk->stored_size);
    needle__json_int(out, "uncompressed_bytes", chunk->raw_size);
    needle__json_bool(out, "encrypted", chunk->encrypted);
    needle__json_close(out, '}');
}

static void report_footer(const open_file *file, needle__buf *out)
{
    const needle__footer *footer = needle__scan_footer(file->scan);
    needle__json_open(out, NULL, '{');
    needle__json_text(out, "path", file->uri);
    needle__json_uint(out, "bytes", needle__scan_identity(file->scan)->size);
    needle__json_uint(out, "num_rows", footer->rows);
    needle__json_next(out, "created_by");
    needle__json_quote(out, footer->created_by.next, footer->created_by.left);

    needle__json_open(out, "metadata", '{');
    for (size_t i = 0; i < footer->entry_count; i++) {
        needle__json_next(out, NULL);
        needle__json_quote(out, footer->entries[i].key.next, footer->entries[i].key.left);
        needle__buf_byte(out, ':');
        needle__json_quote(out, footer->entries[i].value.next, footer->entries[i].value.left);
    }
    needle__json_close(out, '}');
    needle__field_report(&footer->schema->root, out);

    needle__json_open(out, "row_groups", '[');
    for (size_t g = 0; g < footer->group_count; g++) {
        const needle__row_group *group = &footer->groups[g];
        needle__json_open(out, NULL, '{');
        needle__json_int(out, "num_rows", group->rows);
        needle__json_open(out, "columns", '[');
        for (size_t i = 0; i < group->chunk_count && i < footer->schema->leaf_count; i++)
            report_chunk(&footer->schema->leaves[i], &group->chunks[i], out);
        needle__buf_text(out, "]}");
    }
    needle__buf_text(out, "]}");
}

needle_status needle_parquet_inspect(const char *uri, const needle_parquet_options *opts, char **report,
                                     needle_error *err)
{
    open_file *file;
    needle__buf json = {0};
    NEEDLE__REQUIRE(report, err);
    *report = NULL;
    needle_status st = open_scan(uri, opts, &file, err);
    if (st == NEEDLE_OK) {
        report_footer(file, &json);
        st = needle__buf_finish(&json, report, err);
    }
    close_file(file);
    return st;
}
