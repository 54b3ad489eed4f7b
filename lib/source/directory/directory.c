#include "source/directory/directory.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "source/directory/spark_log.h"
#include "source/directory/symlinks.h"
#include "source/directory/table_folder.h"
#include "store/uri.h"

#define WILDCARDS "*?["

typedef struct {
    needle__source source; /* first, so that it can be cast */
    needle__arena arena;
    size_t capacity;
} directory;

/* The listing of one item of the data. */
typedef struct {
    directory *directory;
    needle_store *store;
    const char *index_root;
    const needle__control *control;
    size_t root_size;    /* of the item's part that has no wildcard */
    const char *folder;  /* being listed */
    const char *pattern; /* that names below it must match, or NULL */
    bool in_log;         /* the folder is a log of commits, and holds no data */
    needle__buf uri;
    const char *cleared; /* the last URI that was found to lie in no table */
    needle__buf tables;  /* that a glob passed: a series of folders, each with its slash */
    size_t last_table;   /* where the last of them starts */
    needle__buf logs;    /* a series of the URIs of the files in Spark's logs of commits */
} listing;

static bool ends_with(const char *text, const char *ending)
{
    size_t size = strlen(text);
    return size >= strlen(ending) && strcmp(text + size - strlen(ending), ending) == 0;
}

/* As in Spark, a Hive folder may start with `_`. */
static bool is_hidden(const char *name)
{
    for (const char *end;; name = end + 1) {
        end = strchrnul(name, '/');
        bool hive = *end && memchr(name, '=', (size_t)(end - name));
        if (name[0] == '.' || (name[0] == '_' && !hive))
            return true;
        if (!*end)
            return !*name || ends_with(name, "_$folder$"); /* the marks that stores keep for folders */
    }
}

static bool is_of_index(const char *uri, const char *root)
{
    size_t size = root ? strlen(root) : 0;
    return root && strncmp(uri, root, size) == 0 &&
           (strcmp(uri + size, "/registry.json") == 0 ||
            (strncmp(uri + size, "/fragments/", strlen("/fragments/")) == 0 && !ends_with(uri, ".parquet")));
}

static bool part_matches(const char *pattern, size_t pattern_size, const char *name, size_t name_size)
{
    char pattern_part[PATH_MAX], name_part[PATH_MAX];
    if (pattern_size >= PATH_MAX || name_size >= PATH_MAX)
        return false;
    *(char *)mempcpy(pattern_part, pattern, pattern_size) = '\0';
    *(char *)mempcpy(name_part, name, name_size) = '\0';
    return strcmp(pattern_part, name_part) == 0 || fnmatch(pattern_part, name_part, 0) == 0;
}

/* Whether the pattern matches the name, or a folder that holds it. `**` stands for any number of folders. */
static bool matches(const char *pattern, const char *name)
{
    const char *retry_pattern = NULL, *retry_name = NULL;
    while (*pattern) {
        const char *pattern_end = strchrnul(pattern, '/'), *name_end = strchrnul(name, '/');
        const char *next = *pattern_end ? pattern_end + 1 : pattern_end;
        if (pattern_end - pattern == 2 && memcmp(pattern, "**", 2) == 0) {
            retry_pattern = pattern = next;
            retry_name = name;
        } else if (*name &&
                   part_matches(pattern, (size_t)(pattern_end - pattern), name, (size_t)(name_end - name))) {
            pattern = next;
            name = *name_end ? name_end + 1 : name_end;
        } else if (retry_name && (retry_name = strchr(retry_name, '/'))) {
            pattern = retry_pattern;
            name = ++retry_name;
        } else {
            return false;
        }
    }
    return true;
}

static needle_status add_file(listing *l, const char *uri, const needle__identity *identity,
                              needle_error *err)
{
    directory *d = l->directory;
    needle__source_file file = {
        .uri = needle__arena_text(&d->arena, uri), .identity = *identity, .has_identity = true};
    if (!file.uri || !NEEDLE__GROW(d->source.files, d->capacity, d->source.file_count + 1))
        return needle__no_memory(err);
    NEEDLE__TRY(needle__hive_parse(&d->arena, uri, l->root_size, &file.values, &file.value_count, err));
    d->source.files[d->source.file_count++] = file;
    return NEEDLE_OK;
}

