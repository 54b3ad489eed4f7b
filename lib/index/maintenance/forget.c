/* Forgetting keys. Their rows are masked in the fragments that exist, and their digests keep them out of
 * every later fragment. */
#include "base/json.h"
#include "base/memory.h"
#include "base/options.h"
#include "index/build/data_listing.h"
#include "index/build/file_indexer.h"
#include "index/build/publish.h"
#include "index/build/update.h"
#include "index/maintenance/digest_check.h"
#include "index/read/purge.h"
#include "store/uri.h"

typedef struct {
    needle__update *update;
    needle__bytes *keys, *digests;
    size_t count;
    needle__forgotten asked; /* these keys alone */
    needle__found_list found;
    const char **holders; /* the URIs of files, in the update's arena or its snapshot; some twice */
    size_t holder_count, holder_capacity;
    uint64_t rows_hidden;
    bool changed;
} forgetting;

static needle_status parse_keys(forgetting *f, const needle_text *texts, needle__buf *key, needle_error *err)
{
    needle__update *u = f->update;
    const needle__table *table = &u->base->table;
    const needle__field *parts[NEEDLE__MAX_KEY_PARTS];
    for (size_t i = 0; i < table->key_count; i++) {
        parts[i] = table->keys[i].field;
        if (parts[i]->type == NEEDLE__NULL)
            return needle__fail(err, NEEDLE_EINVAL,
                                "the key column \"%s\" has no type yet; index a file with a key in it first",
                                parts[i]->name);
    }
    f->keys = needle__arena_alloc(&u->arena, f->count, sizeof *f->keys);
    f->digests = needle__arena_alloc(&u->arena, f->count + 1, sizeof *f->digests);
    needle__forgotten_key *asked = needle__arena_alloc(&u->arena, f->count, sizeof *asked);
    if (!f->keys || !f->digests || !asked)
        return needle__no_memory(err);
    f->asked = u->rules.forgotten;
    for (size_t i = 0; i < f->count; i++, key->size = 0) {
        NEEDLE__TRY(needle__key_parse(parts, table->key_count, texts[i], key, err));
        f->keys[i] = (needle__bytes){needle__arena_copy(&u->arena, key->data, key->size), key->size};
        if (key->failed || !f->keys[i].next)
            return needle__no_memory(err);
        needle__forgotten_make(&f->asked, f->keys[i], &asked[i]);
    }
    qsort(asked, f->count, sizeof *asked, needle__forgotten_compare);
    for (size_t i = 0; i < f->count; i++)
        f->digests[i] = (needle__bytes){asked[i].digest, NEEDLE__HIDDEN_KEY_SIZE};
    f->digests[f->count] = NEEDLE__UNNAMED_HIDDEN_KEY;
    f->asked.keys = asked;
    f->asked.count = f->count;
    return NEEDLE_OK;
}

static needle_status extend_list(forgetting *f, needle_error *err)
{
    needle__forgotten *list = &f->update->rules.forgotten;
    needle__forgotten_key *all = needle__arena_alloc(&f->update->arena, list->count + f->count, sizeof *all);
    if (!all)
        return needle__no_memory(err);
    size_t count = 0;
    for (size_t old = 0, asked = 0; old < list->count || asked < f->count;) {
        bool take_old =
            asked == f->count ||
            (old < list->count && needle__forgotten_compare(&list->keys[old], &f->asked.keys[asked]) < 0);
        all[count] = take_old ? list->keys[old++] : f->asked.keys[asked++];
        count += count == 0 || needle__forgotten_compare(&all[count - 1], &all[count]) != 0;
    }
    f->changed = count > list->count;
    list->keys = all;
    list->count = count;
    return NEEDLE_OK;
}

/* Adds the rows of some postings, all of one file, to that file's mask. Unconfirmed rows may be another
 * key's, so they are left to the next build. */
