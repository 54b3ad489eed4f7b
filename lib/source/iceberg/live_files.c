/* The memo is what an index remembers of the manifests. It starts with MEMO_MAGIC. For each manifest it
 * then holds the path, the length that the manifest list gives, and the packed form; the path and the
 * packed form each follow their size. The memo is only a cache: if it has another version, it is ignored
 * and the manifests are read again. */
#include "source/iceberg/live_files.h"

#include <inttypes.h>

#include "base/memory.h"
#include "base/system.h"
#include "source/formats/decompress.h"
#include "source/formats/hash_map.h"

static const char MEMO_MAGIC[] = {'I', 'C', 'E', 1};

enum { REMOTE_THREADS = 16 }; /* they mostly wait */

typedef struct {
    size_t manifest;
    needle__buf packed;
} fresh_manifest;

typedef struct {
    const needle__ice_table *table;
    needle__arena arena;
    const char *list; /* its path; NULL if the snapshot names its manifests itself */
    bool open_ended;
    needle__buf listed;
    needle__ice_manifest *manifests; /* in `listed` */
    size_t manifest_count;
    fresh_manifest *fresh; /* those that the memo lacks */
    size_t fresh_count;
} loader;

needle_status needle__ice_fetch(const needle__ice_table *table, const char *path, needle__buf *out,
                                needle_error *err)
{
    char *uri;
    NEEDLE__TRY(needle__table_path(path, &uri, err));
    needle_status st =
        needle__store_get(table->store, uri, NEEDLE__METADATA_LIMIT, out, NULL, table->control, err);
    free(uri);
    return st;
}

static needle_status read_list(loader *l, needle_error *err)
{
    needle__buf file = {0};
    needle_status st = needle__ice_fetch(l->table, l->list, &file, err);
    if (st != NEEDLE_OK)
        needle__error_add_prefix(err, st, "manifest list");
    else if ((st = needle__ice_list_read(&l->arena, needle__buf_bytes(&file), &l->listed, &l->open_ended,
                                         err)) != NEEDLE_OK)
        needle__error_add_prefix(err, st, "manifest list: %s", l->list);
    needle__buf_release(&file);
    return st;
}

static needle_status list_manifests(loader *l, needle_error *err)
{
    const json_t *snapshot = l->table->metadata.snapshot, *paths = json_object_get(snapshot, "manifests");
    l->list = needle__doc_text(snapshot, "manifest-list");
    if (l->list)
        NEEDLE__TRY(read_list(l, err));
    for (size_t i = 0; !l->list && i < json_array_size(paths); i++) { /* version 1 allows this */
        needle__ice_manifest manifest = {.length = -1, .spec_id = -1, .live_files = -1};
        manifest.path = needle__doc_string(json_array_get(paths, i));
        if (!manifest.path)
            return needle__fail(err, NEEDLE_ECORRUPT, "the snapshot's \"manifests\" are not paths");
        needle__buf_append(&l->listed, &manifest, sizeof manifest);
    }
    l->manifests = (needle__ice_manifest *)(void *)l->listed.data;
    l->manifest_count = l->listed.size / sizeof *l->manifests;
    return needle__buf_status(&l->listed, err);
}

/* Takes what the memo has, and notes the rest in `fresh`. */
static needle_status recall(loader *l, needle__bytes memo, needle_error *err)
{
    needle__hash_map wanted = {0};
    l->fresh = needle__arena_alloc(&l->arena, l->manifest_count, sizeof *l->fresh);
    bool fits = l->fresh;
    for (size_t i = 0; fits && i < l->manifest_count; i++)
        fits = needle__hash_map_add(&wanted, needle__hash_key(l->manifests[i].path), (int64_t)i);

    const uint8_t *magic;
    if (fits && needle__bytes_take(&memo, sizeof MEMO_MAGIC, &magic) &&
        memcmp(magic, MEMO_MAGIC, sizeof MEMO_MAGIC) == 0) {
        needle__bytes path, packed;
        uint64_t length;
        while (needle__bytes_sized(&memo, &path) && needle__bytes_varint(&memo, &length) &&
               needle__bytes_sized(&memo, &packed)) {
            const needle__hash_pair *pair = needle__hash_map_find(&wanted, path);
            if (pair && l->manifests[pair->value].length == (int64_t)length)
                l->manifests[pair->value].packed = packed;
        }
    }
    needle__hash_map_release(&wanted);
    for (size_t i = 0; fits && i < l->manifest_count; i++) {
        if (!l->manifests[i].packed.next)
            l->fresh[l->fresh_count++].manifest = i;
    }
    return fits ? NEEDLE_OK : needle__no_memory(err);
}

