/* The table of the local backend. Local files need nothing from the store's handle. */
#include "store/backend.h"

#include <stdlib.h>

#include "store/local/local.h"

static needle_status stat_file(needle_store *store, const char *path, needle__identity *out,
                               const needle__control *control, needle_error *err)
{
    (void)store, (void)control;
    return needle__local_stat(path, out, err);
}

static needle_status read_ranges(needle_store *store, const needle__read *reads, size_t count,
                                 needle__traffic *traffic, const needle__control *control, needle_error *err)
{
    (void)store;
    return needle__local_read(reads, count, traffic, control, err);
}

static needle_status get_file(needle_store *store, const char *path, size_t limit, needle__buf *out,
                              needle__identity *identity, const needle__control *control, needle_error *err)
{
    (void)store, (void)control;
    return needle__local_get(path, limit, out, identity, err);
}

static needle_status put_file(needle_store *store, const char *path, needle__bytes data,
                              needle__put_mode mode, const needle__identity *match,
                              const needle__control *control, needle_error *err)
{
    (void)store, (void)control;
    needle__draft *draft = NULL;
    needle_status st = needle__draft_open(path, &draft, err);
    if (st == NEEDLE_OK)
        st = needle__draft_write(draft, data.next, data.left, err);
    if (st == NEEDLE_OK)
        st = needle__draft_commit(draft, mode, match, NULL, err);
    needle__draft_close(draft);
    return st;
}

static needle_status remove_file(needle_store *store, const char *path, const needle__control *control,
                                 needle_error *err)
{
    (void)store, (void)control;
    return needle__local_remove(path, err);
}

static needle_status list_files(needle_store *store, const char *path, const char *after,
                                needle__list_fn visit, void *context, const needle__control *control,
                                needle_error *err)
{
    (void)store;
    return needle__local_list(path, after, visit, context, control, err);
}

static needle_status write_draft(void *draft, const void *data, size_t size, needle_error *err)
{
    return needle__draft_write(draft, data, size, err);
}

static needle_status commit_draft(void *draft, needle__identity *identity, needle_error *err)
{
    return needle__draft_commit(draft, NEEDLE__PUT_ALWAYS, NULL, identity, err);
}

static void close_draft(void *draft)
{
    needle__draft_close(draft);
}

static needle_status open_upload(needle_store *store, const char *path, needle__upload *upload,
                                 needle_error *err)
{
    static const needle__upload_steps steps = {
        .write = write_draft, .commit = commit_draft, .close = close_draft};
    (void)store;
    needle__draft *draft = NULL;
    needle_status st = needle__draft_open(path, &draft, err);
    upload->steps = &steps;
    upload->state = draft;
    return st;
}

static needle_status remove_draft(const char *path, needle_error *err)
{
    char *draft = needle__draft_path(path);
    needle_status st = draft ? needle__local_remove(draft, err) : needle__no_memory(err);
    free(draft);
    return st;
}

const needle__backend needle__local_backend = {
    .stat = stat_file,
    .read = read_ranges,
    .get = get_file,
    .put = put_file,
    .remove = remove_file,
    .list = list_files,
    .upload_open = open_upload,
    .remove_draft = remove_draft,
};
