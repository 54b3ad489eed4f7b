#include "index/read/find_relocation.h"

#include <sys/stat.h>

#include "base/memory.h"

enum { SAMPLED_FILES = 64, MOST_PROBES = 8 }; /* the latter for each folder that may have moved */
enum { MOST_LISTED = 2000 };

typedef struct {
    needle__snapshot *snapshot;
    const needle__control *control;
    const char *root;   /* where the index lay */
    needle__bytes data; /* the items of the last build, a series of strings */
    const char *files[SAMPLED_FILES];
    size_t file_count;
    bool sampled;
} search;

static bool is_same_folder(const char *a, const char *b)
{
    struct stat x, y;
    if (strcmp(a, b) == 0)
        return true;
    return needle__uri_is_local(a) && needle__uri_is_local(b) && stat(a, &x) == 0 && stat(b, &y) == 0 &&
           x.st_dev == y.st_dev && x.st_ino == y.st_ino;
}

/* Cuts the last name off. False at the top of a file system or a bucket. */
static bool go_up(char *folder)
{
    char *slash = strrchr(folder, '/');
    if (!slash || (slash > folder && slash[-1] == '/'))
        return false;
    *slash = '\0';
    return true;
}

/* Takes live files from all over the index, the newest first, since retention removes the oldest. */
static needle_status sample_files(search *s, needle_error *err)
{
    const needle__snapshot *snapshot = s->snapshot;
    uint64_t stride = snapshot->registry.totals.files / SAMPLED_FILES + 1;
    s->sampled = true;
    for (size_t number = snapshot->registry.fragment_count; number-- > 0;) {
        needle__fragment *fragment = snapshot->fragments[number];
        for (uint64_t left = fragment->file_count; left > 0 && s->file_count < SAMPLED_FILES;) {
            needle__mark mark;
            needle__file_entry file;
            NEEDLE__TRY(needle__snapshot_mark(snapshot, number, --left, &mark, s->control, err));
            if (mark.dropped)
                continue;
            NEEDLE__TRY(needle__fragment_file(fragment, left, &file, s->control, err));
            s->files[s->file_count++] = file.uri;
            left -= NEEDLE__MIN(left, stride - 1);
        }
    }
    return NEEDLE_OK;
}

/* Sets *found if a file or a local folder lies where the move would have put `uri`. */
static needle_status probe(const search *s, const needle__relocation *move, const char *uri, bool *found,
                           needle_error *err)
{
    const char *moved = needle__relocate(move, uri, &s->snapshot->arena);
    if (!moved)
        return needle__no_memory(err);
    struct stat info;
    needle__identity identity;
    if (needle__uri_is_local(moved)) {
        *found = stat(moved, &info) == 0;
        return NEEDLE_OK;
    }
    needle_status st = needle__store_stat(s->snapshot->index_root->store, moved, &identity, s->control, err);
    *found = st == NEEDLE_OK;
    return st == NEEDLE_ENOTFOUND || st == NEEDLE_ESTOREACCESS ? NEEDLE_OK : st;
}

typedef struct {
    const char *model; /* an indexed file's name below its folder */
    size_t listed;
    bool found;
} likeness;

static size_t depth_of(const char *name)
{
    size_t depth = 0;
    for (; *name; name++)
        depth += *name == '/';
    return depth;
}

static const char *extension_of(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot && !strchr(dot, '/') ? dot : "";
}

/* NEEDLE_ELIMIT ends the listing. */
static needle_status compare_name(void *context, const char *name, const needle__identity *identity,
                                  needle_error *err)
{
    likeness *l = context;
    (void)identity;
    (void)err;
    l->found =
        depth_of(name) == depth_of(l->model) && strcmp(extension_of(name), extension_of(l->model)) == 0;
    return l->found || ++l->listed == MOST_LISTED ? NEEDLE_ELIMIT : NEEDLE_OK;
}

/* A copy may have had all of its files replaced. Sets *found if the folder of `size` bytes at the start of
 * `file` holds, after the move, a file of the same depth and extension. */
static needle_status probe_for_like(const search *s, const needle__relocation *move, const char *file,
                                    size_t size, bool *found, needle_error *err)
{
    needle__arena *arena = &s->snapshot->arena;
    const char *folder = needle__arena_copy(arena, file, size);
    const char *moved = folder ? needle__relocate(move, folder, arena) : NULL;
    if (!moved)
        return needle__no_memory(err);
    if (file[size] != '/' || !*moved)
        return NEEDLE_OK;
    likeness l = {.model = file + size + 1};
    needle_status st =
        needle__store_list(s->snapshot->index_root->store, moved, compare_name, &l, s->control, err);
    *found = l.found;
    bool unlistable = st == NEEDLE_ENOTFOUND || st == NEEDLE_ESTOREACCESS || st == NEEDLE_EUNSUPPORTED ||
                      st == NEEDLE_EINVAL || st == NEEDLE_EIO;
    return st == NEEDLE_ELIMIT || unlistable ? NEEDLE_OK : st;
}

/* Whether the index has the same path below the new folder as it had below the old one. */
static bool keeps_its_place(const search *s, const needle__relocation *move)
{
    return strcmp(s->root + strlen(move->from), s->snapshot->index_root->root + strlen(move->to)) == 0;
}

/* The length of an item's names before the first that has a wildcard. */
static size_t stem_size(const char *item)
{
    size_t size = strcspn(item, "*?[");
    while (item[size] && size > 0 && item[size] != '/')
        size--;
    return size;
}

/* Whether some of an item is found after the move. A folder that holds the index proves nothing by being
 * there, so for such an item only files count. */
