#include "index/format/root.h"

#include "base/memory.h"
#include "index/format/mirror.h"

static needle_status set_up(needle__index_root *home, const char *root, needle_store *store,
                            const char *mirror_dir, needle_error *err)
{
    if (!root || !*root)
        return needle__fail(err, NEEDLE_EINVAL, "the index's root is empty");
    NEEDLE__TRY(needle__uri_normalize(root, &home->root, err));
    NEEDLE__TRY(needle__store_use(store, &home->store, err));
    const char *stem = strcmp(home->root, "/") == 0 ? "" : home->root;
    home->registry = needle__format("%s/" NEEDLE__REGISTRY_NAME, stem);
    home->objects = needle__format("%s/" NEEDLE__OBJECTS_NAME, stem);
    if (!home->registry || !home->objects)
        return needle__no_memory(err);
    if (needle__uri_is_local(home->root))
        return NEEDLE_OK;
    return needle__mirror_folder(mirror_dir, home->root, &home->mirror, err);
}

needle_status needle__index_root_open(const char *root, needle_store *store, const char *mirror_dir,
                                      needle__index_root **out, needle_error *err)
{
    *out = NULL;
    needle__index_root *home = needle__calloc(1, sizeof *home);
    if (!home)
        return needle__no_memory(err);
    atomic_init(&home->references, 1);
    needle_status st = set_up(home, root, store, mirror_dir, err);
    if (st == NEEDLE_OK)
        *out = home;
    else
        needle__index_root_release(home);
    return st;
}

needle__index_root *needle__index_root_retain(needle__index_root *home)
{
    atomic_fetch_add(&home->references, 1);
    return home;
}

void needle__index_root_release(needle__index_root *home)
{
    if (!home || atomic_fetch_sub(&home->references, 1) > 1)
        return;
    needle__cache_close(home->cache);
    needle_store_close(home->store);
    free(home->root);
    free(home->registry);
    free(home->objects);
    free(home->mirror);
    free(home);
}

char *needle__index_root_uri(const needle__index_root *home, const needle__ref *ref)
{
    return needle__format("%s/%s", home->objects, needle__ref_format(ref).text);
}

needle_status needle__index_root_map(const needle__index_root *home, const needle__ref *ref,
                                     needle__object *object, needle__object_wave *wave, needle_error *err)
{
    char *uri = needle__index_root_uri(home, ref);
    if (!uri)
        return needle__no_memory(err);
    needle_status st = needle__object_map(object, home->store, uri, ref->size, ref->id, home->mirror, err);
    free(uri);
    if (st == NEEDLE_OK && object->remote) {
        uint64_t tail = NEEDLE__MIN(object->data_size, NEEDLE__OBJECT_PAGE);
        needle__object_wave_want(wave, object, 0, sizeof(needle__object_header));
        needle__object_wave_want(wave, object, object->data_size - tail, tail);
    }
    return st;
}

needle_status needle__index_root_map_fragment(const needle__index_root *home, const needle__fragment_ref *ref,
                                              const needle__settings *settings, needle__fragment **out,
                                              needle__object_wave *wave, needle_error *err)
{
    size_t tables = NEEDLE__TABLE_DIMENSIONS + settings->spec.dimension_count;
    NEEDLE__TRY(needle__fragment_new(ref->object_count, tables, out, err));
    for (size_t i = 0; i < ref->object_count; i++)
        NEEDLE__TRY(needle__index_root_map(home, &ref->objects[i], &(*out)->objects[i], wave, err));
    return NEEDLE_OK;
}

needle_status needle__index_root_open_fragment(const needle__index_root *home,
                                               const needle__fragment_ref *ref,
                                               const needle__settings *settings, needle__fragment **out,
                                               const needle__control *control, needle_error *err)
{
    needle__object_wave wave = {0};
    needle_status st = needle__index_root_map_fragment(home, ref, settings, out, &wave, err);
    st = needle__object_wave_finish(&wave, st, control, err);
    return st == NEEDLE_OK ? needle__fragment_load(*out, control, err) : st;
}

void needle__index_root_discard(const needle__index_root *home, const needle__ref *ref)
{
    char *uri = needle__index_root_uri(home, ref);
    if (uri)
        (void)needle__store_remove(home->store, uri, NULL, NULL);
    free(uri);
}
