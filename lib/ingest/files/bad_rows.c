#include "ingest/files/bad_rows.h"

#include <errno.h>
#include <unistd.h>

#include "base/json.h"
#include "base/memory.h"

enum { MOST_REPORTED_MB = 16 };

/* Files count from 1. The caller frees the result, which is NULL when out of memory. */
static char *path_of(const needle__bad_rows *rows, size_t number)
{
    return number == 1 ? needle__strdup(rows->path) : needle__format("%s.%zu", rows->path, number);
}

void needle__bad_rows_begin(needle__bad_rows *rows, const char *name)
{
    rows->input = name;
    rows->header.size = 0;
}

const char *needle__bad_rows_reason(const needle__bad_rows *rows, needle_error *why)
{
    if (rows->input)
        needle__error_add_prefix(why, why->status, "%s", rows->input);
    return why->message;
}

static needle_status fail_to_write(const needle__bad_rows *rows, int code, needle_error *err)
{
    return needle__fail_errno(err, code, "cannot write the bad rows to %s", rows->path);
}

static needle_status close_file(needle__bad_rows *rows, needle_error *err)
{
    if (!rows->file)
        return NEEDLE_OK;
    int code = fflush(rows->file) == 0 && fsync(fileno(rows->file)) == 0 ? 0 : errno;
    if (fclose(rows->file) != 0 && code == 0)
        code = errno;
    rows->file = NULL;
    return code == 0 ? NEEDLE_OK : fail_to_write(rows, code, err);
}

static needle_status open_next_file(needle__bad_rows *rows, needle_error *err)
{
    NEEDLE__TRY(close_file(rows, err));
    char *path = path_of(rows, rows->file_count + 1);
    if (!path)
        return needle__no_memory(err);
    rows->file = fopen(path, "wxe");
    needle_status st =
        rows->file ? NEEDLE_OK : needle__fail_errno(err, errno, "cannot create %s for the bad rows", path);
    rows->file_count += rows->file != NULL;
    free(path);
    return st;
}

static needle_status write_text(needle__bad_rows *rows, const needle__buf *text, needle_error *err)
{
    NEEDLE__TRY(needle__buf_status(text, err));
    if (text->size == 0)
        return NEEDLE_OK;
    if (rows->path)
        return fwrite(text->data, 1, text->size, rows->file) == text->size ? NEEDLE_OK
                                                                           : fail_to_write(rows, errno, err);
    if (rows->text.size + text->size > (size_t)MOST_REPORTED_MB << 20)
        return needle__fail(err, NEEDLE_ELIMIT, "the bad rows are over the limit of %d MiB for a report",
                            MOST_REPORTED_MB);
    needle__buf_append(&rows->text, text->data, text->size);
    return needle__buf_status(&rows->text, err);
}

static needle_status add(needle__bad_rows *rows, const needle__buf *text, uint64_t count, needle_error *err)
{
    if (rows->count == 0 || needle__bytes_compare(needle__buf_bytes(&rows->header),
                                                  needle__buf_bytes(&rows->written_header)) != 0) {
        if (rows->path)
            NEEDLE__TRY(open_next_file(rows, err));
        rows->written_header.size = 0;
        needle__buf_append(&rows->written_header, rows->header.data, rows->header.size);
        NEEDLE__TRY(needle__buf_status(&rows->written_header, err));
        NEEDLE__TRY(write_text(rows, &rows->header, err));
    }
    NEEDLE__TRY(write_text(rows, text, err));
    rows->count += count;
    return NEEDLE_OK;
}

needle_status needle__bad_rows_add(needle__bad_rows *rows, needle__buf *text, uint64_t count,
                                   needle_error *err)
{
    if (count == 0)
        return NEEDLE_OK;
    pthread_mutex_lock(&rows->lock);
    needle_status st = rows->written ? NEEDLE_OK : add(rows, text, count, err);
    pthread_mutex_unlock(&rows->lock);
    text->size = 0;
    return st;
}

needle_status needle__bad_rows_finish(needle__bad_rows *rows, needle__buf *json, needle_error *err)
{
    if (!rows->on || rows->written)
        return NEEDLE_OK;
    NEEDLE__TRY(close_file(rows, err));
    needle__json_uint(json, "bad_rows", rows->count);
    if (!rows->path) {
        needle__json_next(json, "bad_rows_text");
        needle__json_quote(json, needle__buf_string(&rows->text), rows->text.size);
        return needle__buf_status(&rows->text, err);
    }
    needle__json_open(json, "bad_rows_files", '[');
    for (size_t number = 1; number <= rows->file_count; number++) {
        char *path = path_of(rows, number);
        if (!path)
            return needle__no_memory(err);
        needle__json_text(json, NULL, path);
        free(path);
    }
    needle__json_close(json, ']');
    return NEEDLE_OK;
}

void needle__bad_rows_close(needle__bad_rows *rows, bool keep_files)
{
    if (rows->file)
        (void)fclose(rows->file);
    for (size_t number = 1; !keep_files && number <= rows->file_count; number++) {
        char *path = path_of(rows, number);
        if (path)
            unlink(path);
        free(path);
    }
    needle__buf_release(&rows->header);
    needle__buf_release(&rows->written_header);
    needle__buf_release(&rows->text);
}
