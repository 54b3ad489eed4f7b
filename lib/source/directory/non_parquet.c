#include "source/directory/non_parquet.h"

#include <strings.h>

#include "base/memory.h"
#include "base/system.h"
#include "store/uri.h"

enum { LARGEST_MANIFEST = 256 << 20, HEAD_BYTES = 512, REMOTE_READS_AT_ONCE = 16, MOST_WARNINGS = 10 };

typedef struct {
    const needle__source *source;
    const bool *known;
    needle_store *store;
    const needle__control *control;
    bool *unwanted; /* for each file */
} sieve;

bool needle__non_parquet_needs_read(const needle__source_file *file)
{
    const char *suffix = strrchr(file->uri, '.');
    bool named_parquet = suffix && (strcasecmp(suffix, ".parquet") == 0 || strcasecmp(suffix, ".parq") == 0 ||
                                    strcasecmp(suffix, ".pq") == 0);
    bool url = strncmp(file->uri, "http", strlen("http")) == 0; /* whose text is likelier an error page */
    return !named_parquet && !url && file->identity.size > 0 && file->identity.size <= LARGEST_MANIFEST;
}

static bool is_text(const uint8_t *head, size_t size)
{
    if (memcmp(head, "PAR", NEEDLE__MIN(size, strlen("PAR"))) == 0)
        return false;
    for (size_t i = 0; i < size; i++) {
        if (head[i] < ' ' && (head[i] < '\t' || head[i] > '\r'))
            return false;
    }
    return true;
}

static needle_status judge(void *context, size_t task, size_t worker, needle_error *err)
{
    (void)worker;
    const sieve *s = context;
    const needle__source_file *file = &s->source->files[task];
    s->unwanted[task] = file->identity.size == 0;
    if (!needle__non_parquet_needs_read(file) || (s->known && s->known[task]))
        return NEEDLE_OK;
    uint8_t head[HEAD_BYTES];
    needle__read read = {file->uri, &file->identity, 0, NEEDLE__MIN(file->identity.size, sizeof head),
                         .buffer = head};
    NEEDLE__TRY(needle__control_check(s->control, err));
    NEEDLE__TRY(needle__store_read(s->store, &read, 1, NULL, s->control, err));
    s->unwanted[task] = is_text(head, read.size);
    return NEEDLE_OK;
}

static const char *reason(const needle__source_file *file)
{
    return file->identity.size == 0 ? "it is empty" : "it is text";
}

static needle_status remove_unwanted(needle__source *source, const sieve *s, needle_error *err)
{
    size_t kept = 0, removed = 0;
    if (!memchr(s->unwanted, false, source->file_count))
        return needle__fail(err, NEEDLE_ENOTFOUND,
                            "%s: not a Parquet file: %s, and the data has no Parquet files",
                            needle__uri_show(source->files->uri).text, reason(source->files));
    for (size_t i = 0; i < source->file_count; i++) {
        const needle__source_file *file = &source->files[i];
        if (!s->unwanted[i])
            source->files[kept++] = *file;
        else if (removed++ < MOST_WARNINGS)
            needle__control_log(s->control, NEEDLE_LOG_WARNING, "skipped %s, which is not a Parquet file: %s",
                                needle__uri_show(file->uri).text, reason(file));
    }
    if (removed > MOST_WARNINGS)
        needle__control_log(s->control, NEEDLE_LOG_WARNING, "skipped %zu more files that are empty or text",
                            removed - MOST_WARNINGS);
    source->file_count = kept;
    return NEEDLE_OK;
}

needle_status needle__non_parquet_remove(needle__source *source, const bool *known, needle_store *store,
                                         const needle__control *control, needle_error *err)
{
    if (source->file_count == 0)
        return NEEDLE_OK;
    sieve s = {source, known, store, control, needle__calloc(source->file_count, sizeof *s.unwanted)};
    if (!s.unwanted)
        return needle__no_memory(err);
    bool remote_reads = false;
    for (size_t i = 0; !remote_reads && i < source->file_count; i++)
        remote_reads =
            !needle__uri_is_local(source->files[i].uri) && needle__non_parquet_needs_read(&source->files[i]);
    needle_status st =
        needle__parallel(source->file_count, remote_reads ? REMOTE_READS_AT_ONCE : 1, judge, &s, err);
    if (st == NEEDLE_OK)
        st = remove_unwanted(source, &s, err);
    free(s.unwanted);
    return st;
}
