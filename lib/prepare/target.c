#include "prepare/target.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/system.h"

#define MARKER NEEDLE__MARKER_STEM ".parquet"

const char *needle__target_join(needle__arena *arena, const char *folder, const char *name)
{
    size_t size = strlen(folder) + strlen(name) + 2;
    char *path = needle__arena_alloc(arena, size, 1);
    if (path)
        snprintf(path, size, "%s/%s", folder, name);
    return path;
}

char *needle__target_beside(needle__arena *arena, const char *path, const char *suffix)
{
    const char *name = strrchr(path, '/') + 1;
    size_t size = strlen(path) + strlen(suffix) + sizeof "..";
    char *folder = needle__arena_alloc(arena, size, 1);
    if (folder)
        snprintf(folder, size, "%.*s.%.200s.%s", (int)(name - path), path, name, suffix);
    return folder;
}

static needle_status fail_exists(const needle__target *t, needle_error *err)
{
    needle__identity identity;
    char *marker = needle__format("%s/" MARKER, t->uri);
    bool unfinished =
        marker && needle__store_stat(t->store, marker, &identity, t->control, NULL) == NEEDLE_OK;
    free(marker);
    return needle__fail(err, NEEDLE_EEXISTS,
                        "the output %s already exists%s; remove it, choose another, or use --update", t->uri,
                        unfinished ? ", from a job that has not finished" : "");
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place)
{
    (void)info, (void)kind;
    if (place->level > 0 && (place->level > 1 || strcmp(path + place->base, MARKER) != 0))
        (void)remove(path);
    return 0;
}

void needle__target_empty_folder(const char *folder)
{
    char *inside = needle__format("%s/", folder); /* the folder itself may be a link */
    (void)nftw(inside ? inside : folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    free(inside);
}

static bool has_entries(DIR *folder)
{
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            return true;
    }
    return false;
}

bool needle__target_make_folders(char *path)
{
    if (mkdir(path, 0777) == 0 || errno == EEXIST)
        return true;
    char *slash = strrchr(path, '/');
    if (errno != ENOENT || slash == path)
        return false;
    *slash = '\0';
    bool made = needle__target_make_folders(path);
    *slash = '/';
    return made && (mkdir(path, 0777) == 0 || errno == EEXIST);
}

/* The hidden folder's name is fixed, so the next job clears away what a killed job left. The folder's lock
 * tells a killed job from a live job. */