static needle_status mask_file(forgetting *f, const needle__found *postings, size_t count, needle_error *err)
{
    needle__update *u = f->update;
    needle__mark *mark = &u->members[postings->fragment].marks[postings->posting.file];
    if (mark->dropped)
        return NEEDLE_OK;
    size_t added = 0;
    for (size_t i = 0; i < count; i++)
        added += postings[i].posting.range_count;
    needle__row_range *row_ranges =
        needle__arena_alloc(&u->arena, added + mark->forgotten.count, sizeof *row_ranges);
    if (!row_ranges)
        return needle__no_memory(err);
    added = 0;
    for (const needle__found *p = postings; p < postings + count; p++) {
        mark->unchecked |= p->unconfirmed;
        if (p->unconfirmed)
            continue;
        needle__posting_row_ranges(&p->posting, row_ranges + added);
        added += p->posting.range_count;
    }
    added = needle__row_ranges_order(row_ranges, added);

    needle__row_ranges visible = {row_ranges, added};
    NEEDLE__TRY(needle__mark_apply(mark, &visible, &u->arena, err));
    f->rows_hidden += needle__row_ranges_rows(visible);
    for (size_t i = 0; i < mark->forgotten.count; i++)
        row_ranges[added++] = mark->forgotten.items[i];
    mark->forgotten = (needle__row_ranges){row_ranges, needle__row_ranges_order(row_ranges, added)};
    return NEEDLE_OK;
}

static needle_status probe(forgetting *f, size_t table, const needle__bytes *keys, size_t count,
                           needle_error *err)
{
    const needle__snapshot *base = f->update->base;
    NEEDLE__TRY(needle__snapshot_probe(base, table, keys, count, &f->found, &f->update->job.control, err));
    for (const needle__found *p = f->found.items; p < f->found.items + f->found.count; p++) {
        if (p->posting.file >= base->fragments[p->fragment]->file_count)
            return needle__object_damaged(base->fragments[p->fragment]->objects, "bad postings", err);
    }
    needle__probe_sort(&f->found);
    return NEEDLE_OK;
}

typedef struct {
    const needle__forgotten *asked;
    bool held;
} search;

static needle_status look_for_keys(void *context, needle__bytes key, needle__row_range row_range, bool *stop,
                                   needle_error *err)
{
    (void)row_range;
    (void)err;
    search *s = context;
    *stop = s->held = needle__forgotten_find(s->asked, key) != NULL;
    return NEEDLE_OK;
}

/* A file that has changed since it was indexed, most likely to remove the key, is read to see. So is
 * a file of which the index knows only that it hides rows. */
static needle_status still_holds(const forgetting *f, const needle__found *found,
                                 const needle__file_entry *entry, bool *out, needle_error *err)
{
    const needle__update *u = f->update;
    needle__identity was, is;
    needle__fragment_file_identity(entry, &was);
    needle_status st = needle__store_stat(u->job.store, entry->uri, &is, &u->job.control, NULL);
    *out = st != NEEDLE_ENOTFOUND;
    if (st != NEEDLE_OK || (found->key < f->count && needle__identity_equal(&was, &is)))
        return needle__control_check(&u->job.control, err);
    search s = {&f->asked, false};
    st = needle__file_indexer_keys(&u->rules, u->job.store, u->base->fragments[found->fragment],
                                   found->posting.file, look_for_keys, &s, &u->job.control, NULL);
    *out = s.held || st != NEEDLE_OK;
    return NEEDLE_OK;
}

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static needle_status add_holder(forgetting *f, const char *uri, needle_error *err)
{
    if (!uri || !NEEDLE__GROW(f->holders, f->holder_capacity, f->holder_count + 1))
        return needle__no_memory(err);
    f->holders[f->holder_count++] = uri;
    return NEEDLE_OK;
}