static needle_status note_log(listing *l, const char *uri, needle_error *err)
{
    if (needle__spark_log_has(uri))
        needle__buf_append(&l->logs, uri, strlen(uri) + 1);
    return needle__buf_status(&l->logs, err);
}

static needle_status note_table(listing *l, const char *name, needle_error *err)
{
    size_t size;
    if (!needle__table_folder_is_log(name, &size))
        return NEEDLE_OK;
    size_t start = l->tables.size;
    needle__buf_printf(&l->tables, "%s/%.*s", l->folder, (int)size, name);
    if (!needle__buf_byte(&l->tables, 0) || l->tables.failed)
        return needle__no_memory(err);
    if (start > 0 && strcmp((char *)l->tables.data + l->last_table, (char *)l->tables.data + start) == 0)
        l->tables.size = start;
    else
        l->last_table = start;
    return NEEDLE_OK;
}

static needle_status visit_object(void *context, const char *name, const needle__identity *identity,
                                  needle_error *err)
{
    listing *l = context;
    /* A glob may pass a table by; those that it enters are checked once their files are known. */
    NEEDLE__TRY(l->pattern ? note_table(l, name, err)
                           : needle__table_folder_check_name(l->folder, name, err));
    bool hidden = is_hidden(name);
    if (!hidden && l->pattern && !matches(l->pattern, name))
        return NEEDLE_OK;
    l->uri.size = 0;
    if (!needle__buf_printf(&l->uri, "%s/%s", strcmp(l->folder, "/") == 0 ? "" : l->folder, name))
        return needle__no_memory(err);
    const char *uri = needle__buf_string(&l->uri);
    if (hidden || l->in_log)
        return note_log(l, uri, err);
    return is_of_index(uri, l->index_root) ? NEEDLE_OK : add_file(l, uri, identity, err);
}

static needle_status list_folder(listing *l, const char *folder, const char *pattern, needle_error *err)
{
    l->folder = folder;
    l->pattern = pattern;
    return needle__store_list(l->store, folder, visit_object, l, l->control, err);
}

static needle_status add_named_file(listing *l, const char *uri, needle_error *err)
{
    needle__identity identity;
    NEEDLE__TRY(needle__store_stat(l->store, uri, &identity, l->control, err));
    return add_file(l, uri, &identity, err);
}

/* A path that leads nowhere is no folder. Any other failure must not pass for that, or files would be left
 * out. */
static needle_status probe_folder(const char *path, bool *is_folder, needle_error *err)
{
    struct stat info;
    bool found = stat(path, &info) == 0;
    *is_folder = found && S_ISDIR(info.st_mode);
    if (found || errno == ENOENT || errno == ENOTDIR || errno == ELOOP)
        return NEEDLE_OK;
    return needle__fail_errno(err, errno, "%s", path);
}

/* A sink makes the folder of its log before its first file, and a listing does not show an empty folder. */
static needle_status note_empty_sink(listing *l, const char *folder, needle_error *err)
{
    char *log = needle__format("%s/" NEEDLE__SINK_LOG "/", folder);
    bool is_folder = false;
    needle_status st = log ? probe_folder(log, &is_folder, err) : needle__no_memory(err);
    if (is_folder)
        st = note_log(l, log, err);
    free(log);
    return st;
}

/* A glob takes no hidden name, but it heeds the logs of commits in the folders that it enters. */
static needle_status pass_hidden(listing *l, const char *folder, const char *name, needle_error *err)
{
    char *path = needle__format("%s/%s", folder[1] ? folder : "", name);
    if (!path)
        return needle__no_memory(err);
    l->in_log = strcmp(name, NEEDLE__SINK_LOG) == 0;
    needle_status st = l->in_log ? list_folder(l, path, NULL, err) : note_log(l, path, err);
    if (st == NEEDLE_OK && l->in_log)
        st = note_empty_sink(l, folder, err);
    l->in_log = false;
    free(path);
    return st;
}

