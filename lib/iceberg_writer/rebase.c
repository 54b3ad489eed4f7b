/* The files of a rewrite get a new sequence number, so no earlier delete reaches them. That is right exactly
 * when the deletes that apply to its inputs are the ones that it has applied. */
#include "iceberg_writer/rebase.h"

#include "source/formats/hash_map.h"
#include "source/iceberg/delete_index.h"

typedef struct {
    needle__ice_live_files files;
    needle__ice_delete_index deletes;
    needle__hash_map paths; /* to positions among the data files */
} contents;

static needle_status load(const needle__ice_version *version, needle__bytes memo, contents *out,
                          needle_error *err)
{
    NEEDLE__TRY(needle__ice_live_files_load(&version->table, memo, &out->files, err));
    for (size_t i = 0; i < out->files.data_count; i++) {
        if (!needle__hash_map_add(&out->paths, needle__hash_key(out->files.data[i].path), (int64_t)i))
            return needle__no_memory(err);
    }
    return needle__ice_delete_index_init(&out->deletes, &version->table.metadata, &out->files, err);
}

static void release(contents *c)
{
    needle__hash_map_release(&c->paths);
    needle__ice_delete_index_release(&c->deletes);
    needle__ice_live_files_release(&c->files);
}

static needle_status digest_deletes(contents *c, const char *path, uint64_t *out, needle_error *err)
{
    const needle__hash_pair *found = needle__hash_map_find(&c->paths, needle__hash_key(path));
    if (!found)
        return needle__fail(err, NEEDLE_ECONFLICT, "another commit has removed %s", path);
    return needle__ice_match_digest(&c->deletes, &c->files.data[found->value], out, err);
}

static needle_status compare(contents *before, contents *after, const needle__ice_change *change,
                             needle_error *err)
{
    for (size_t i = 0; i < change->removed_count; i++) {
        const char *path = change->removed[i].path;
        uint64_t applied, due;
        if (change->removed[i].content != NEEDLE__ICE_DATA)
            continue;
        NEEDLE__TRY(digest_deletes(before, path, &applied, err));
        NEEDLE__TRY(digest_deletes(after, path, &due, err));
        if (applied != due)
            return needle__fail(err, NEEDLE_ECONFLICT, "another commit has changed the deletes of %s", path);
    }
    return NEEDLE_OK;
}

/* The first commit after an upgrade to version 3 gives row ids to files that the rewrite read without any. */
static bool is_rewrite(const needle__ice_version *base, const needle__ice_change *change)
{
    for (size_t i = 0; i < change->added_count; i++) {
        if (change->added[i].entry.content != NEEDLE__ICE_DATA)
            return false;
    }
    bool removes_data = false;
    /* After a rollback, deletes that had lost all their data files may apply again. */
    for (size_t i = 0; i < change->removed_count; i++) {
        const needle__ice_entry *file = &change->removed[i];
        if (file->content != NEEDLE__ICE_DATA && (!file->target || !file->target[0]))
            return false;
        removes_data |= file->content == NEEDLE__ICE_DATA;
    }
    return removes_data &&
           (base->format_version < 3 || needle__doc_member(base->table.metadata.snapshot, "first-row-id"));
}

needle_status needle__ice_rebase_check(const needle__ice_version *base, const needle__ice_version *now,
                                       const needle__ice_change *change, needle_error *err)
{
    const needle__ice_metadata *planned = &base->table.metadata, *current = &now->table.metadata;
    if (strcmp(planned->uuid, current->uuid) != 0 || base->format_version != now->format_version)
        return needle__fail(err, NEEDLE_ECONFLICT, "the table has been replaced or upgraded");
    if (planned->snapshot_id == current->snapshot_id || change->added_count + change->removed_count == 0)
        return NEEDLE_OK;
    if (!is_rewrite(base, change))
        return needle__fail(err, NEEDLE_ECONFLICT, "another commit has changed the table");
    contents before = {0}, after = {0};
    needle_status st = load(base, (needle__bytes){0}, &before, err);
    if (st == NEEDLE_ENOTFOUND)
        st = needle__fail(err, NEEDLE_ECONFLICT, "the snapshot that the change was planned from has expired");
    if (st == NEEDLE_OK)
        st = load(now, needle__buf_bytes(&before.files.memo), &after, err);
    if (st == NEEDLE_OK)
        st = compare(&before, &after, change, err);
    release(&after);
    release(&before);
    return st;
}
