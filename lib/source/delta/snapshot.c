#include "source/delta/snapshot.h"

#include "base/memory.h"
#include "sort/nearly_sorted.h"
#include "source/formats/table_path.h"
#include "store/uri.h"

#define SCHEME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+-."

needle_status needle__delta_snapshot_add(needle__delta_snapshot *s, const needle__delta_file *file,
                                         needle_error *err)
{
    if (!NEEDLE__GROW(s->files, s->file_capacity, s->file_count + 1))
        return needle__no_memory(err);
    const needle__hash_pair *place =
        needle__hash_map_add(&s->places, needle__hash_key(file->uri), (int64_t)s->file_count);
    if (!place)
        return needle__no_memory(err);
    s->file_count += (size_t)place->value == s->file_count;
    s->files[place->value] = *file;
    return NEEDLE_OK;
}

static bool same_vector(const needle__delta_vector *a, const needle__delta_vector *b)
{
    if (a->storage != b->storage)
        return false;
    return !a->storage || (a->offset == b->offset && strcmp(a->text, b->text) == 0);
}

/* A commit that deletes rows adds the file with its new vector and removes it with its old one, in any order.
 */
void needle__delta_snapshot_remove(needle__delta_snapshot *s, const needle__delta_file *file)
{
    const needle__hash_pair *place = needle__hash_map_find(&s->places, needle__hash_key(file->uri));
    if (place && same_vector(&s->files[place->value].vector, &file->vector))
        s->files[place->value].removed = true;
}

static int compare_files(const void *a, const void *b)
{
    return strcmp(((const needle__delta_file *)a)->uri, ((const needle__delta_file *)b)->uri);
}

void needle__delta_snapshot_settle(needle__delta_snapshot *s)
{
    size_t live = 0;
    for (size_t i = 0; i < s->file_count; i++) {
        if (!s->files[i].removed)
            s->files[live++] = s->files[i];
    }
    s->file_count = live;
    needle__hash_map_release(&s->places);
    if (live > 1)
        needle__sort_nearly_sorted(s->files, live, sizeof *s->files, compare_files);
}

void needle__delta_snapshot_release(needle__delta_snapshot *s)
{
    json_decref(s->protocol);
    json_decref(s->metadata);
    free(s->files);
    needle__hash_map_release(&s->places);
    needle__arena_release(&s->arena);
    *s = (needle__delta_snapshot){0};
}

/* How much of `folder` goes before a path. One that starts with a slash stays in the folder's bucket. */
static needle_status prefix_size(const char *folder, const char *path, size_t *out, needle_error *err)
{
    size_t scheme = strspn(path, SCHEME_LETTERS);
    *out = 0;
    if (scheme > 0 && strncmp(path + scheme, ":/", 2) == 0) {
        if (path[scheme + 2] == '/' || strncmp(path, "file:", strlen("file:")) == 0)
            return NEEDLE_OK;
        return needle__fail(err, NEEDLE_EUNSUPPORTED, "%.*s: is not a supported store", (int)scheme, path);
    }
    if (path[0] != '/')
        *out = strlen(folder);
    else if (!needle__uri_is_local(folder))
        *out = needle__uri_bucket_end(folder);
    return NEEDLE_OK;
}

needle_status needle__delta_resolve(needle__arena *arena, const char *folder, const char *path,
                                    const char **out, needle_error *err)
{
    size_t prefix, size = strlen(path);
    NEEDLE__TRY(prefix_size(folder, path, &prefix, err));
    char *whole = needle__arena_alloc(arena, prefix + size + 2, 1);
    if (!whole)
        return needle__no_memory(err);
    char *rest = mempcpy(whole, folder, prefix);
    if (prefix > 0 && path[0] != '/')
        *rest++ = '/';
    memcpy(rest, path, size + 1);
    if (size == 0 || !needle__uri_decode(rest))
        return needle__fail(err, NEEDLE_ECORRUPT, "the path is empty, or holds a NUL");
    return needle__table_path_kept(arena, whole, out, err);
}
