/* Sorts the rows of one input folder, and writes them to files. A new file starts for each value of the
 * partition columns, and whenever a file is full and a key has ended. */
#include <stdio.h>

#include "base/memory.h"
#include "column/text.h"
#include "prepare/job.h"
#include "source/directory/directory.h"
#include "store/uri.h"

typedef struct {
    needle__prepare_job *job;
    const char *folder;
    uint64_t digest;
    uint64_t files;     /* finished */
    needle__buf name;   /* of the open file */
    size_t folder_size; /* of `name`, with the partition columns' folders */
    size_t number;      /* of the next file in that folder */
    const char *final_uri;
    needle__sorted_file sorted_file;
    needle__column last_row; /* that was written */
    needle__column outgoing;
} folder_writer;

static void report_progress(const needle__prepare_job *job)
{
    uint64_t done = job->total_rows ? (job->rows_read + job->rows_written) / 2 : job->rows_read;
    needle__control_progress(&job->control, "prepare", done, job->total_rows);
}

/* With no `column`, the value is null. */
static needle_status add_hive_folder(needle__buf *name, const needle__field *field,
                                     const needle__column *column, size_t row, needle_error *err)
{
    static const char null_value[] = "__HIVE_DEFAULT_PARTITION__";
    const char *label = field->name;
    if (label[0] == '_' || label[0] == '.') /* readers skip such folders */
        needle__buf_printf(name, "%%%02X", *label++);
    needle__uri_encode(name, label, strlen(label), "");
    needle__buf_byte(name, '=');

    needle__buf text = {0};
    bool null = !column || needle__column_is_null(column, row);
    if (!null)
        needle__text_format(column, row, &text);
    bool ambiguous = strcmp(needle__buf_string(&text), null_value) == 0;
    if (null)
        needle__buf_text(name, null_value);
    else if (!text.failed)
        needle__uri_encode(name, needle__buf_string(&text), text.size, "");
    needle__buf_byte(name, '/');
    name->failed |= text.failed;
    needle__buf_release(&text);
    if (ambiguous)
        return needle__fail(err, NEEDLE_EINVAL,
                            "partition column \"%s\" holds %s, which in a folder means null", field->name,
                            null_value);
    return NEEDLE_OK;
}

/* `batch` is NULL for a file with no rows. It lies as deep as any other, so it cannot take another's name. */
static needle_status enter_folder(folder_writer *d, const needle__column *batch, size_t row,
                                  needle_error *err)
{
    d->name.size = d->number = 0;
    needle__buf_text(&d->name, d->folder);
    for (size_t i = 0; i < d->job->partition.count; i++) {
        const needle__path *path = &d->job->partition.paths[i];
        NEEDLE__TRY(
            add_hive_folder(&d->name, path->field, batch ? needle__column_at(batch, path) : NULL, row, err));
    }
    d->folder_size = d->name.size;
    return NEEDLE_OK;
}

static needle_status open_file(folder_writer *d, needle_error *err)
{
    needle__prepare_job *job = d->job;
    d->name.size = d->folder_size;
    bool staged = needle__swap_is_open(&job->swap);
    needle__buf_printf(&d->name, "part-%05zu%s%s.parquet", d->number++, staged ? "-" : "",
                       job->swap.staging.run);
    const char *name = needle__buf_string(&d->name), *uri;
    NEEDLE__TRY(needle__buf_status(&d->name, err));
    if (staged) {
        NEEDLE__TRY(needle__staged_add(&job->swap.staging, name, &uri, &d->final_uri, err));
        return needle__sorted_file_open(&d->sorted_file, uri, &job->file, NULL, err);
    }
    NEEDLE__TRY(needle__target_file(&job->target, name, &uri, &d->final_uri, err));
    needle__sorted_file_index index = {.update = job->update};
    NEEDLE__TRY(needle__hive_parse(&job->arena, d->final_uri, strlen(job->out), &index.values,
                                   &index.value_count, err));
    return needle__sorted_file_open(&d->sorted_file, uri, &job->file, job->update ? &index : NULL, err);
}

static needle_status finish_file(folder_writer *d, bool last, needle_error *err)
{
    needle__file_summary summary;
    d->files++;
    if (d->digest != 0)
        NEEDLE__TRY(needle__provenance_write(d->sorted_file.writer,
                                             (needle__provenance){d->digest, last ? d->files : 0}, err));
    NEEDLE__TRY(needle__sorted_file_finish(&d->sorted_file, d->final_uri, &summary, err));
    d->job->files++;
    d->job->bytes += summary.file.identity.size;
    needle__sorted_file_close(&d->sorted_file);
    return NEEDLE_OK;
}