static needle_status open_hidden(needle__target *t, needle_error *err)
{
    char *folder = needle__target_beside(&t->arena, t->uri, "needle-unfinished");
    if (!folder)
        return needle__no_memory(err);
    t->folder = folder;
    t->lock = needle__target_make_folders(folder)
                  ? open(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
                  : -1;
    if (t->lock < 0)
        return needle__fail_errno(err, errno, "cannot write %s", t->uri);
    t->locked = true;

    struct stat held, named;
    bool busy = flock(t->lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    bool found = fstat(t->lock, &held) == 0 && stat(folder, &named) == 0;
    if (!found && errno != ENOENT)
        return needle__fail_errno(err, errno, "cannot write %s", t->uri);
    if (busy || !found || held.st_ino != named.st_ino)
        return needle__fail(err, NEEDLE_ECONFLICT, "another run is writing %s", t->uri);
    t->claimed = true;
    needle__target_empty_folder(folder);
    return NEEDLE_OK;
}

static needle_status open_local(needle__target *t, needle_error *err)
{
    struct stat info;
    if (lstat(t->uri, &info) != 0)
        return open_hidden(t, err);
    DIR *folder = opendir(t->uri);
    bool usable = folder && !has_entries(folder);
    if (folder)
        closedir(folder);
    return usable ? NEEDLE_OK : fail_exists(t, err);
}

static needle_status refuse_object(void *context, const char *name, const needle__identity *identity,
                                   needle_error *err)
{
    (void)context, (void)identity;
    return name[0] ? needle__fail(err, NEEDLE_EEXISTS, "%s", name) : NEEDLE_OK;
}

static needle_status put_marker(needle__target *t, needle_error *err)
{
    uint64_t unique;
    char text[160];
    NEEDLE__TRY(needle__random(&unique, sizeof unique, err));
    snprintf(text, sizeof text,
             "This dataset is incomplete: run %016llx of `needle prepare` has not finished.\n",
             (unsigned long long)unique);
    t->marker = needle__target_join(&t->arena, t->folder, MARKER);
    if (!t->marker)
        return needle__no_memory(err);
    return needle__store_put(t->store, t->marker, (needle__bytes){(const uint8_t *)text, strlen(text)},
                             t->locked ? NEEDLE__PUT_ALWAYS : NEEDLE__PUT_IF_ABSENT, NULL, t->control, err);
}

needle_status needle__target_open(needle__target *target, needle_store *store, const char *uri,
                                  const needle__control *control, needle_error *err)
{
    *target = (needle__target){.store = store, .control = control, .uri = uri, .folder = uri};
    if (needle__uri_is_local(uri)) {
        NEEDLE__TRY(open_local(target, err));
    } else {
        needle_status st = needle__store_list(store, uri, refuse_object, NULL, control, err);
        NEEDLE__TRY(st == NEEDLE_EEXISTS ? fail_exists(target, err) : st);
    }
    NEEDLE__TRY(put_marker(target, err));
    target->claimed = true;
    return NEEDLE_OK;
}

needle_status needle__target_file(needle__target *target, const char *name, const char **now,
                                  const char **final, needle_error *err)
{
    *now = needle__target_join(&target->arena, target->folder, name);
    *final = needle__target_join(&target->arena, target->uri, name);
    if (!*now || !*final || !NEEDLE__GROW(target->files, target->file_capacity, target->file_count + 1))
        return needle__no_memory(err);
    target->files[target->file_count++] = *now;
    return NEEDLE_OK;
}

static needle_status reveal(needle__target *t, needle_error *err)
{
    if (fsync(t->lock) != 0 && errno != EINVAL)
        return needle__fail_errno(err, errno, "cannot write %s", t->uri);
    if (rename(t->folder, t->uri) != 0)
        return errno == ENOTEMPTY || errno == EEXIST || errno == ENOTDIR
                   ? fail_exists(t, err)
                   : needle__fail_errno(err, errno, "cannot write %s", t->uri);
    t->claimed = false;
    int parent = openat(t->lock, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int code = parent >= 0 && fsync(parent) != 0 && errno != EINVAL ? errno : 0;
    if (parent >= 0)
        close(parent);
    return code ? needle__fail_errno(err, code, "cannot sync the folder that holds %s", t->uri) : NEEDLE_OK;
}

/* An update takes an unfinished output for that of a killed job. It removes the marker, and this job's files
 * may then lie beside its own. */
static needle_status check_marker(needle__target *t, needle_error *err)
{
    needle__identity identity;
    needle_status st = needle__store_stat(t->store, t->marker, &identity, t->control, err);
    if (st != NEEDLE_ENOTFOUND)
        return st;
    t->claimed = false;
    NEEDLE__TRY(put_marker(t, err));
    return needle__fail(err, NEEDLE_ECONFLICT, "another run has updated %s meanwhile; update it again",
                        t->uri);
}

needle_status needle__target_publish(needle__target *target, needle_error *err)
{
    const char *success, *final;
    NEEDLE__TRY(needle__control_check(target->control, err));
    if (!target->locked)
        NEEDLE__TRY(check_marker(target, err));
    NEEDLE__TRY(needle__target_file(target, "_SUCCESS", &success, &final, err));
    NEEDLE__TRY(needle__store_put(target->store, success, (needle__bytes){(const uint8_t *)"", 0},
                                  NEEDLE__PUT_ALWAYS, NULL, target->control, err));
    /* A failed removal may still have happened, so from here on the files of an unhidden target stay. */
    target->claimed = target->locked;
    NEEDLE__TRY(needle__store_remove(target->store, target->marker, NULL, err));
    return target->locked ? reveal(target, err) : NEEDLE_OK;
}

/* The marker goes last, and only if all else has. */
static void discard(needle__target *t)
{
    bool local = needle__uri_is_local(t->folder);
    for (size_t i = t->file_count; i-- > 0;) {
        if (needle__store_remove(t->store, t->files[i], NULL, NULL) != NEEDLE_OK && !t->locked)
            return;
    }
    if (local)
        needle__target_empty_folder(t->folder);
    if (t->marker)
        (void)needle__store_remove(t->store, t->marker, NULL, NULL);
    if (t->locked)
        (void)rmdir(t->folder);
}

void needle__target_close(needle__target *target)
{
    if (target->claimed)
        discard(target);
    if (target->locked)
        close(target->lock);
    free(target->files);
    needle__arena_release(&target->arena);
    *target = (needle__target){0};
}
