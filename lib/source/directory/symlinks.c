#include "source/directory/symlinks.h"

#include <errno.h>
#include <limits.h>

#include "base/memory.h"

typedef struct {
    needle__source_file *file;
    const char *target; /* the path without links; "" until it is needed */
} path;

static int compare_versions(const void *left, const void *right)
{
    const needle__identity *a = &((const path *)left)->file->identity,
                           *b = &((const path *)right)->file->identity;
    if (a->size != b->size)
        return a->size < b->size ? -1 : 1;
    return (a->mtime_ns > b->mtime_ns) - (a->mtime_ns < b->mtime_ns);
}

static bool is_direct(const path *p)
{
    return strcmp(p->target, p->file->uri) == 0;
}

/* Of one file's paths, the one to keep comes first. */
static int compare_targets(const void *left, const void *right)
{
    const path *a = left, *b = right;
    int order = strcmp(a->target, b->target);
    if (order != 0)
        return order;
    if (a->file->value_count != b->file->value_count)
        return a->file->value_count > b->file->value_count ? -1 : 1;
    order = is_direct(b) - is_direct(a);
    return order ? order : strcmp(a->file->uri, b->file->uri);
}

static bool same_value(const needle__partition_value *a, const needle__partition_value *b)
{
    if (strcmp(a->name, b->name) != 0)
        return false;
    return a->text.data && b->text.data ? strcmp(a->text.data, b->text.data) == 0
                                        : a->text.data == b->text.data;
}

static bool has_folders_of(const needle__source_file *file, const needle__source_file *other)
{
    for (size_t i = 0; i < other->value_count; i++) {
        bool found = false;
        for (size_t k = 0; !found && k < file->value_count; k++)
            found = same_value(&file->values[k], &other->values[i]);
        if (!found)
            return false;
    }
    return true;
}

/* Takes the URI from each alias among paths of one size and time. */
static needle_status mark_aliases(path *paths, size_t count, needle__arena *arena, needle_error *err)
{
    for (path *p = paths; p < paths + count; p++) {
        char target[PATH_MAX];
        bool resolved = realpath(p->file->uri, target) != NULL;
        if (!resolved && errno == ENOMEM)
            return needle__no_memory(err);
        p->target = resolved ? needle__arena_text(arena, target) : p->file->uri; /* scanning reports it */
        if (!p->target)
            return needle__no_memory(err);
    }
    qsort(paths, count, sizeof *paths, compare_targets);
    for (size_t i = 1, first = 0; i < count; i++) {
        if (strcmp(paths[first].target, paths[i].target) != 0)
            first = i;
        for (size_t k = first; paths[i].file->uri && k < i; k++) {
            if (has_folders_of(paths[k].file, paths[i].file))
                paths[i].file->uri = NULL;
        }
    }
    return NEEDLE_OK;
}

needle_status needle__symlinks_deduplicate(needle__source *source, needle_error *err)
{
    path *paths = needle__calloc(source->file_count, sizeof *paths);
    if (!paths)
        return needle__no_memory(err);
    size_t count = 0, kept = 0;
    for (size_t i = 0; i < source->file_count; i++) {
        if (needle__uri_is_local(source->files[i].uri))
            paths[count++] = (path){&source->files[i], ""};
    }
    qsort(paths, count, sizeof *paths, compare_versions);
    needle__arena arena = {0};
    needle_status st = NEEDLE_OK;
    for (size_t first = 0, end = 0; st == NEEDLE_OK && first < count; first = end) {
        while (end < count && compare_versions(&paths[first], &paths[end]) == 0)
            end++;
        if (end - first > 1)
            st = mark_aliases(paths + first, end - first, &arena, err);
    }
    needle__arena_release(&arena);
    free(paths);
    for (size_t i = 0; i < source->file_count; i++) {
        if (source->files[i].uri)
            source->files[kept++] = source->files[i];
    }
    source->file_count = kept;
    return st;
}
