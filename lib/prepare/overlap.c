#include "prepare/overlap.h"

#include <dirent.h>
#include <fnmatch.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "store/store.h"

/* `uri` with the links resolved in as much of it as exists, and a slash at its end. */
static char *resolve(const char *uri)
{
    char *head = needle__strdup(uri), *real = NULL;
    while (head && needle__uri_is_local(head) && !(real = realpath(head, NULL)))
        *strrchr(head, '/') = '\0';
    const char *start = real && real[1] ? real : "";
    const char *rest = real ? uri + strlen(head) : uri;
    char *resolved = head ? needle__format("%s%s/", start, rest) : NULL;
    free(real);
    free(head);
    return resolved;
}

/* Whether a glob could find files below `folder`. Both end in a slash, and the glob is cut short. */
static bool glob_enters(char *glob, const char *folder)
{
    char *end = glob, *any_depth = strstr(glob, "/**");
    for (const char *slash = strchr(folder + 1, '/'); slash && end[1]; slash = strchr(slash + 1, '/'))
        end = strchr(end + 1, '/');
    *(any_depth && any_depth < end ? any_depth : end) = '\0';
    return fnmatch(glob, folder, FNM_PATHNAME | FNM_LEADING_DIR | FNM_NOESCAPE | FNM_PERIOD) == 0;
}

needle_status needle__overlap_check(const char *uri, const char *other, const char *role, needle_error *err)
{
    char *a = resolve(uri), *b = resolve(other);
    needle_status st = a && b ? NEEDLE_OK : needle__no_memory(err);
    if (a && b && (strncmp(a, b, NEEDLE__MIN(strlen(a), strlen(b))) == 0 || glob_enters(b, a)))
        st = needle__fail(err, NEEDLE_EINVAL, "the output %s overlaps the %s %s; choose a separate place",
                          uri, role, other);
    free(a);
    free(b);
    return st;
}

typedef struct {
    const char *uri;
    const needle__control *control;
    needle__buf entered; /* the device and inode of each folder that a link has led to */
} search;

static needle_status search_folder(search *s, const char *folder, needle_error *err);

static needle_status enter_once(search *s, const char *folder, const struct stat *info, needle_error *err)
{
    uint64_t id[] = {info->st_dev, info->st_ino};
    for (size_t at = 0; at < s->entered.size; at += sizeof id) {
        if (memcmp(s->entered.data + at, id, sizeof id) == 0)
            return NEEDLE_OK;
    }
    return needle__buf_append(&s->entered, id, sizeof id) ? search_folder(s, folder, err)
                                                          : needle__no_memory(err);
}

/* A link that leads nowhere yet may lead to the output once that is written. */
static needle_status check_link(search *s, const char *folder, const char *link, needle_error *err)
{
    struct stat info;
    bool exists = stat(link, &info) == 0;
    char text[PATH_MAX] = "";
    if (exists ? !S_ISDIR(info.st_mode) : readlink(link, text, sizeof text - 1) <= 0)
        return NEEDLE_OK;
    char *place;
    if (exists)
        place = needle__strdup(link);
    else if (text[0] == '/')
        place = needle__strdup(text);
    else
        place = needle__format("%s/%s", folder, text);
    if (!place)
        return needle__no_memory(err);
    needle_status st = needle__overlap_check(s->uri, place, "input", err);
    if (st == NEEDLE_EINVAL)
        st = needle__fail(err, st,
                          "the output %s overlaps the input through its link %s; choose a separate place",
                          s->uri, link);
    free(place);
    return st == NEEDLE_OK && exists ? enter_once(s, link, &info, err) : st;
}

/* A folder that cannot be opened is for the listing to report. */
static needle_status search_folder(search *s, const char *folder, needle_error *err)
{
    NEEDLE__TRY(needle__control_check(s->control, err));
    DIR *dir = opendir(folder);
    if (!dir)
        return NEEDLE_OK;
    needle_status st = NEEDLE_OK;
    for (const struct dirent *item; st == NEEDLE_OK && (item = readdir(dir));) {
        const char *name = item->d_name;
        if (item->d_type == DT_REG || name[0] == '.' || (name[0] == '_' && !strchr(name, '=')))
            continue;
        char *path = needle__format("%s/%s", folder, name);
        struct stat info;
        if (!path)
            st = needle__no_memory(err);
        else if (lstat(path, &info) == 0)
            st = S_ISLNK(info.st_mode) ? check_link(s, folder, path, err) : search_folder(s, path, err);
        free(path);
    }
    closedir(dir);
    return st;
}

needle_status needle__overlap_check_input(const char *uri, const char *input, const needle__control *control,
                                          needle_error *err)
{
    NEEDLE__TRY(needle__overlap_check(uri, input, "input", err));
    search s = {.uri = uri, .control = control};
    bool local = needle__uri_is_local(uri) && needle__uri_is_local(input);
    needle_status st = local ? search_folder(&s, input, err) : NEEDLE_OK;
    needle__buf_release(&s.entered);
    return st;
}
