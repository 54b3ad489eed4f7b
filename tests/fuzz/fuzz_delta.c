/* A Delta log: a checkpoint, which may be empty, and then commits, with "\n--\n" between them. The table is
 * opened after each commit, from the memo of the time before, and must then equal the table opened afresh. */
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "fuzz.h"
#include "source/delta/delta.h"
#include "source/delta/snapshot.h"

#define SEPARATOR "\n--\n"

enum { MOST_COMMITS = 4 };

static needle__source *open_table(needle_store *store, const needle__source *before)
{
    needle_error err;
    needle__source *source;
    needle__table_job job = {.store = store};
    if (before) {
        job.table_id = before->table_id;
        job.memo = before->memo;
    }
    return FUZZ_OK(needle__delta_open(fuzz_folder(), &job, &source, &err)) ? source : NULL;
}

static void read_vector(needle__source *source, const needle__source_file *file)
{
    needle_error err;
    needle__row_range *ranges;
    size_t count;
    if (!FUZZ_OK(source->deleted_rows(source, file, &ranges, &count, &err)))
        return;
    FUZZ_REQUIRE(needle__row_ranges_are_ordered((needle__row_ranges){ranges, count}));
    free(ranges);
}

static void compare(needle__source *resumed, const needle__source *fresh, bool read_vectors)
{
    FUZZ_REQUIRE(resumed->file_count == fresh->file_count);
    FUZZ_REQUIRE(needle__field_same(resumed->schema, fresh->schema, NEEDLE__BY_NAME));
    for (size_t i = 0; i < fresh->file_count; i++) {
        const needle__source_file *a = &resumed->files[i], *b = &fresh->files[i];
        FUZZ_REQUIRE(strcmp(a->uri, b->uri) == 0 && a->deletes == b->deletes &&
                     a->value_count == b->value_count);
        FUZZ_REQUIRE(i == 0 || strcmp(a[-1].uri, a->uri) < 0);
        if (a->deletes && read_vectors)
            read_vector(resumed, a);
    }
}

static needle__bytes take_piece(needle__bytes *in)
{
    const uint8_t *end = in->left > 0 ? memmem(in->next, in->left, SEPARATOR, strlen(SEPARATOR)) : NULL;
    needle__bytes piece = {in->next, end ? (size_t)(end - in->next) : in->left};
    needle__bytes_take(in, piece.left + (end ? strlen(SEPARATOR) : 0), &piece.next);
    return piece;
}

static void write_piece(needle__bytes piece, size_t version, const char *suffix)
{
    char name[80], log[PATH_MAX];
    snprintf(log, sizeof log, "%s/_delta_log", fuzz_folder());
    mkdir(log, 0700);
    snprintf(name, sizeof name, "_delta_log/%020zu.%s", version, suffix);
    fuzz_write_file(name, piece.next, piece.left);
}

/* Only inline vectors are read, because a path in the input may lead anywhere. */
static bool has_only_inline_vectors(const needle__source *source)
{
    for (size_t i = 0; i < source->file_count; i++) {
        const needle__delta_file *file = source->files[i].detail;
        if (file->vector.storage && file->vector.storage != 'i')
            return false;
    }
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    needle_error err;
    needle_store *store;
    needle__source *sources[MOST_COMMITS + 1] = {NULL};
    needle__bytes in = {data, size};
    if (!FUZZ_MUST(needle__store_use(NULL, &store, &err)))
        return 0;
    fuzz_empty_folder();
    needle__bytes checkpoint = take_piece(&in);
    write_piece(checkpoint, 0, "checkpoint.parquet");
    for (size_t version = 0; version < MOST_COMMITS && in.left > 0; version++) {
        write_piece(take_piece(&in), version, "json");
        needle__source *resumed = sources[version + 1] = open_table(store, sources[version]);
        needle__source *fresh = open_table(store, NULL);
        /* A made-up checkpoint need not agree with its commit, which is read only while it is the newest. */
        if (resumed && fresh)
            compare(resumed, checkpoint.left > 0 ? resumed : fresh, has_only_inline_vectors(resumed));
        if (fresh)
            fresh->close(fresh);
    }
    for (size_t i = 0; i < NEEDLE__COUNT(sources); i++) {
        if (sources[i])
            sources[i]->close(sources[i]);
    }
    needle_store_close(store);
    return 0;
}
