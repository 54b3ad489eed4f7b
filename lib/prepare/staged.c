#include "prepare/staged.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/system.h"
#include "prepare/earlier.h"

enum { COPY_BYTES = 8 << 20 };

static needle_status open_beside(needle__staged_files *s, needle_error *err)
{
    const char *folder = needle__target_beside(&s->arena, s->uri, "needle-update");
    if (!folder)
        return needle__no_memory(err);
    struct stat output, beside;
    (void)mkdir(folder, 0777);
    if (lstat(folder, &beside) != 0 || !S_ISDIR(beside.st_mode))
        return NEEDLE_OK;
    needle__target_empty_folder(folder);
    if (stat(s->uri, &output) == 0 && output.st_dev == beside.st_dev)
        s->folder = folder;
    else
        (void)rmdir(folder);
    return NEEDLE_OK;
}

needle_status needle__staged_open(needle__staged_files *staging, needle_store *store, const char *uri,
                                  const needle__control *control, needle_error *err)
{
    uint64_t run;
    *staging = (needle__staged_files){.store = store, .control = control, .uri = uri, .folder = uri};
    NEEDLE__TRY(needle__random(&run, sizeof run, err));
    (void)snprintf(staging->run, sizeof staging->run, "%016" PRIx64, run);
    return needle__uri_is_local(uri) ? open_beside(staging, err) : NEEDLE_OK;
}

needle_status needle__staged_add(needle__staged_files *staging, const char *name, const char **now,
                                 const char **final, needle_error *err)
{
    char staged[64];
    (void)snprintf(staged, sizeof staged, NEEDLE__STAGED_PREFIX "%s-%zu", staging->run, staging->count);
    *now = needle__target_join(&staging->arena, staging->folder, staged);
    *final = needle__target_join(&staging->arena, staging->uri, name);
    if (!*now || !*final || !NEEDLE__GROW(staging->files, staging->capacity, staging->count + 1))
        return needle__no_memory(err);
    staging->files[staging->count++] = (needle__staged_file){*now, *final};
    return NEEDLE_OK;
}

static needle_status copy_file(const needle__staged_files *s, const needle__staged_file *file,
                               needle_error *err)
{
    needle__identity identity;
    NEEDLE__TRY(needle__store_stat(s->store, file->staged, &identity, s->control, err));
    needle__upload *upload = NULL;
    void *buffer = needle__malloc(NEEDLE__MIN(identity.size, COPY_BYTES) + NEEDLE__BUF_SLACK);
    if (!buffer)
        return needle__no_memory(err);
    needle_status st = needle__upload_open(s->store, file->final, s->control, &upload, err);
    for (uint64_t at = 0; st == NEEDLE_OK && at < identity.size; at += COPY_BYTES) {
        needle__read read = {file->staged, &identity, at, NEEDLE__MIN(identity.size - at, COPY_BYTES),
                             .buffer = buffer};
        st = needle__store_read(s->store, &read, 1, NULL, s->control, err);
        if (st == NEEDLE_OK)
            st = needle__upload_write(upload, buffer, read.size, err);
    }
    if (st == NEEDLE_OK)
        st = needle__upload_commit(upload, NULL, err);
    needle__upload_close(upload);
    free(buffer);
    return st;
}

static needle_status sync_folder(const char *folder, needle_error *err)
{
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int code = fd < 0 || fsync(fd) != 0 ? errno : 0;
    if (fd >= 0)
        close(fd);
    if (code == 0 || code == EINVAL || code == ENOENT)
        return NEEDLE_OK;
    return needle__fail_errno(err, code, "cannot sync %s", folder);
}

needle_status needle__staged_sync(const needle__staged_files *staging, const char *path, needle_error *err)
{
    char *folder = needle__format("%s", path);
    needle_status st = folder ? NEEDLE_OK : needle__no_memory(err);
    while (st == NEEDLE_OK && strlen(folder) > strlen(staging->uri)) {
        *strrchr(folder, '/') = '\0';
        st = sync_folder(folder, err);
    }
    free(folder);
    return st;
}

needle_status needle__staged_promote(const needle__staged_files *staging, const needle__staged_file *file,
                                     needle_error *err)
{
    if (!needle__uri_is_local(file->final))
        return copy_file(staging, file, err);
    char *folder = needle__format("%s", file->final);
    if (!folder)
        return needle__no_memory(err);
    *strrchr(folder, '/') = '\0';
    int code = needle__target_make_folders(folder) && rename(file->staged, file->final) == 0 ? 0 : errno;
    free(folder);
    if (code == EXDEV) /* a mount lies in between */
        return copy_file(staging, file, err);
    if (code != 0)
        return needle__fail_errno(err, code, "cannot write %s", file->final);
    return needle__staged_sync(staging, file->final, err);
}

void needle__staged_close(needle__staged_files *staging)
{
    for (size_t i = 0; i < staging->count; i++) {
        if (needle__store_remove(staging->store, staging->files[i].staged, NULL, NULL) != NEEDLE_OK)
            break; /* the next update removes the rest */
    }
    if (staging->folder != staging->uri)
        (void)rmdir(staging->folder);
    free(staging->files);
    needle__arena_release(&staging->arena);
    *staging = (needle__staged_files){0};
}
