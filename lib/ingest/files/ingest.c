/* The public functions of ingest. They open each input, detect its format, and hand it to the loader for that
 * format. */
#include <errno.h>
#include <fcntl.h>
#include <needle/parquet.h>
#include <poll.h>
#include <stdio.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "auth/scope.h"
#include "base/json_tokens.h"
#include "base/memory.h"
#include "base/temporary.h"
#include "ingest/files/gzip.h"
#include "ingest/files/load_arrow.h"
#include "ingest/files/load_text.h"

enum { HEAD_BYTES = 4096, COPY_BYTES = 1 << 20, POLL_MS = 100 };

/* A silent pipe reads as interrupted now and then, so that the ingest can be cancelled. */
static int read_descriptor(void *context, void *data, size_t capacity, size_t *size)
{
    struct pollfd input = {.fd = *(const int *)context, .events = POLLIN};
    if (poll(&input, 1, POLL_MS) == 0)
        return EINTR;
    ssize_t got = read(input.fd, data, capacity);
    *size = got < 0 ? 0 : (size_t)got;
    if (got >= 0)
        return 0;
    return errno == EAGAIN ? EINTR : errno;
}

static needle_ingest_format format_of_name(const char *name)
{
    static const struct {
        const char *suffix;
        needle_ingest_format format;
    } known[] = {{".csv", NEEDLE_INGEST_CSV},     {".tsv", NEEDLE_INGEST_CSV},
                 {".json", NEEDLE_INGEST_JSON},   {".jsonl", NEEDLE_INGEST_JSON},
                 {".ndjson", NEEDLE_INGEST_JSON}, {".parquet", NEEDLE_INGEST_PARQUET}};
    size_t size = name ? strlen(name) : 0;
    size -= size > 3 && strcasecmp(name + size - 3, ".gz") == 0 ? 3 : 0;
    for (size_t i = 0; i < NEEDLE__COUNT(known); i++) {
        size_t suffix_size = strlen(known[i].suffix);
        if (size >= suffix_size && strncasecmp(name + size - suffix_size, known[i].suffix, suffix_size) == 0)
            return known[i].format;
    }
    return NEEDLE_INGEST_DETECT;
}

static needle_ingest_format format_of_text(const needle__buf *head, needle_ingest_format named)
{
    size_t at = 0;
    while (at < head->size && needle__json_is_space((char)head->data[at]))
        at++;
    uint8_t first = at < head->size ? head->data[at] : '{';
    uint8_t second = at + 1 < head->size ? head->data[at + 1] : 0;
    bool bracketed_title = !named && second >= 'A' && second <= 'Z';
    if (first == '{' || (first == '[' && named != NEEDLE_INGEST_CSV && !bracketed_title))
        return NEEDLE_INGEST_JSON;
    return named ? named : NEEDLE_INGEST_CSV;
}

static needle_status load_parquet(needle__load *load, const char *uri, needle_error *err)
{
    needle_parquet_options options = {.struct_size = sizeof options, .store = load->lake->store};
    struct ArrowArrayStream rows;
    NEEDLE__TRY(needle_parquet_read(uri, &options, &rows, err));
    return needle__load_arrow(load, &rows, err);
}

static needle_status copy_input(needle__input *input, int fd, needle_error *err)
{
    while (input->data.size > 0) {
        ssize_t written = write(fd, input->data.data, input->data.size);
        if (written < 0 && errno != EINTR)
            return needle__fail_errno(err, errno, "cannot write a temporary file in %s",
                                      needle__temporary_folder(NULL));
        needle__input_drop(input, written < 0 ? 0 : (size_t)written);
        NEEDLE__TRY(needle__input_fill(input, COPY_BYTES, err));
    }
    return NEEDLE_OK;
}

/* Parquet is read from its end, so a stream of it goes to a temporary file first. That file has no name in
 * any folder, so a killed ingest leaves no rows behind. */
static needle_status load_streamed_parquet(needle__load *load, needle__input *input, needle_error *err)
{
    int fd;
    char path[32];
    NEEDLE__TRY(needle__temporary_open(NULL, &fd, err));
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    needle_status st = copy_input(input, fd, err);
    if (st == NEEDLE_OK)
        st = load_parquet(load, path, err);
    close(fd);
    return st;
}

