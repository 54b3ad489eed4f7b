#include "prepare/swap.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/memory.h"
#include "index/build/build.h"
#include "source/directory/directory.h"

static needle_status lock_folder(needle__swap *s, const char *uri, needle_error *err)
{
    s->lock = open(uri, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (s->lock < 0)
        return errno == ENOENT || errno == ENOTDIR ? NEEDLE_OK
                                                   : needle__fail_errno(err, errno, "cannot read %s", uri);
    s->locked = true;
    if (flock(s->lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return needle__fail(err, NEEDLE_ECONFLICT, "another run is writing %s", uri);
    return NEEDLE_OK;
}

static needle_status remove_earlier(const needle__swap *s, needle__output_kind kind, needle_error *err)
{
    for (size_t i = 0; i < s->earlier.count; i++) {
        const needle__output_file *file = &s->earlier.files[i];
        if (file->kind == kind && !file->kept)
            NEEDLE__TRY(needle__store_remove(s->staging.store, file->uri, s->staging.control, err));
    }
    return NEEDLE_OK;
}

needle_status needle__swap_open(needle__swap *swap, needle_store *store, const char *uri,
                                const needle__control *control, needle_error *err)
{
    if (needle__uri_is_local(uri)) {
        NEEDLE__TRY(lock_folder(swap, uri, err));
        if (!swap->locked)
            return NEEDLE_OK;
    }
    NEEDLE__TRY(needle__earlier_list(store, uri, control, &swap->earlier, err));
    if (swap->earlier.count == 0)
        return NEEDLE_OK;
    NEEDLE__TRY(needle__earlier_survey(&swap->earlier, store, uri, control, err));
    NEEDLE__TRY(needle__staged_open(&swap->staging, store, uri, control, err));
    /* A store has no locks. If the run that staged these files is still alive, losing them stops it. */
    return remove_earlier(swap, NEEDLE__OUTPUT_TEMPORARY, err);
}

static bool is_outdated(const needle__output_file *file)
{
    return file->kind == NEEDLE__OUTPUT_DATA && !file->kept;
}

static int by_text(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static int by_final_uri(const void *left, const void *right)
{
    return strcmp(((const needle__staged_file *)left)->final, ((const needle__staged_file *)right)->final);
}

static bool is_wanted(const needle__swap *s, const char *uri)
{
    const needle__output_file *earlier = needle__earlier_find(&s->earlier, uri);
    if (earlier)
        return earlier->kept;
    return s->staging.count > 0 && bsearch(&(needle__staged_file){.final = uri}, s->staging.files,
                                           s->staging.count, sizeof *s->staging.files, by_final_uri);
}

/* Notes a marker for the folder whose URI is the first `size` bytes of `uri`. */
static needle_status plan_marker(needle__swap *s, const char *uri, size_t size, needle_error *err)
{
    char *text = needle__format("%.*s/" NEEDLE__MARKER_STEM "-%s.parquet", (int)size, uri, s->staging.run);
    const char *marker = text ? needle__arena_text(&s->staging.arena, text) : NULL;
    free(text);
    if (!marker || !NEEDLE__GROW(s->markers, s->marker_capacity, s->marker_count + 1))
        return needle__no_memory(err);
    s->markers[s->marker_count++] = marker;
    return NEEDLE_OK;
}

static needle_status plan_marker_beside(needle__swap *s, const char *uri, needle_error *err)
{
    return plan_marker(s, uri, (size_t)(strrchr(uri, '/') - uri), err);
}

static needle_status put_markers(needle__swap *s, needle_error *err)
{
    static const char text[] = "This dataset is incomplete: `needle prepare --update` has not finished.\n";
    const needle__staged_files *staging = &s->staging;
    NEEDLE__TRY(plan_marker(s, staging->uri, strlen(staging->uri), err));
    for (size_t i = 0; i < staging->count; i++)
        NEEDLE__TRY(plan_marker_beside(s, staging->files[i].final, err));
    for (size_t i = 0; i < s->earlier.count; i++) {
        if (is_outdated(&s->earlier.files[i]))
            NEEDLE__TRY(plan_marker_beside(s, s->earlier.files[i].uri, err));
    }
    qsort(s->markers, s->marker_count, sizeof *s->markers, by_text);
    size_t planned = s->marker_count;
    s->marker_count = 0;
    for (size_t i = 0; i < planned; i++) {
        if (s->marker_count > 0 && strcmp(s->markers[i], s->markers[s->marker_count - 1]) == 0)
            continue;
        s->markers[s->marker_count++] = s->markers[i];
        NEEDLE__TRY(needle__store_put(staging->store, s->markers[i],
                                      (needle__bytes){(const uint8_t *)text, strlen(text)},
                                      NEEDLE__PUT_ALWAYS, NULL, staging->control, err));
    }
    return remove_earlier(s, NEEDLE__OUTPUT_SUCCESS, err);
}

/* Removes the local folders above the file at `uri` that have become empty. */
static void prune_folders(const needle__swap *s, const char *uri)
{
    char *path = needle__uri_is_local(uri) ? needle__format("%s", uri) : NULL;
    for (char *slash; path && (slash = strrchr(path, '/')) > path + strlen(s->staging.uri);) {
        *slash = '\0';
        if (rmdir(path) != 0)
            break;
    }
    free(path);
}

/* The removal of a local file must be on the disk before that of the marker beside it. */
static needle_status sync_removals(const needle__swap *s, needle_error *err)
{
    for (size_t i = 0; s->locked && i < s->marker_count; i++)
        NEEDLE__TRY(needle__staged_sync(&s->staging, s->markers[i], err));
    return NEEDLE_OK;
}

static needle_status put_success(needle__swap *s, needle_error *err)
{
    const char *uri = needle__target_join(&s->staging.arena, s->staging.uri, "_SUCCESS");
    if (!uri)
        return needle__no_memory(err);
    return needle__store_put(s->staging.store, uri, (needle__bytes){(const uint8_t *)"", 0},
                             NEEDLE__PUT_ALWAYS, NULL, NULL, err);
}

static needle_status remove_markers(const needle__swap *s, needle_error *err)
{
    NEEDLE__TRY(sync_removals(s, err));
    for (size_t i = 0; i < s->marker_count; i++) {
        NEEDLE__TRY(needle__store_remove(s->staging.store, s->markers[i], NULL, err));
        prune_folders(s, s->markers[i]);
    }
    return NEEDLE_OK;
}

/* A store has no locks, and a run that overlaps this one may have kept its files in place of earlier ones.
 * Marks the output as unfinished unless it has all earlier data files, and no others but this run's. */
static needle_status check_undisturbed(needle__swap *s)
{
    if (s->locked)
        return NEEDLE_OK;
    needle__earlier_output now;
    needle_status st = needle__earlier_list(s->staging.store, s->staging.uri, NULL, &now, NULL);
    size_t earlier = 0, foreign = 0;
    for (const needle__output_file *file = now.files; file && file < now.files + now.count; file++) {
        if (file->kind != NEEDLE__OUTPUT_DATA)
            continue;
        if (needle__earlier_find(&s->earlier, file->uri))
            earlier++;
        else
            foreign += !is_wanted(s, file->uri);
    }
    needle__earlier_release(&now);
    if (st != NEEDLE_OK ||
        (foreign == 0 && earlier == needle__earlier_count(&s->earlier, NEEDLE__OUTPUT_DATA)))
        return st;
    NEEDLE__TRY(put_markers(s, NULL));
    return NEEDLE_ECONFLICT;
}

/* Returns the output to what it was, as long as no earlier data file is gone and no index has changed. */
static needle_status roll_back(needle__swap *s)
{
    NEEDLE__TRY(check_undisturbed(s));
    for (size_t i = 0; i < s->promoted; i++) {
        NEEDLE__TRY(needle__store_remove(s->staging.store, s->staging.files[i].final, NULL, NULL));
        prune_folders(s, s->staging.files[i].final);
    }
    NEEDLE__TRY(check_undisturbed(s));
    NEEDLE__TRY(remove_markers(s, NULL));
    return needle__earlier_count(&s->earlier, NEEDLE__OUTPUT_SUCCESS) > 0 ? put_success(s, NULL) : NEEDLE_OK;
}

static needle_status promote_files(needle__swap *s, needle_error *err)
{
    while (s->promoted < s->staging.count) {
        NEEDLE__TRY(needle__control_check(s->staging.control, err));
        NEEDLE__TRY(needle__staged_promote(&s->staging, &s->staging.files[s->promoted++], err));
    }
    return NEEDLE_OK;
}

static needle_status repoint_index(const needle__swap *s, needle__update *index, needle_error *err)
{
    needle__source *source;
    NEEDLE__TRY(
        needle__directory_open(s->staging.store, &s->staging.uri, 1, NULL, s->staging.control, &source, err));
    size_t count = 0;
    for (size_t i = 0; i < source->file_count; i++) {
        if (is_wanted(s, source->files[i].uri))
            source->files[count++] = source->files[i];
    }
    source->file_count = count;
    needle_status st = needle__update_apply(index, source, NULL, err);
    source->close(source);
    return needle__update_outcome(index, st, err);
}

/* On a store, another run may have added or removed files meanwhile. */
static needle_status check_files(needle__swap *s, needle_error *err)
{
    needle__earlier_output now;
    needle_status st = needle__earlier_list(s->staging.store, s->staging.uri, NULL, &now, err);
    size_t wanted = needle__earlier_count(&s->earlier, NEEDLE__OUTPUT_DATA) - s->outdated + s->staging.count;
    bool same = needle__earlier_count(&now, NEEDLE__OUTPUT_DATA) == wanted;
    for (size_t i = 0; i < now.count; i++)
        same &= now.files[i].kind != NEEDLE__OUTPUT_DATA || is_wanted(s, now.files[i].uri);
    needle__earlier_release(&now);
    if (st != NEEDLE_OK || same)
        return st;
    NEEDLE__TRY(put_markers(s, err));
    return needle__fail(err, NEEDLE_ECONFLICT, "another run has changed its files");
}

static needle_status complete(needle__swap *s, bool marked, needle_error *err)
{
    NEEDLE__TRY(remove_earlier(s, NEEDLE__OUTPUT_DATA, err));
    NEEDLE__TRY(check_files(s, err));
    if (marked || needle__earlier_count(&s->earlier, NEEDLE__OUTPUT_SUCCESS) == 0)
        NEEDLE__TRY(put_success(s, err));
    NEEDLE__TRY(remove_earlier(s, NEEDLE__OUTPUT_MARKER, err));
    NEEDLE__TRY(remove_markers(s, err));
    for (size_t i = 0; i < s->earlier.count; i++) {
        if (!s->earlier.files[i].kept)
            prune_folders(s, s->earlier.files[i].uri);
    }
    return NEEDLE_OK;
}

static needle_status fail_unfinished(const needle__swap *s, needle_status st, needle_error *err)
{
    return needle__error_prefix(err, st, "the update of %s is unfinished, so run it again", s->staging.uri);
}

needle_status needle__swap_commit(needle__swap *swap, needle__update *index, needle_error *err)
{
    for (size_t i = 0; i < swap->earlier.count; i++)
        swap->outdated += is_outdated(&swap->earlier.files[i]);
    if (swap->staging.count > 1)
        qsort(swap->staging.files, swap->staging.count, sizeof *swap->staging.files, by_final_uri);
    bool marked = swap->staging.count + swap->outdated > 1 ||
                  needle__earlier_count(&swap->earlier, NEEDLE__OUTPUT_MARKER) > 0;

    needle_status st = marked ? put_markers(swap, err) : NEEDLE_OK;
    if (st == NEEDLE_OK)
        st = promote_files(swap, err);
    bool reversible = st != NEEDLE_OK;
    if (st == NEEDLE_OK && index && swap->outdated > 0) {
        st = repoint_index(swap, index, err);
        /* After any other failure, the index may have been published all the same. */
        reversible = st == NEEDLE_EINVAL || st == NEEDLE_EUNSUPPORTED || st == NEEDLE_ELIMIT;
    }
    if (reversible && roll_back(swap) == NEEDLE_OK)
        return st;
    if (st == NEEDLE_OK)
        st = complete(swap, marked, err);
    return st == NEEDLE_OK ? st : fail_unfinished(swap, st, err);
}

void needle__swap_close(needle__swap *swap)
{
    needle__staged_close(&swap->staging);
    needle__earlier_release(&swap->earlier);
    if (swap->locked)
        close(swap->lock);
    free(swap->markers);
    *swap = (needle__swap){0};
}