static needle_status check_indexed(forgetting *f, needle_error *err)
{
    needle__update *u = f->update;
    NEEDLE__TRY(probe(f, NEEDLE__TABLE_HIDDEN, f->digests, f->count + 1, err));
    for (size_t i = 0; i < f->found.count; i = needle__probe_end_of_file(&f->found, i)) {
        const needle__found *found = &f->found.items[i];
        needle__file_entry entry;
        bool held;
        needle__mark mark;
        NEEDLE__TRY(needle__snapshot_mark(u->base, found->fragment, found->posting.file, &mark,
                                          &u->job.control, err));
        if (mark.dropped)
            continue;
        NEEDLE__TRY(needle__fragment_file(u->base->fragments[found->fragment], found->posting.file, &entry,
                                          &u->job.control, err));
        NEEDLE__TRY(still_holds(f, found, &entry, &held, err));
        if (held)
            NEEDLE__TRY(add_holder(f, entry.uri, err));
    }
    return NEEDLE_OK;
}

/* The keys are forgotten by now, so a part of the lake that cannot be read is only warned of. */
static needle_status excuse(const forgetting *f, needle_status st, const needle_error *why, needle_error *err)
{
    if (st == NEEDLE_ENOMEM || st == NEEDLE_ECANCELLED)
        return needle__fail(err, st, "%s", why->message);
    if (st != NEEDLE_OK)
        needle__control_log(&f->update->job.control, NEEDLE_LOG_WARNING, "not checked for the key: %s",
                            why->message);
    return NEEDLE_OK;
}

static needle_status check_if_new(forgetting *f, const needle__source_file *file,
                                  const needle__live_file *known, size_t count, needle_error *err)
{
    needle__update *u = f->update;
    bool current;
    NEEDLE__TRY(needle__update_holds(known, count, file, &current, err));
    if (current)
        return NEEDLE_OK;
    search s = {&f->asked, false};
    needle_error why;
    needle_status st = needle__file_indexer_new_keys(&u->rules, u->job.store, file, look_for_keys, &s,
                                                     &u->job.control, &why);
    NEEDLE__TRY(excuse(f, st, &why, err));
    return s.held ? add_holder(f, needle__arena_text(&u->arena, file->uri), err) : NEEDLE_OK;
}

/* Reads the plain files that have arrived or changed since the last build. */
static needle_status check_unindexed(forgetting *f, needle_error *err)
{
    needle__source *source;
    needle_error why;
    needle_status st = needle__update_relist(f->update, &source, &why);
    if (st != NEEDLE_OK) {
        if (source)
            source->close(source);
        return excuse(f, st, &why, err);
    }
    needle__live_file *known;
    size_t count;
    st = needle__update_files(f->update, &known, &count, err);
    for (size_t i = 0; st == NEEDLE_OK && i < source->file_count; i++)
        st = check_if_new(f, &source->files[i], known, count, err);
    free(known);
    source->close(source);
    return st;
}

/* With covering values, a table's deleted rows have no postings, so the files that have any are read. */
static needle_status check_deleted(forgetting *f, needle_error *err)
{
    needle__update *u = f->update;
    needle__live_file *files;
    size_t count;
    needle_status st = needle__update_files(u, &files, &count, err);
    for (size_t i = 0; st == NEEDLE_OK && i < count; i++) {
        const needle__live_file *file = &files[i];
        if (file->member->marks[file->number].deleted.count == 0)
            continue;
        search s = {&f->asked, false};
        needle_error why;
        st = needle__file_indexer_keys(&u->rules, u->job.store, file->member->fragment, file->number,
                                       look_for_keys, &s, &u->job.control, &why);
        st = excuse(f, st, &why, err);
        if (st == NEEDLE_OK && s.held)
            st = add_holder(f, file->entry.uri, err);
    }
    free(files);
    return st;
}