/* `path` is NULL unless the input can be opened again by it. */
static needle_status dispatch(needle__load *load, needle__input *input, const char *name, const char *path,
                              needle_error *err)
{
    needle_ingest_format given = load->options.format, named = format_of_name(name);
    NEEDLE__TRY(needle__input_fill(input, HEAD_BYTES, err));
    const uint8_t *head = input->data.data;
    bool magic = input->data.size > 4 && memcmp(head, "PAR1", 4) == 0 && head[4] > '\r' && head[4] < ' ';
    needle__bad_rows_begin(&load->bad_rows, name);
    if (given ? given == NEEDLE_INGEST_PARQUET : magic || named == NEEDLE_INGEST_PARQUET)
        return path ? load_parquet(load, path, err) : load_streamed_parquet(load, input, err);
    input->encoding = load->options.encoding;
    NEEDLE__TRY(needle__input_as_text(input, err));
    if (input->data.size > 0 && memchr(input->data.data, 0, NEEDLE__MIN(input->data.size, 2)))
        return needle__fail(
            err, NEEDLE_EINVAL,
            "it starts with a zero byte, as UTF-16 without a byte order mark does; save it as "
            "UTF-8, or name its encoding, as with --encoding utf-16le");
    return needle__load_text(load, input, given ? given : format_of_text(&input->data, named), err);
}

/* Only files are unpacked. A caller that hands over bytes may have limited their number, as the daemon does.
 */
static needle_status dispatch_file(needle__load *load, needle__input *input, const char *name,
                                   const char *path, needle_error *err)
{
    NEEDLE__TRY(needle__input_fill(input, HEAD_BYTES, err));
    if (!needle__gzip_starts(&input->data))
        return dispatch(load, input, name, path, err);
    needle__gzip *gzip = needle__gzip_open(input);
    if (!gzip)
        return needle__no_memory(err);
    needle__input plain = {.read = needle__gzip_read, .context = gzip, .control = input->control};
    load->bytes_expected = 0;
    needle_status st = dispatch(load, &plain, name, NULL, err);
    input->bytes_read = plain.bytes_read; /* which progress has counted */
    needle__input_release(&plain);
    return needle__gzip_close(gzip, st, err);
}

static needle_status name_input(const char *name, needle_status st, needle_error *err)
{
    if (st == NEEDLE_OK || !name || !err)
        return st;
    bool named = st != NEEDLE_EINVAL && st != NEEDLE_EFORBIDDEN && strstr(err->message, name);
    return named ? st : needle__error_prefix(err, st, "%s", name); /* the Parquet reader names its file */
}

static needle_status load_input(needle__load *load, needle_read_fn read, void *context, const char *name,
                                const char *path, needle_error *err)
{
    needle__input input = {.read = read, .context = context, .control = &load->control};
    needle_status st = (read == read_descriptor ? dispatch_file : dispatch)(load, &input, name, path, err);
    load->bytes_read += input.bytes_read;
    needle__input_release(&input);
    return name_input(name, st, err);
}

static needle_status load_file(needle__load *load, const char *path, needle_error *err)
{
    int fd = STDIN_FILENO;
    struct stat info;
    bool is_stdin = strcmp(path, "-") == 0;
    needle_status st =
        needle__row_validator_take_folders(&load->validator, is_stdin ? NULL : path, &load->arena, err);
    NEEDLE__TRY(name_input(path, st, err));
    if (is_stdin)
        return load_input(load, read_descriptor, &fd,
                          load->options.name ? load->options.name : "standard input", NULL, err);
    if (strstr(path, "://")) {
        uint32_t format = load->options.format ? load->options.format : format_of_name(path);
        if (format == NEEDLE_INGEST_JSON || format == NEEDLE_INGEST_CSV)
            return needle__fail(err, NEEDLE_EUNSUPPORTED,
                                "only Parquet is read from a URI; pipe text to standard input");
        needle__bad_rows_begin(&load->bad_rows, path);
        return name_input(path, load_parquet(load, path, err), err);
    }
    fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return needle__fail_errno(err, errno, "cannot open %s", path);
    mode_t kind = fstat(fd, &info) == 0 ? info.st_mode : 0;
    if (S_ISDIR(kind))
        st = needle__fail(err, NEEDLE_EINVAL, "%s is a folder; name the files in it", path);
    else
        st = load_input(load, read_descriptor, &fd, path, S_ISREG(kind) ? path : NULL, err);
    close(fd);
    return st;
}

