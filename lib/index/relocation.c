#include "index/relocation.h"

#include <sys/stat.h>

#include "base/memory.h"
#include "index/loaded.h"

enum { SAMPLED_FILES = 64, MOST_PROBES = 8 }; /* the latter for each folder that may have moved */

typedef struct {
    needle__snapshot *snapshot;
    const needle__control *control;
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
    needle_status st = needle__store_stat(s->snapshot->home->store, moved, &identity, s->control, err);
    *found = st == NEEDLE_OK;
    return st == NEEDLE_ENOTFOUND || st == NEEDLE_ESTOREACCESS ? NEEDLE_OK : st;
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
    for (size_t i = 0; !*found && *probes < MOST_PROBES && i < s->file_count; i++) {
        if (!needle__uri_is_within(s->files[i], item, size))
            continue;
        NEEDLE__TRY(probe(s, move, s->files[i], found, err));
        ++*probes;
    }
    return NEEDLE_OK;
}

/* Tries the items that lie within the folder, but not within its child `below`, which has been tried. */
static needle_status probe_folder(search *s, const needle__relocation *move, size_t below, bool *found,
                                  needle_error *err)
{
    const char *root = s->snapshot->registry.root, *end = (const char *)s->data.next + s->data.left;
    size_t probes = 0;
    *found = false;
    for (const char *item = (const char *)s->data.next; item < end; item += strlen(item) + 1) {
        if (needle__uri_is_within(item, move->from, strlen(move->from)) &&
            !(below > 0 && needle__uri_is_within(item, root, below)))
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
    char *from = needle__arena_text(arena, s->snapshot->registry.root);
    char *to = needle__arena_text(arena, s->snapshot->home->root);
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

needle_status needle__relocation_find(needle__snapshot *snapshot, const needle__control *control,
                                      needle_error *err)
{
    const needle__registry *registry = &snapshot->registry;
    snapshot->elsewhere = registry->root && !is_same_folder(registry->root, snapshot->home->root);
    if (!snapshot->elsewhere || registry->table_id) /* a table names its own files */
        return NEEDLE_OK;
    search s = {.snapshot = snapshot, .control = control};
    NEEDLE__TRY(needle__object_read(&snapshot->state.object, NEEDLE__SECTION_DATA, 0, &s.data, control, err));
    if (s.data.left == 0 || s.data.next[s.data.left - 1] != '\0')
        return NEEDLE_OK;

    needle__relocation *move = needle__arena_alloc(&snapshot->arena, 1, sizeof *move);
    NEEDLE__TRY(move ? climb(&s, move, err) : needle__no_memory(err));
    if (!move->from)
        return NEEDLE_OK;
    snapshot->relocation = move;
    for (size_t i = 0; i < registry->fragment_count; i++)
        NEEDLE__TRY(needle__fragment_relocate(snapshot->fragments[i], move, err));
    return NEEDLE_OK;
}
