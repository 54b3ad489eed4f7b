#include "source/formats/table_path.h"

#include "base/memory.h"
#include "store/store.h"

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* The store would decode the escapes of a file URI. */
const char *needle__table_path_bare(const char *path)
{
    if (starts_with(path, "file:///"))
        return path + strlen("file://");
    if (starts_with(path, "file://localhost/"))
        return path + strlen("file://localhost");
    return starts_with(path, "file:") && !starts_with(path, "file://") ? path + strlen("file:") : path;
}

needle_status needle__table_path(const char *path, char **out, needle_error *err)
{
    return needle__uri_normalize(needle__table_path_bare(path), out, err);
}

needle_status needle__table_path_kept(needle__arena *arena, const char *path, const char **out,
                                      needle_error *err)
{
    /* Every update does this for every file, and nearly all paths are already spelled as the store needs. */
    *out = needle__table_path_bare(path);
    const char *rest =
        starts_with(*out, "s3://") || starts_with(*out, "gs://") ? *out + strlen("s3:/") : *out;
    if (rest[0] == '/' && !strstr(rest, "//") && !strstr(rest, "/.") && rest[strlen(rest) - 1] != '/')
        return NEEDLE_OK;
    char *uri;
    NEEDLE__TRY(needle__table_path(path, &uri, err));
    *out = needle__arena_text(arena, uri);
    free(uri);
    return *out ? NEEDLE_OK : needle__no_memory(err);
}
