#include "index/build/parallel_scan.h"

#include "base/memory.h"
#include "base/system.h"
#include "index/build/file_indexer.h"
#include "index/build/fragment_merge.h"
#include "index/build/publish.h"
#include "index/build/skipped_files.h"
#include "index/build/update_merge.h"

#define SECOND 1000000000ULL
#define LONGEST_ROUND (300 * SECOND)

/* A round may end at this share of its length, once it has spent so long on each posting that a checkpoint
 * adds little. Slow stores and files of few keys get there. */
enum { EARLY_SHARE = 16, EARLY_NS_A_POSTING = 10000 };

/* Scanning a remote file is mostly waiting. */
enum { REMOTE_SCANS_A_THREAD = 4, MEMORY_A_REMOTE_SCAN = 64 << 20 };

/* One file of fewer bytes is scanned sooner than a checkpoint of it is found. */
enum { WORTH_A_LISTING = 16 << 20 };

typedef enum { WAITING, SCANNED, SAVED } progress;

typedef struct {
    needle__fragment *fragment;
    uint64_t *numbers;
} checkpoint;

typedef struct {
    needle__update *update;
    needle_store *store;
    const needle__pending_file *files;
    size_t count;
    uint8_t *progress; /* for each file */
    needle__builder *builder;
    uint64_t digest; /* of all that a checkpoint's postings depend on, but its files */
    checkpoint *checkpoints;
    size_t checkpoint_count, checkpoint_capacity;

    pthread_mutex_t lock; /* guards the rest while a round runs */
    uint64_t files_done, bytes_left;
    uint64_t round_start, round_bytes, round_ns; /* round_ns 0: no checkpoints */
    atomic_bool pause;
} gathering;

static bool checkpoint_is_due(const gathering *g)
{
    uint64_t spent = needle__monotonic_ns() - g->round_start;
    if (g->round_ns == 0 || spent < g->round_ns / EARLY_SHARE)
        return false;
    return spent >= g->round_ns || spent / EARLY_NS_A_POSTING >= needle__builder_postings(g->builder);
}

/* A follower's first build still fails for a missing column, which is more likely a mistyped name. */
static bool is_skippable(const needle__update *u, needle_status st)
{
    bool unsuitable = st == NEEDLE_EINVAL || st == NEEDLE_EIO || st == NEEDLE_ESTOREACCESS;
    return needle__is_damage(st) || (u->following && u->base && unsuitable);
}

static needle_status read_or_skip(gathering *g, size_t number, needle_error *err)
{
    const needle__update *u = g->update;
    const needle__pending_file *pending = &g->files[number];
    const needle_error *refusal =
        u->following ? u->following->refusal(u->following->context, pending->file->uri) : NULL;
    if (refusal)
        return needle__skipped_add(g->builder, number, pending->file, refusal, err);
    needle_error why;
    needle_status st =
        needle__file_indexer_scan(g->builder, number, g->store, pending->file, pending->deleted, &why);
    if (st == NEEDLE_OK)
        return st;
    if (u->next.table_id || !is_skippable(u, st) || !needle__builder_is_sound(g->builder))
        return needle__fail(err, st, "%s", why.message);
    if (!u->following && !(u->next.settings.spec.flags & NEEDLE_BUILD_SKIP_BAD_FILES))
        return needle__skipped_advise(st, &why, err);
    return needle__skipped_add(g->builder, number, pending->file, &why, err);
}

static needle_status scan_file(void *context, size_t task, size_t worker, needle_error *err)
{
    (void)worker;
    gathering *g = context;
    const needle__pending_file *pending = &g->files[task];
    if (g->progress[task] != WAITING || atomic_load(&g->pause))
        return NEEDLE_OK;
    NEEDLE__TRY(needle__control_check(&g->update->job.control, err));
    NEEDLE__TRY(read_or_skip(g, task, err));

    pthread_mutex_lock(&g->lock);
    g->progress[task] = SCANNED;
    g->round_bytes += pending->file->identity.size;
    g->bytes_left -= pending->file->identity.size;
    /* A checkpoint is not worth its cost near the end. */
    if (g->bytes_left >= g->round_bytes && checkpoint_is_due(g))
        atomic_store(&g->pause, true);
    needle__control_progress(&g->update->job.control, "scan", ++g->files_done, g->count);
    pthread_mutex_unlock(&g->lock);
    return NEEDLE_OK;
}