static needle_status list_holders(forgetting *f, needle__buf *json, needle_error *err)
{
    NEEDLE__TRY(check_indexed(f, err));
    if (f->update->next.table_id && f->update->next.settings.spec.covering)
        NEEDLE__TRY(check_deleted(f, err));
    if (f->update->next.table_id)
        needle__control_log(
            &f->update->job.control, NEEDLE_LOG_WARNING,
            "only the indexed snapshot was checked; the table's other snapshots and its delete "
            "files may hold the key too");
    else
        NEEDLE__TRY(check_unindexed(f, err));
    if (f->holder_count > 1)
        qsort((void *)f->holders, f->holder_count, sizeof *f->holders, compare_strings);
    needle__json_open(json, "files_holding_key", '[');
    for (size_t i = 0; i < f->holder_count; i++) {
        if (i == 0 || strcmp(f->holders[i - 1], f->holders[i]) != 0)
            needle__uri_report(json, NULL, f->holders[i]);
    }
    needle__json_close(json, ']');
    return NEEDLE_OK;
}

/* The chunks of a file hold its rows too, also if no row of it was cached. */
static needle_status purge_disk_cache(forgetting *f, needle_error *err)
{
    needle__update *u = f->update;
    if (!needle__purge_disk_cache_of(u->base->index_root))
        return NEEDLE_OK;
    for (size_t i = 0; i < f->found.count; i = needle__probe_end_of_file(&f->found, i)) {
        const needle__found *found = &f->found.items[i];
        needle__file_entry entry;
        NEEDLE__TRY(needle__fragment_file(u->base->fragments[found->fragment], found->posting.file, &entry,
                                          &u->job.control, err));
        NEEDLE__TRY(needle__store_uncache(u->job.store, entry.uri, err));
    }
    return needle__purge_disk(u->base->index_root, err);
}

static needle_status forget(forgetting *f, const needle_text *keys, uint32_t flags, needle__buf *json,
                            needle_error *err)
{
    needle__update *u = f->update;
    u->same_files = true;
    NEEDLE__TRY(needle__update_draft(u, &u->base->state, err));
    NEEDLE__TRY(parse_keys(f, keys, json, err));
    NEEDLE__TRY(extend_list(f, err));
    NEEDLE__TRY(probe(f, NEEDLE__TABLE_KEYS, f->keys, f->count, err));
    NEEDLE__TRY(needle__digests_check(u, f->keys, &f->found, err));
    for (size_t first = 0, end; first < f->found.count; first = end) {
        end = needle__probe_end_of_file(&f->found, first);
        NEEDLE__TRY(mask_file(f, f->found.items + first, end - first, err));
    }
    if (f->changed)
        NEEDLE__TRY(needle__update_publish(u, err));
    NEEDLE__TRY(purge_disk_cache(f, err));

    needle__json_open(json, NULL, '{');
    needle__json_bool(json, "changed", f->changed);
    needle__json_uint(json, "keys", f->count);
    needle__json_uint(json, "rows_hidden", f->rows_hidden);
    if (flags & NEEDLE_FORGET_CHECK)
        NEEDLE__TRY(list_holders(f, json, err));
    needle__json_close(json, '}');
    return NEEDLE_OK;
}

needle_status needle_index_forget(const char *root, const needle_text *keys, size_t key_count, uint32_t flags,
                                  const needle_job_options *opts, char **report, needle_error *err)
{
    if (report)
        *report = NULL;
    NEEDLE__TRY(needle__flags_check(flags, NEEDLE_FORGET_CHECK, err));
    if (key_count == 0)
        return needle__fail(err, NEEDLE_EINVAL, "no key to forget is given");
    NEEDLE__REQUIRE(keys, err);
    for (size_t i = 0; i < key_count; i++)
        NEEDLE__TRY(needle__text_check(keys[i], "a key", err));
    forgetting f = {.count = key_count};
    needle__buf json = {0};
    NEEDLE__TRY(needle__update_start(root, NULL, opts, NEEDLE__UPDATE_EXISTING, &f.update, err));
    needle_status st = needle__update_outcome(f.update, forget(&f, keys, flags, &json, err), err);
    if (st == NEEDLE_OK && report)
        st = needle__buf_finish(&json, report, err);
    needle__buf_release(&json);
    free(f.found.items);
    free((void *)f.holders);
    needle__update_close(f.update);
    return st;
}