/* Enters only the local folders that match, so that a glob near the top of a disk is quick. */
static needle_status expand(listing *l, const char *folder, const char *pattern, needle_error *err)
{
    if (!*pattern || strncmp(pattern, "**", 2) == 0 || !needle__uri_is_local(folder))
        return list_folder(l, folder, *pattern ? pattern : NULL, err);
    DIR *dir = opendir(folder);
    if (!dir)
        return needle__fail_errno(err, errno, "%s", folder);
    const char *end = strchrnul(pattern, '/');
    needle_status st = NEEDLE_OK;
    while (st == NEEDLE_OK) {
        errno = 0;
        const struct dirent *item = readdir(dir);
        if (!item) {
            st = errno ? needle__fail_errno(err, errno, "%s", folder) : NEEDLE_OK;
            break;
        }
        const char *name = item->d_name;
        if (name[0] == '_' && !strchr(name, '=')) {
            st = pass_hidden(l, folder, name, err);
            continue;
        }
        if (name[0] == '.' || !part_matches(pattern, (size_t)(end - pattern), name, strlen(name)))
            continue;
        char *path = needle__format("%s/%s", folder[1] ? folder : "", name);
        bool is_folder = false;
        st = path ? probe_folder(path, &is_folder, err) : needle__no_memory(err);
        if (is_folder)
            st = expand(l, path, *end ? end + 1 : end, err);
        else if (st == NEEDLE_OK && !*end && !is_hidden(name) && !is_of_index(path, l->index_root))
            st = add_named_file(l, path, err);
        free(path);
    }
    closedir(dir);
    return st;
}

/* The slash before the first part that has a wildcard, or NULL. What exists under its very name has none. */
static char *find_glob(char *uri)
{
    const char *scheme = needle__uri_is_local(uri) ? NULL : strstr(uri, "://");
    for (char *slash = strchr(scheme ? scheme + 3 : uri, '/'); slash && *slash;) {
        char *end = strchrnul(slash + 1, '/'), kept = *end;
        struct stat info;
        *end = '\0';
        bool wild = strpbrk(slash, WILDCARDS) && (scheme || lstat(uri, &info) != 0);
        *end = kept;
        if (wild)
            return slash;
        slash = end;
    }
    return NULL;
}

/* `uri` must last as long as the listing. */
static needle_status check_above(listing *l, const char *uri, needle_error *err)
{
    NEEDLE__TRY(needle__table_folder_check_above(l->store, uri, l->cleared, l->control, err));
    l->cleared = uri;
    return NEEDLE_OK;
}

static bool is_in_passed_table(const listing *l, const char *uri)
{
    for (size_t at = 0, size; at < l->tables.size; at += size + 1) {
        const char *table = (const char *)l->tables.data + at;
        size = strlen(table);
        if (strncmp(uri, table, size) == 0)
            return true;
    }
    return false;
}

/* On a store, a glob lists all below its root, so only the folders above that are still unknown. */
static needle_status check_folders(listing *l, size_t first_file, needle_error *err)
{
    const needle__source *source = &l->directory->source;
    for (size_t i = first_file; i < source->file_count; i++) {
        const char *uri = source->files[i].uri;
        if (i == first_file || needle__uri_is_local(uri) || is_in_passed_table(l, uri))
            NEEDLE__TRY(check_above(l, uri, err));
    }
    return NEEDLE_OK;
}

static needle_status list_file(listing *l, const char *uri, needle_error *err)
{
    NEEDLE__TRY(add_named_file(l, uri, err));
    return check_folders(l, l->directory->source.file_count - 1, err);
}

static needle_status list_glob(listing *l, char *uri, char *slash, needle_error *err)
{
    size_t before = l->directory->source.file_count;
    l->root_size = (size_t)(slash - uri);
    *slash = '\0';
    needle_status st = expand(l, slash > uri ? uri : "/", slash + 1, err);
    *slash = '/';
    if (st == NEEDLE_OK && l->directory->source.file_count == before)
        return needle__fail(err, NEEDLE_ENOTFOUND, "%s matches no files", uri);
    return st == NEEDLE_OK ? check_folders(l, before, err) : st;
}