/* The first row from `row` on that differs from the last one written, in the first `count` sort columns. */
static size_t end_of_equal_rows(const folder_writer *d, const needle__column *batch, size_t row, size_t count)
{
    needle__row_order order = {d->job->sort.order.paths, count};
    needle__order_view last, rows;
    needle__order_bind(&order, &d->last_row, &last);
    needle__order_bind(&order, batch, &rows);
    size_t end = batch->length;
    while (row < end) {
        size_t middle = row + (end - row) / 2;
        if (needle__order_compare(&last, 0, &rows, middle) == 0)
            row = middle + 1;
        else
            end = middle;
    }
    return end;
}

static needle_status remember(folder_writer *d, const needle__column *batch, size_t row, needle_error *err)
{
    needle__column_clear(&d->last_row);
    return needle__column_append_slice(&d->last_row, batch, row, 1, err);
}

static needle_status write_rows(folder_writer *d, const needle__column *batch, size_t first, size_t end,
                                needle_error *err)
{
    const needle__prepare_job *job = d->job;
    NEEDLE__TRY(remember(d, batch, end - 1, err));
    if (end - first == batch->length && job->partition.count == 0)
        return needle__sorted_file_add(&d->sorted_file, batch, err);
    needle__column_clear(&d->outgoing);
    for (size_t i = 0; i < job->file_schema.child_count; i++)
        NEEDLE__TRY(needle__column_append_slice(
            &d->outgoing.children[i], &batch->children[job->file_columns[i]], first, end - first, err));
    NEEDLE__TRY(needle__column_commit(&d->outgoing, NULL, end - first, err));
    return needle__sorted_file_add(&d->sorted_file, &d->outgoing, err);
}

static needle_status distribute_rows(folder_writer *d, const needle__column *batch, needle_error *err)
{
    const needle__prepare_job *job = d->job;
    size_t folders = job->partition.count;
    for (size_t row = 0, end; row < batch->length; row = end) {
        if (!d->sorted_file.writer) {
            if (d->last_row.length == 0 || end_of_equal_rows(d, batch, row, folders) == row)
                NEEDLE__TRY(enter_folder(d, batch, row, err));
            NEEDLE__TRY(remember(d, batch, row, err));
            NEEDLE__TRY(open_file(d, err));
        }
        bool full = needle__file_writer_bytes(d->sorted_file.writer) >= job->opts.file_bytes;
        end = end_of_equal_rows(d, batch, row, folders + (full ? job->file.key_count : 0));
        NEEDLE__TRY(end > row ? write_rows(d, batch, row, end, err) : finish_file(d, false, err));
    }
    return NEEDLE_OK;
}

static needle_status write_sorted(folder_writer *d, needle__row_sorter *sorter, needle_error *err)
{
    NEEDLE__TRY(needle__column_init(&d->last_row, d->job->sort.schema, err));
    NEEDLE__TRY(needle__column_init(&d->outgoing, &d->job->file_schema, err));
    for (;;) {
        needle__column *batch;
        NEEDLE__TRY(needle__row_sorter_next(sorter, &batch, err));
        if (!batch)
            break;
        NEEDLE__TRY(distribute_rows(d, batch, err));
        d->job->rows_written += batch->length;
        report_progress(d->job);
    }
    if (!d->sorted_file.writer) { /* with no rows, a file still keeps the schema */
        NEEDLE__TRY(enter_folder(d, NULL, 0, err));
        NEEDLE__TRY(open_file(d, err));
    }
    d->job->spilled_bytes += needle__row_sorter_spilled(sorter);
    d->job->partitions_written++;
    return finish_file(d, true, err);
}

static needle_status read_all(needle__prepare_job *job, const needle__batches *rows,
                              needle__row_sorter *sorter, needle_error *err)
{
    for (;;) {
        needle__column *batch;
        NEEDLE__TRY(needle__control_check(&job->control, err));
        NEEDLE__TRY(rows->next(rows->self, &batch, err));
        if (!batch)
            return NEEDLE_OK;
        NEEDLE__TRY(needle__row_sorter_add(sorter, batch, err));
        job->rows_read += batch->length;
        report_progress(job);
    }
}

needle_status needle__prepare_folder(needle__prepare_job *job, const char *folder, uint64_t digest,
                                     const needle__batches *rows, needle_error *err)
{
    folder_writer d = {.job = job, .folder = folder, .digest = digest};
    needle__row_sorter *sorter;
    NEEDLE__TRY(needle__row_sorter_open(&job->sort, &sorter, err));
    needle_status st = read_all(job, rows, sorter, err);
    if (st == NEEDLE_OK)
        st = write_sorted(&d, sorter, err);
    needle__sorted_file_close(&d.sorted_file);
    needle__column_release(&d.last_row);
    needle__column_release(&d.outgoing);
    needle__buf_release(&d.name);
    needle__row_sorter_close(sorter);
    return st;
}