static needle_status load_files(needle__load *load, const char *const *paths, size_t count, needle_error *err)
{
    struct stat info;
    bool sized = true;
    for (size_t i = 0; i < count; i++) {
        if (!paths || !paths[i])
            return needle__fail(err, NEEDLE_EINVAL, "a path is NULL");
        sized = sized && stat(paths[i], &info) == 0 && S_ISREG(info.st_mode);
        load->bytes_expected = sized ? load->bytes_expected + (uint64_t)info.st_size : 0;
    }
    for (size_t i = 0; i < count; i++)
        NEEDLE__TRY(load_file(load, paths[i], err));
    return NEEDLE_OK;
}

/* A fault of the store or the catalog tells of paths, so for a confined caller it goes to the log. */
static void keep_discreet(const needle__load *load, needle_status st, needle_error *err)
{
    bool callers_own = st == NEEDLE_EINVAL || st == NEEDLE_EFORBIDDEN || st == NEEDLE_ELIMIT ||
                       st == NEEDLE_ECANCELLED || st == NEEDLE_ENOMEM;
    if (st == NEEDLE_OK || callers_own || !err || !needle__scope_confined(load->options.scope))
        return;
    needle__control_log(&load->control, NEEDLE_LOG_WARNING, "%s", err->message);
    needle__error_set(err, st, "the rows could not be stored; the operator's log has the cause");
}

static needle_status finish(needle__load *load, needle_status st, char **report, needle_error *err)
{
    if (report)
        *report = NULL;
    if (st == NEEDLE_OK)
        st = needle__load_commit(load, report, err);
    keep_discreet(load, st, err);
    needle__load_close(load);
    return st;
}

needle_status needle_ingest_files(needle_lake *lake, const char *table, const char *const *paths,
                                  size_t path_count, const needle_ingest_options *opts, char **report,
                                  needle_error *err)
{
    needle__load load;
    needle_status st = needle__load_open(&load, lake, table, opts, err);
    if (st == NEEDLE_OK && !needle__idempotency_is_unverifiable(&load.retry))
        st = load_files(&load, paths, path_count, err);
    return finish(&load, st, report, err);
}

needle_status needle_ingest_callback(needle_lake *lake, const char *table, needle_read_fn read, void *context,
                                     const needle_ingest_options *opts, char **report, needle_error *err)
{
    needle__load load;
    needle_status st = needle__load_open(&load, lake, table, opts, err);
    if (st == NEEDLE_OK && !needle__idempotency_is_unverifiable(&load.retry))
        st = read ? load_input(&load, read, context, load.options.name, NULL, err)
                  : needle__fail(err, NEEDLE_EINVAL, "the input is NULL");
    return finish(&load, st, report, err);
}

needle_status needle_ingest_buffer(needle_lake *lake, const char *table, const void *data, size_t size,
                                   const needle_ingest_options *opts, char **report, needle_error *err)
{
    needle__bytes in = {data, size};
    return needle_ingest_callback(lake, table, data || size == 0 ? needle__input_read_memory : NULL, &in,
                                  opts, report, err);
}

needle_status needle_ingest_arrow(needle_lake *lake, const char *table, struct ArrowArrayStream *rows,
                                  const needle_ingest_options *opts, char **report, needle_error *err)
{
    needle__load load;
    needle_status st = needle__load_open(&load, lake, table, opts, err);
    needle__bad_rows_begin(&load.bad_rows, load.options.name);
    if (st == NEEDLE_OK && !needle__idempotency_is_unverifiable(&load.retry))
        st = name_input(load.options.name, needle__load_arrow(&load, rows, err), err);
    else if (rows && rows->release)
        rows->release(rows);
    return finish(&load, st, report, err);
}