static needle_status list_item(listing *l, char *uri, needle_error *err)
{
    l->root_size = strlen(uri);
    if (strncmp(uri, "http", 4) == 0)
        return add_named_file(l, uri, err);
    char *glob = find_glob(uri);
    if (glob)
        return list_glob(l, uri, glob, err);
    bool local = needle__uri_is_local(uri), is_folder = false;
    if (local)
        NEEDLE__TRY(probe_folder(uri, &is_folder, err));
    bool likely_file = local ? !is_folder : ends_with(uri, ".parquet");
    if (likely_file) {
        needle_status st = list_file(l, uri, err);
        if (local || st != NEEDLE_ENOTFOUND)
            return st;
    }
    size_t before = l->directory->source.file_count;
    NEEDLE__TRY(list_folder(l, uri, NULL, err));
    if (local)
        NEEDLE__TRY(note_empty_sink(l, uri, err));
    if (local || l->directory->source.file_count > before)
        return needle__table_folder_check_above(l->store, uri, l->cleared, l->control, err);
    bool bucket = !strchr(strstr(uri, "://") + 3, '/');
    needle_status st = likely_file || bucket ? NEEDLE_ENOTFOUND : list_file(l, uri, err);
    return st == NEEDLE_ENOTFOUND ? needle__fail(err, st, "%s does not exist, or holds no Parquet files", uri)
                                  : st;
}

/* Of two listings of one file, that from the higher folder comes first. */
static int compare_files(const void *left, const void *right)
{
    const needle__source_file *a = left, *b = right;
    int order = strcmp(a->uri, b->uri);
    return order ? order : (a->value_count < b->value_count) - (a->value_count > b->value_count);
}

static void order_files(needle__source *source)
{
    if (source->file_count < 2)
        return;
    qsort(source->files, source->file_count, sizeof *source->files, compare_files);
    size_t count = 1;
    for (size_t i = 1; i < source->file_count; i++) {
        if (strcmp(source->files[count - 1].uri, source->files[i].uri) != 0)
            source->files[count++] = source->files[i];
    }
    source->file_count = count;
}

static void close_directory(needle__source *source)
{
    directory *d = (directory *)source;
    needle__arena_release(&d->arena);
    free(d->source.files);
    free(d);
}

needle_status needle__directory_list(needle_store *store, const char *const *data, size_t data_count,
                                     const char *index_root, bool recalled, const needle__control *control,
                                     needle__source **out, needle_error *err)
{
    *out = NULL;
    directory *d = needle__calloc(1, sizeof *d);
    if (!d)
        return needle__no_memory(err);
    d->source.close = close_directory;
    listing l = {.directory = d, .store = store, .index_root = index_root, .control = control};
    needle_status st = NEEDLE_OK;
    for (size_t i = 0; st == NEEDLE_OK && i < data_count; i++) {
        char *uri = NULL;
        st = needle__uri_normalize(data[i], &uri, err);
        if (st == NEEDLE_OK)
            st = list_item(&l, uri, err);
        if (st == NEEDLE_ENOTFOUND && recalled && uri && ends_with(uri, ".parquet") && !strpbrk(uri, "*?") &&
            (d->source.file_count > 0 || i + 1 < data_count))
            st = NEEDLE_OK;
        free(uri);
    }
    order_files(&d->source);
    if (st == NEEDLE_OK)
        st = needle__spark_log_apply(&d->source, needle__buf_bytes(&l.logs), store, control, err);
    if (st == NEEDLE_OK)
        st = needle__symlinks_deduplicate(&d->source, err);
    needle__buf_release(&l.uri);
    needle__buf_release(&l.tables);
    needle__buf_release(&l.logs);
    if (st != NEEDLE_OK) {
        close_directory(&d->source);
        return st;
    }
    *out = &d->source;
    return NEEDLE_OK;
}

needle_status needle__directory_open(needle_store *store, const char *const *data, size_t data_count,
                                     const char *index_root, const needle__control *control,
                                     needle__source **out, needle_error *err)
{
    return needle__directory_list(store, data, data_count, index_root, false, control, out, err);
}