static int compare_uri(const void *uri, const void *pending)
{
    return strcmp(uri, ((const needle__pending_file *)pending)->file->uri);
}

/* A checkpoint's note is the digest, and then each file's digest of deletes. A file that was skipped is tried
 * again, unless the checkpoint is this build's `own`. */
static needle_status match_files(gathering *g, checkpoint *c, bool own, needle_error *err)
{
    const needle__control *control = &g->update->job.control;
    uint64_t count = c->fragment->file_count;
    needle__bytes note;
    NEEDLE__TRY(
        needle__object_read(c->fragment->objects, NEEDLE__SECTION_CHECKPOINT, 0, &note, control, err));
    bool usable = note.left / 8 > count && needle__load64(note.next) == g->digest;
    c->numbers = needle__calloc(count, sizeof *c->numbers);
    if (!c->numbers)
        return needle__no_memory(err);
    const needle__file_record *records;
    needle__bytes stored;
    NEEDLE__TRY(needle__object_read(c->fragment->objects, NEEDLE__SECTION_FILES, 0, &stored, control, err));
    records = (const needle__file_record *)(const void *)stored.next;

    for (uint64_t i = 0; i < count; i++) {
        needle__file_entry entry;
        bool current = false;
        c->numbers[i] = NEEDLE__LEFT_OUT;
        bool scanned = records[i].flags & NEEDLE__FILE_CHECKSUMS;
        if (!usable || !(scanned || (own && records[i].flags & NEEDLE__FILE_SKIPPED)))
            continue;
        NEEDLE__TRY(needle__fragment_file(c->fragment, i, &entry, control, err));
        const needle__pending_file *pending =
            bsearch(entry.uri, g->files, g->count, sizeof *pending, compare_uri);
        if (pending && g->progress[pending - g->files] != SAVED &&
            pending->file->deletes == needle__load64(note.next + 8 + 8 * i))
            NEEDLE__TRY(needle__diff_is_current(&entry, pending->file, &current, err));
        if (current)
            c->numbers[i] = (uint64_t)(pending - g->files);
    }
    return NEEDLE_OK;
}

static needle_status adopt(gathering *g, needle__ref *ref, bool verify, needle_error *err)
{
    needle__update *u = g->update;
    checkpoint c = {0};
    needle_status st = needle__index_root_open_fragment(
        u->index_root, &(needle__fragment_ref){.objects = ref, .object_count = 1}, &u->next.settings,
        &c.fragment, &u->job.control, err);
    if (st == NEEDLE_OK && verify)
        st = needle__object_verify(c.fragment->objects, &u->job.control, err);
    if (st == NEEDLE_OK)
        st = match_files(g, &c, !verify, err);
    if (st == NEEDLE_OK && !NEEDLE__GROW(g->checkpoints, g->checkpoint_capacity, g->checkpoint_count + 1))
        st = needle__no_memory(err);
    size_t taken = 0;
    for (uint64_t i = 0; st == NEEDLE_OK && i < c.fragment->file_count; i++) {
        if (c.numbers[i] == NEEDLE__LEFT_OUT)
            continue;
        g->progress[c.numbers[i]] = SAVED;
        taken++;
    }
    if (taken > 0) {
        g->checkpoints[g->checkpoint_count++] = c;
        needle__object_evict(c.fragment->objects, 0, c.fragment->objects->size);
        return NEEDLE_OK;
    }
    needle__fragment_close(c.fragment);
    free(c.numbers);
    return st;
}

