#include "index/format/root.h"

#include "base/memory.h"
#include "index/format/mirror.h"

static needle_status set_up(needle__index_root *index_root, const char *root, needle_store *store,
                            const char *mirror_dir, needle_error *err)
{
    if (!root || !*root)
        return needle__fail(err, NEEDLE_EINVAL, "the index's root is empty");
    NEEDLE__TRY(needle__uri_normalize(root, &index_root->root, err));
    NEEDLE__TRY(needle__store_use(store, &index_root->store, err));
    const char *stem = strcmp(index_root->root, "/") == 0 ? "" : index_root->root;
    index_root->registry = needle__format("%s/" NEEDLE__REGISTRY_NAME, stem);
    index_root->objects = needle__format("%s/" NEEDLE__OBJECTS_NAME, stem);
    if (!index_root->registry || !index_root->objects)
        return needle__no_memory(err);
    if (needle__uri_is_local(index_root->root))
        return NEEDLE_OK;
    return needle__mirror_folder(mirror_dir, index_root->root, &index_root->mirror, err);
}

needle_status needle__index_root_open(const char *root, needle_store *store, const char *mirror_dir,
                                      needle__index_root **out, needle_error *err)
{
    *out = NULL;
    needle__index_root *index_root = needle__calloc(1, sizeof *index_root);
    if (!index_root)
        return needle__no_memory(err);
    atomic_init(&index_root->references, 1);
    needle_status st = set_up(index_root, root, store, mirror_dir, err);
    if (st == NEEDLE_OK)
        *out = index_root;
    else
        needle__index_root_release(index_root);
    return st;
}

needle__index_root *needle__index_root_retain(needle__index_root *index_root)
{
    atomic_fetch_add(&index_root->references, 1);
    return index_root;
}

void needle__index_root_release(needle__index_root *index_root)
{
    if (!index_root || atomic_fetch_sub(&index_root->references, 1) > 1)
        return;
    needle__cache_close(index_root->cache);
    needle_store_close(index_root->store);
    free(index_root->root);
    free(index_root->registry);
    free(index_root->objects);
    free(index_root->mirror);
    free(index_root);
}

char *needle__index_root_uri(const needle__index_root *index_root, const needle__ref *ref)
{
    return needle__format("%s/%s", index_root->objects, needle__ref_format(ref).text);
}

needle_status needle__index_root_map(const needle__index_root *index_root, const needle__ref *ref,
                                     needle__object *object, needle__object_wave *wave, needle_error *err)
{
    char *uri = needle__index_root_uri(index_root, ref);
    if (!uri)
        return needle__no_memory(err);
    needle_status st =
        needle__object_map(object, index_root->store, uri, ref->size, ref->id, index_root->mirror, err);
    free(uri);
    if (st == NEEDLE_ENOTFOUND) /* the registry names the object, so the index is incomplete without it */
        return needle__object_damaged(object, "it is missing", err);
    if (st == NEEDLE_OK && object->remote) {
        uint64_t tail = NEEDLE__MIN(object->data_size, NEEDLE__OBJECT_PAGE);
        needle__object_wave_want(wave, object, 0, sizeof(needle__object_header));
        needle__object_wave_want(wave, object, object->data_size - tail, tail);
    }
    return st;
}

needle_status needle__index_root_map_fragment(const needle__index_root *index_root,
                                              const needle__fragment_ref *ref,
                                              const needle__settings *settings, needle__fragment **out,
                                              needle__object_wave *wave, needle_error *err)
{
    size_t tables = needle__table_count(settings);
    NEEDLE__TRY(needle__fragment_new(ref->object_count, tables, out, err));
    for (size_t i = 0; i < ref->object_count; i++)
        NEEDLE__TRY(needle__index_root_map(index_root, &ref->objects[i], &(*out)->objects[i], wave, err));
    return NEEDLE_OK;
}

needle_status needle__index_root_open_fragment(const needle__index_root *index_root,
                                               const needle__fragment_ref *ref,
                                               const needle__settings *settings, needle__fragment **out,
                                               const needle__control *control, needle_error *err)
{
    needle__object_wave wave = {0};
    needle_status st = needle__index_root_map_fragment(index_root, ref, settings, out, &wave, err);
    st = needle__object_wave_finish(&wave, st, control, err);
    return st == NEEDLE_OK ? needle__fragment_load(*out, control, err) : st;
}

void needle__index_root_discard(const needle__index_root *index_root, const needle__ref *ref)
{
    char *uri = needle__index_root_uri(index_root, ref);
    if (uri)
        (void)needle__store_remove(index_root->store, uri, NULL, NULL);
    free(uri);
}
