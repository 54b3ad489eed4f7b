#include "iceberg_rewrite/index_filter.h"

#include "base/hash.h"
#include "base/memory.h"
#include "index/read/probe.h"

typedef struct {
    needle__ice_job *job;
    const needle__snapshot *snapshot;
    bool same_mapping; /* files without field ids were indexed under the table's current name mapping */
    needle__found_list found;
    size_t next_found;
} filter;

static bool has_same_key(const needle__ice_job *job, const needle__table *table)
{
    bool same = table->key_count == job->key_count && !table->key_is_derived;
    for (size_t i = 0; same && i < table->key_count; i++) {
        const needle__field *theirs = table->keys[i].field, *ours = job->order.paths[i].field;
        same = theirs->has_id && theirs->id == ours->id && needle__key_compatible(theirs, ours);
    }
    return same;
}

/* A key that was forgotten has no postings in later fragments. */
static needle_status any_forgotten(const filter *f, const needle__bytes *keys, size_t count, bool *out,
                                   needle_error *err)
{
    needle__forgotten forgotten;
    NEEDLE__TRY(needle__state_forgotten(&f->snapshot->state, &forgotten, &f->job->control, err));
    *out = false;
    for (size_t i = 0; !*out && i < count; i++)
        *out = needle__forgotten_find(&forgotten, keys[i]) != NULL;
    return NEEDLE_OK;
}

static needle_status compare_mappings(filter *f, needle_error *err)
{
    const needle__field *mapping = needle__ice_base_table(&f->job->base)->metadata.name_mapping;
    needle__buf stored = {0};
    if (mapping)
        needle__field_encode(mapping, &stored);
    needle_status st = needle__buf_status(&stored, err);
    f->same_mapping = mapping && needle__hash(stored.data, stored.size, 0) == f->snapshot->registry.mapping;
    needle__buf_release(&stored);
    return st;
}

/* Files are asked about in the order of the sorted postings. */
static bool has_posting(filter *f, size_t fragment, uint64_t file)
{
    size_t first = f->next_found;
    while (f->next_found < f->found.count && f->found.items[f->next_found].fragment == fragment &&
           f->found.items[f->next_found].posting.file == file)
        f->next_found++;
    return f->next_found > first;
}

static needle_status judge_file(filter *f, size_t fragment, uint64_t file, needle__hash_map *out,
                                needle_error *err)
{
    const needle__snapshot *s = f->snapshot;
    needle__mark mark;
    needle__file_entry entry;
    if (has_posting(f, fragment, file))
        return NEEDLE_OK;
    NEEDLE__TRY(needle__snapshot_mark(s, fragment, file, &mark, &f->job->control, err));
    /* With covering values, deleted rows have no postings, although the file still stores them. */
    if (mark.dropped || (s->registry.settings.spec.covering && mark.deleted.count > 0))
        return NEEDLE_OK;
    NEEDLE__TRY(needle__fragment_file(s->fragments[fragment], file, &entry, &f->job->control, err));
    uint32_t flags = entry.record->flags;
    if (!(flags & NEEDLE__FILE_CHECKSUMS) || (flags & NEEDLE__FILE_MAPPED_IDS && !f->same_mapping))
        return NEEDLE_OK;
    const char *uri = needle__arena_text(&f->job->arena, entry.uri);
    if (!uri || !needle__hash_map_add(out, needle__hash_key(uri), (int64_t)entry.record->size))
        return needle__no_memory(err);
    return NEEDLE_OK;
}

static needle_status rule_out(filter *f, const needle__bytes *keys, size_t key_count, needle__hash_map *out,
                              needle_error *err)
{
    const needle__snapshot *s = f->snapshot;
    const needle__control *control = &f->job->control;
    if (!s->registry.table_id || strcmp(s->registry.table_id, f->job->table_id) != 0)
        return needle__fail(err, NEEDLE_EINVAL, "the index at %s does not follow this table",
                            f->job->opts.index);
    bool forgotten;
    NEEDLE__TRY(any_forgotten(f, keys, key_count, &forgotten, err));
    if (forgotten || !has_same_key(f->job, &s->table)) {
        needle__control_log(control, NEEDLE_LOG_INFO, "the index %s, so the files are searched without it",
                            forgotten ? "has forgotten a key" : "has other key columns");
        return NEEDLE_OK;
    }
    NEEDLE__TRY(compare_mappings(f, err));
    NEEDLE__TRY(needle__snapshot_probe(s, NEEDLE__TABLE_KEYS, keys, key_count, &f->found, control, err));
    needle__probe_sort(&f->found);
    for (size_t fragment = 0; fragment < s->registry.fragment_count; fragment++) {
        for (uint64_t file = 0; file < s->fragments[fragment]->file_count; file++)
            NEEDLE__TRY(judge_file(f, fragment, file, out, err));
    }
    return NEEDLE_OK;
}

needle_status needle__ice_index_filter(needle__ice_job *job, const needle__bytes *keys, size_t key_count,
                                       needle__hash_map *out, needle_error *err)
{
    needle_index_options options = {.struct_size = sizeof options, .store = job->store};
    needle_index *index;
    NEEDLE__TRY(needle_index_open(job->opts.index, &options, &index, err));
    needle__snapshot *snapshot = needle__snapshot_acquire(index);
    filter f = {.job = job, .snapshot = snapshot};
    needle_status st = needle__snapshot_confirm(snapshot, rule_out(&f, keys, key_count, out, err), err);
    free(f.found.items);
    needle__snapshot_release(snapshot);
    needle_index_close(index);
    return st;
}