static needle_status note_checkpoint(void *context, const char *name, const needle__identity *identity,
                                     needle_error *err)
{
    needle__ref ref;
    if (needle__ref_parse(name, &ref) && ref.kind == NEEDLE__REF_CHECKPOINT) {
        ref.size = identity->size;
        needle__buf_append(context, &ref, sizeof ref);
    }
    return needle__buf_status(context, err);
}

static needle_status make_digest(gathering *g, needle_error *err)
{
    const needle__update *u = g->update;
    needle__buf text = {0};
    needle__settings_write(&u->next.settings, &text);
    needle__buf_text(&text, u->next.table_id ? u->next.table_id : "");
    if (u->rules.folders && !u->rules.table)
        needle__field_encode(u->rules.folders, &text);
    g->digest =
        needle__hash(text.data, text.size, u->next.mapping ^ (u->base ? u->base->registry.state.id : 0));
    needle_status st = needle__buf_status(&text, err);
    needle__buf_release(&text);
    return st;
}

/* Checkpoints only save time, so one that cannot be listed or read is passed over. */
static needle_status resume(gathering *g, uint64_t *resumed, needle_error *err)
{
    const needle__update *u = g->update;
    NEEDLE__TRY(make_digest(g, err));
    needle__buf found = {0};
    needle_error why;
    if (g->count > 1 || (g->count == 1 && g->files->file->identity.size >= WORTH_A_LISTING))
        (void)needle__store_list(u->job.store, u->index_root->objects, note_checkpoint, &found,
                                 &u->job.control, NULL);
    needle__ref *refs = (needle__ref *)(void *)found.data;
    for (size_t i = 0; i < found.size / sizeof *refs; i++) {
        if (refs[i].generation == u->next.generation && adopt(g, &refs[i], true, &why) != NEEDLE_OK)
            needle__control_log(&u->job.control, NEEDLE_LOG_WARNING, "a checkpoint is not used: %s",
                                why.message);
    }
    needle__buf_release(&found);
    for (size_t i = 0; i < g->count; i++) {
        g->files_done += g->progress[i] == SAVED;
        *resumed += g->progress[i] == SAVED && !g->files[i].origin;
    }
    return NEEDLE_OK;
}

static needle_status save(gathering *g, needle__ref *ref, needle_error *err)
{
    needle__buf note = {0};
    needle__buf_append(&note, &g->digest, sizeof g->digest);
    for (size_t i = 0; i < g->count; i++)
        needle__buf_append(&note, &g->files[i].file->deletes, sizeof(uint64_t));
    needle_status st = needle__update_write(g->update, g->builder, NEEDLE__REF_CHECKPOINT, &note, ref, err);
    needle__buf_release(&note);
    needle__builder_close(g->builder);
    g->builder = NULL;
    return st;
}

needle_status needle__update_checkpoint(needle__update *update, needle__builder *builder, size_t count,
                                        needle_error *err)
{
    gathering g = {.update = update};
    NEEDLE__TRY(make_digest(&g, err));
    needle__buf note = {0};
    needle__ref ref;
    needle__buf_append(&note, &g.digest, sizeof g.digest);
    needle__buf_zeros(&note, count * sizeof(uint64_t));
    needle_status st = needle__buf_status(&note, err);
    if (st == NEEDLE_OK)
        st = needle__update_write(update, builder, NEEDLE__REF_CHECKPOINT, &note, &ref, err);
    needle__buf_release(&note);
    return st;
}

static size_t scans_at_once(const gathering *g)
{
    const needle__job *job = &g->update->job;
    if (needle__uri_is_local(g->files->file->uri) || job->threads_given)
        return job->threads;
    return NEEDLE__MAX(job->threads, NEEDLE__MIN(job->threads * REMOTE_SCANS_A_THREAD,
                                                 job->memory_bytes / MEMORY_A_REMOTE_SCAN));
}