static needle_status probe_item(search *s, const needle__relocation *move, const char *item, size_t *probes,
                                bool *found, needle_error *err)
{
    size_t size = stem_size(item);
    if (size > strlen(move->from)) {
        const char *stem = needle__arena_copy(&s->snapshot->arena, item, size);
        NEEDLE__TRY(stem ? probe(s, move, stem, found, err) : needle__no_memory(err));
        ++*probes;
    }
    if (!*found && !s->sampled)
        NEEDLE__TRY(sample_files(s, err));
    const char *model = NULL;
    for (size_t i = 0; !*found && *probes < MOST_PROBES && i < s->file_count; i++) {
        if (!needle__uri_is_within(s->files[i], item, size))
            continue;
        model = s->files[i];
        NEEDLE__TRY(probe(s, move, model, found, err));
        ++*probes;
    }
    if (*found || !model || !keeps_its_place(s, move))
        return NEEDLE_OK;
    return probe_for_like(s, move, model, size, found, err);
}

/* Tries the items that lie within the folder, but not within its child `below`, which has been tried. */
static needle_status probe_folder(search *s, const needle__relocation *move, size_t below, bool *found,
                                  needle_error *err)
{
    const char *end = (const char *)s->data.next + s->data.left;
    size_t probes = 0;
    *found = false;
    for (const char *item = (const char *)s->data.next; item < end; item += strlen(item) + 1) {
        if (needle__uri_is_within(item, move->from, strlen(move->from)) &&
            !(below > 0 && needle__uri_is_within(item, s->root, below)))
            NEEDLE__TRY(probe_item(s, move, item, &probes, found, err));
        if (*found || probes >= MOST_PROBES)
            break;
    }
    return NEEDLE_OK;
}

/* Goes up from the old and the new root in step. The highest folder whose data is found has moved. */
static needle_status climb(search *s, needle__relocation *out, needle_error *err)
{
    needle__arena *arena = &s->snapshot->arena;
    char *from = needle__arena_text(arena, s->root);
    char *to = needle__arena_text(arena, s->snapshot->index_root->root);
    if (!from || !to)
        return needle__no_memory(err);
    for (size_t below = 0; !is_same_folder(from, to);) {
        bool found;
        NEEDLE__TRY(probe_folder(s, &(needle__relocation){from, to}, below, &found, err));
        if (found)
            *out = (needle__relocation){needle__arena_text(arena, from), needle__arena_text(arena, to)};
        if (found && (!out->from || !out->to))
            return needle__no_memory(err);
        below = strlen(from);
        if (!go_up(from) || !go_up(to))
            break;
    }
    return NEEDLE_OK;
}

/* Tries the place that the index would have had if `from` had been copied to the first `to_size` bytes of its
 * root. The names of objects are random, so an index there that has one of ours is the original. */
static needle_status try_original(search *s, const char *from, size_t to_size, needle__relocation *out,
                                  needle_error *err)
{
    const needle__index_root *index_root = s->snapshot->index_root;
    struct stat info;
    char *root = needle__format("%s%s", from, index_root->root + to_size);
    char *object = root ? needle__format("%s/" NEEDLE__OBJECTS_NAME "/%s", root,
                                         needle__ref_format(s->snapshot->registry.fragments->objects).text)
                        : NULL;
    needle_status st = object ? NEEDLE_OK : needle__no_memory(err);
    if (st == NEEDLE_OK && strcmp(root, index_root->root) != 0 && stat(object, &info) == 0) {
        s->root = needle__arena_text(&s->snapshot->arena, root);
        st = s->root ? climb(s, out, err) : needle__no_memory(err);
    }
    free(object);
    free(root);
    return st;
}

/* Version 1 does not say where the index lay, so a local one looks for its original near its first item. */
static needle_status find_original(search *s, needle__relocation *out, needle_error *err)
{
    const char *item = (const char *)s->data.next, *root = s->snapshot->index_root->root;
    if (!needle__uri_is_local(item) || s->snapshot->registry.fragment_count == 0)
        return NEEDLE_OK;
    char *from = needle__arena_copy(&s->snapshot->arena, item, stem_size(item));
    if (!from)
        return needle__no_memory(err);
    for (bool more = *from; more && !out->from; more = go_up(from) && *from) {
        for (size_t size = strlen(root) - 1; size > 0 && !out->from; size--) {
            if (root[size] == '/')
                NEEDLE__TRY(try_original(s, from, size, out, err));
        }
    }
    return NEEDLE_OK;
}

needle_status needle__find_relocation(needle__snapshot *snapshot, const needle__control *control,
                                      needle_error *err)
{
    needle__registry *registry = &snapshot->registry;
    bool rootless = !registry->root && needle__uri_is_local(snapshot->index_root->root);
    snapshot->elsewhere = registry->root && !is_same_folder(registry->root, snapshot->index_root->root);
    if ((!snapshot->elsewhere && !rootless) || registry->table_id) /* a table names its own files */
        return NEEDLE_OK;
    search s = {.snapshot = snapshot, .control = control, .root = registry->root};
    NEEDLE__TRY(needle__object_read(&snapshot->state.object, NEEDLE__SECTION_DATA, 0, &s.data, control, err));
    if (s.data.left == 0 || s.data.next[s.data.left - 1] != '\0')
        return NEEDLE_OK;

    needle__relocation *move = needle__arena_alloc(&snapshot->arena, 1, sizeof *move);
    if (!move)
        return needle__no_memory(err);
    NEEDLE__TRY(rootless ? find_original(&s, move, err) : climb(&s, move, err));
    if (!move->from)
        return NEEDLE_OK;
    registry->root = s.root;
    snapshot->elsewhere = true;
    snapshot->relocation = move;
    for (size_t i = 0; i < registry->fragment_count; i++)
        NEEDLE__TRY(needle__fragment_relocate(snapshot->fragments[i], move, err));
    return NEEDLE_OK;
}