static needle_status read_manifest(void *context, size_t task, size_t worker, needle_error *err)
{
    (void)worker;
    const loader *l = context;
    needle__ice_manifest *manifest = &l->manifests[l->fresh[task].manifest];
    needle__buf file = {0}, *packed = &l->fresh[task].packed;
    NEEDLE__TRY(needle__control_check(l->table->control, err));
    needle_status st = needle__ice_fetch(l->table, manifest->path, &file, err);
    if (st != NEEDLE_OK)
        needle__error_add_prefix(err, st, "manifest");
    else if ((st = needle__ice_manifest_pack(&l->table->metadata, manifest, needle__buf_bytes(&file), packed,
                                             err)) != NEEDLE_OK)
        needle__error_add_prefix(err, st, "manifest: %s", manifest->path);
    manifest->packed = needle__buf_bytes(packed);
    needle__buf_release(&file);
    return st;
}

static needle_status read_fresh(loader *l, needle_error *err)
{
    if (l->fresh_count == 0)
        return NEEDLE_OK;
    const char *path = l->manifests[l->fresh[0].manifest].path;
    bool remote = strstr(needle__table_path_bare(path), "://");
    return needle__parallel(l->fresh_count, remote ? REMOTE_THREADS : needle__core_count(), read_manifest, l,
                            err);
}

/* Moves each packed form into the new memo. */
static needle_status memorize(loader *l, needle__buf *memo, needle_error *err)
{
    size_t size = sizeof MEMO_MAGIC;
    for (size_t i = 0; i < l->manifest_count; i++)
        size += strlen(l->manifests[i].path) + l->manifests[i].packed.left + 3 * NEEDLE__VARINT_MAX;
    if (!needle__buf_reserve(memo, size)) /* from here on it does not move */
        return needle__no_memory(err);
    needle__buf_append(memo, MEMO_MAGIC, sizeof MEMO_MAGIC);
    for (size_t i = 0; i < l->manifest_count; i++) {
        needle__ice_manifest *manifest = &l->manifests[i];
        needle__buf_sized(memo, manifest->path, strlen(manifest->path));
        needle__buf_varint(memo, (uint64_t)manifest->length);
        needle__buf_sized(memo, manifest->packed.next, manifest->packed.left);
        manifest->packed.next = memo->data + memo->size - manifest->packed.left;
    }
    return NEEDLE_OK;
}

static needle_status unpack_entries(const loader *l, needle__ice_live_files *files, needle_error *err)
{
    size_t data_capacity = 0, delete_capacity = 0;
    for (size_t i = 0; i < l->manifest_count; i++) {
        const needle__ice_manifest *manifest = &l->manifests[i];
        for (needle__bytes in = manifest->packed; in.left > 0;) {
            needle__ice_entry entry;
            if (!needle__ice_entry_unpack(&in, manifest->sequence, &entry))
                return needle__fail(err, NEEDLE_ECORRUPT,
                                    "the index's copy of manifest %s is damaged; build a new index",
                                    manifest->path);
            if (entry.content == NEEDLE__ICE_DATA &&
                NEEDLE__GROW(files->data, data_capacity, files->data_count + 1))
                files->data[files->data_count++] = entry;
            else if (entry.content != NEEDLE__ICE_DATA &&
                     NEEDLE__GROW(files->deletes, delete_capacity, files->delete_count + 1))
                files->deletes[files->delete_count++] = entry;
            else
                return needle__no_memory(err);
        }
    }
    return NEEDLE_OK;
}

/* Only the snapshot's summary can tell that its list was cut between two blocks. But writers have kept wrong
 * totals, so they count only where the list could have been cut. */
static needle_status check_total(const loader *l, const char *name, size_t found, needle_error *err)
{
    int64_t total;
    const char *text = needle__doc_text(json_object_get(l->table->metadata.snapshot, "summary"), name);
    if (!l->open_ended || !needle__ice_number(text, &total) || total <= (int64_t)found)
        return NEEDLE_OK;
    return needle__fail(
        err, NEEDLE_ECORRUPT,
        "manifest list: %s: it is cut short: it leads to %zu files, but the snapshot's %s is %" PRId64,
        l->list, found, name, total);
}

static needle_status load(loader *l, needle__bytes memo, needle__ice_live_files *out, needle_error *err)
{
    NEEDLE__TRY(list_manifests(l, err));
    NEEDLE__TRY(recall(l, memo, err));
    NEEDLE__TRY(read_fresh(l, err));
    NEEDLE__TRY(memorize(l, &out->memo, err));
    NEEDLE__TRY(unpack_entries(l, out, err));
    NEEDLE__TRY(check_total(l, "total-data-files", out->data_count, err));
    return check_total(l, "total-delete-files", out->delete_count, err);
}

needle_status needle__ice_live_files_load(const needle__ice_table *table, needle__bytes memo,
                                          needle__ice_live_files *out, needle_error *err)
{
    loader l = {.table = table};
    *out = (needle__ice_live_files){0};
    needle_status st = load(&l, memo, out, err);
    for (size_t i = 0; i < l.fresh_count; i++)
        needle__buf_release(&l.fresh[i].packed);
    needle__buf_release(&l.listed);
    needle__arena_release(&l.arena);
    return st;
}

void needle__ice_live_files_release(needle__ice_live_files *files)
{
    needle__buf_release(&files->memo);
    free(files->data);
    free(files->deletes);
    *files = (needle__ice_live_files){0};
}