/* The same command may well succeed when it is run again. */
static bool is_interruption(needle_status st)
{
    return st == NEEDLE_ECANCELLED || st == NEEDLE_EUNAVAILABLE || st == NEEDLE_ESTOREACCESS;
}

static needle_status run_rounds(gathering *g, needle_error *err)
{
    needle__update *u = g->update;
    for (size_t i = 0; i < g->count; i++)
        g->bytes_left += g->progress[i] == WAITING ? g->files[i].file->identity.size : 0;
    needle__control_progress(&u->job.control, "scan", g->files_done, g->count);
    for (;; g->round_ns = NEEDLE__MIN(2 * g->round_ns, LONGEST_ROUND)) {
        needle__ref ref;
        NEEDLE__TRY(needle__builder_open(&u->job, &u->rules, 1, &g->builder, err));
        g->round_start = needle__monotonic_ns();
        g->round_bytes = 0;
        atomic_store(&g->pause, false);
        needle_status st = needle__parallel(g->count, scans_at_once(g), scan_file, g, err);
        if (st != NEEDLE_OK && g->round_ns && g->round_bytes > 0 && needle__builder_is_sound(g->builder) &&
            (is_interruption(st) || needle__monotonic_ns() - g->round_start >= u->checkpoint_ns / 5))
            (void)save(g, &ref, NULL);
        if (st != NEEDLE_OK || g->files_done == g->count)
            return st;
        NEEDLE__TRY(save(g, &ref, err));
        NEEDLE__TRY(adopt(g, &ref, false, err));
    }
}

/* Takes the files that have only moved from the fragments that hold them. */
static needle_status merge_moved(gathering *g, needle_error *err)
{
    needle__arena *arena = &g->update->arena;
    const needle__live_file **origins = needle__arena_alloc(arena, g->count, sizeof(needle__live_file *));
    const needle__source_file **files = needle__arena_alloc(arena, g->count, sizeof(needle__source_file *));
    if (!origins || !files)
        return needle__no_memory(err);
    for (size_t i = 0; i < g->count; i++) {
        origins[i] = g->files[i].origin;
        files[i] = g->files[i].file;
    }
    return needle__update_merge(g->update, g->builder, origins, files, g->count, err);
}

static needle_status gather(gathering *g, uint64_t *resumed, needle_error *err)
{
    if (!g->progress)
        return needle__no_memory(err);
    bool any_moved = false;
    for (size_t i = 0; i < g->count; i++) {
        g->progress[i] = g->files[i].origin ? SAVED : WAITING;
        any_moved |= g->files[i].origin != NULL;
    }
    if (resumed) {
        g->round_ns = g->update->checkpoint_ns;
        NEEDLE__TRY(resume(g, resumed, err));
    }
    NEEDLE__TRY(run_rounds(g, err));
    for (size_t i = 0; i < g->checkpoint_count; i++) {
        needle__merge_input input = {.fragment = g->checkpoints[i].fragment,
                                     .numbers = g->checkpoints[i].numbers};
        NEEDLE__TRY(needle__builder_merge(g->builder, &input, 0, 1, err));
        needle__control_progress(&g->update->job.control, "merge", i + 1, g->checkpoint_count);
    }
    return any_moved ? merge_moved(g, err) : NEEDLE_OK;
}

needle_status needle__update_scan(needle__update *update, needle_store *store,
                                  const needle__pending_file *files, size_t count, uint64_t *resumed,
                                  needle__builder **out, needle_error *err)
{
    gathering g = {.update = update,
                   .store = store,
                   .files = files,
                   .count = count,
                   .progress = needle__calloc(count, 1),
                   .lock = PTHREAD_MUTEX_INITIALIZER};
    needle_status st = gather(&g, resumed, err);
    for (size_t i = 0; i < g.checkpoint_count; i++) {
        needle__fragment_close(g.checkpoints[i].fragment);
        free(g.checkpoints[i].numbers);
    }
    free(g.checkpoints);
    free(g.progress);
    *out = g.builder;
    return st;
}
