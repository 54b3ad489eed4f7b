#include "sql/locate.h"

#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buf.h"
#include "base/memory.h"

#define WORKER "needle/needle-sql-worker"

typedef struct {
    char text[PATH_MAX]; /* empty until the file is found */
} path;

static bool is_found(const path *file)
{
    return file->text[0] != '\0';
}

static void cut_to_folder(path *file)
{
    char *slash = strrchr(file->text, '/');
    *(slash ? slash : file->text) = '\0';
}

/* Sets `found` to folder/between/name, if that exists and nothing was found before. */
static void look_in(const char *folder, const char *between, const char *name, path *found)
{
    path candidate;
    if (is_found(found) || folder[0] != '/')
        return;
    int size = snprintf(candidate.text, sizeof candidate.text, "%s/%s/%s", folder, between, name);
    if (size >= PATH_MAX || !realpath(candidate.text, found->text))
        found->text[0] = '\0';
}

/* The file that holds this code. dladdr() would give the name that it was loaded by, which may be a link, or
 * relative to a folder that the program has left. */
static void find_own_file(path *own)
{
    const uintptr_t address = (uintptr_t)find_own_file;
    char line[PATH_MAX + 128];

    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return;
    while (fgets(line, sizeof line, maps)) {
        char *rest; /* a line is "START-END ... PATH" */
        uintptr_t start = strtoumax(line, &rest, 16);
        if (*rest != '-' || address < start || address >= strtoumax(rest + 1, NULL, 16))
            continue;
        const char *name = strchr(rest, '/');
        if (name)
            (void)snprintf(own->text, sizeof own->text, "%s", name);
        break;
    }
    (void)fclose(maps);
}

/* Whether it is a folder like /tmp, where any user may put a file. */
static bool is_public(const char *folder)
{
    struct stat info;
    return stat(folder, &info) == 0 && (info.st_mode & S_IWOTH) && (info.st_mode & S_ISVTX);
}

static void look_near_own_file(path *worker)
{
    path folder = {0};

    if (getauxval(AT_SECURE)) /* anybody can link a set-user-ID program into a folder of their own */
        return;
    find_own_file(&folder);
    cut_to_folder(&folder);
    if (!is_public(folder.text))
        look_in(folder.text, ".", WORKER, worker);

    path parent = folder;
    cut_to_folder(&parent);
    if (is_public(parent.text))
        return;
    look_in(folder.text, NEEDLE_BIN_TO_LIB, WORKER, worker);
    look_in(folder.text, "../lib", WORKER, worker); /* in a build tree, whatever an installed one has */
}

static needle_status look_in_loader_path(const char *name, path *found, needle_error *err)
{
    needle_status st = NEEDLE_OK;
    Dl_serinfo sizes, *folders = NULL;

    void *program = dlopen(NULL, RTLD_LAZY);
    if (!program)
        return NEEDLE_OK;
    if (dlinfo(program, RTLD_DI_SERINFOSIZE, &sizes) != 0)
        goto done;
    folders = needle__malloc(NEEDLE__MAX(sizes.dls_size, sizeof sizes));
    if (!folders) {
        st = needle__no_memory(err);
        goto done;
    }
    *folders = sizes;
    if (dlinfo(program, RTLD_DI_SERINFO, folders) != 0)
        goto done;
    const Dl_serpath *entries = folders->dls_serpath;
    for (unsigned i = 0; i < folders->dls_cnt; i++)
        look_in(entries[i].dls_name, ".", name, found);
done:
    free(folders);
    dlclose(program);
    return st;
}

static const char *setting(const char *variable)
{
    const char *value = secure_getenv(variable);
    return value && value[0] ? value : NULL;
}

static needle_status resolve_setting(const char *variable, const char *value, path *found, needle_error *err)
{
    if (realpath(value, found->text))
        return NEEDLE_OK;
    return needle__fail(err, NEEDLE_EUNSUPPORTED, "%s names %s: %s", variable, value, strerror(errno));
}

static needle_status find_worker(path *worker, needle_error *err)
{
    const char *named = setting("NEEDLE_SQL_WORKER");
    if (named)
        return resolve_setting("NEEDLE_SQL_WORKER", named, worker, err);

    look_near_own_file(worker);
    if (!is_found(worker))
        NEEDLE__TRY(look_in_loader_path(WORKER, worker, err));
    look_in(NEEDLE_INSTALL_LIBDIR, ".", WORKER, worker);
    if (is_found(worker))
        return NEEDLE_OK;
    return needle__fail(err, NEEDLE_EUNSUPPORTED,
                        "SQL needs the program needle-sql-worker, which was not found: copy Needle's folder "
                        "lib/needle beside this program, or name the worker in NEEDLE_SQL_WORKER");
}

static void append_shell_word(needle__buf *command, const char *word)
{
    for (const char *c = word; *c; c++) {
        if (strchr(" !\"#$&'()*;<>?[\\]`{|}", *c))
            needle__buf_byte(command, '\\');
        needle__buf_byte(command, (uint8_t)*c);
    }
}

/* Says which command fetches DuckDB into `folder`. */
static needle_status fail_without_duckdb(const char *folder, needle_error *err)
{
    needle__buf command = {0};

    if (access(folder, W_OK) != 0)
        needle__buf_text(&command, "sudo ");
    append_shell_word(&command, folder);
    needle__buf_text(&command, "/fetch-duckdb.sh");
    needle_status st = needle__buf_status(&command, err);
    if (st == NEEDLE_OK)
        st = needle__fail(
            err, NEEDLE_EUNSUPPORTED,
            "SQL needs DuckDB's libduckdb.so, which is not installed, and NEEDLE_DUCKDB_LIB names "
            "no other copy. To fetch it, run: %s",
            needle__buf_string(&command));
    needle__buf_release(&command);
    return st;
}

static needle_status find_duckdb(const path *worker, path *duckdb, needle_error *err)
{
    const char *named = setting("NEEDLE_DUCKDB_LIB");
    if (named && strchr(named, '/'))
        return resolve_setting("NEEDLE_DUCKDB_LIB", named, duckdb, err);
    if (named) {
        /* The worker has neither this program's LD_LIBRARY_PATH nor its run path, but has ldconfig's cache.
         */
        NEEDLE__TRY(look_in_loader_path(named, duckdb, err));
        if (!is_found(duckdb))
            (void)snprintf(duckdb->text, sizeof duckdb->text, "%s", named);
        return NEEDLE_OK;
    }

    path folder = *worker;
    cut_to_folder(&folder);
    look_in(folder.text, ".", "libduckdb.so", duckdb);
    return is_found(duckdb) ? NEEDLE_OK : fail_without_duckdb(folder.text, err);
}

needle_status needle__sql_locate(char **worker, char **duckdb, needle_error *err)
{
    path worker_path = {0}, duckdb_path = {0};

    *worker = *duckdb = NULL;
    NEEDLE__TRY(find_worker(&worker_path, err));
    NEEDLE__TRY(find_duckdb(&worker_path, &duckdb_path, err));
    *worker = needle__strdup(worker_path.text);
    *duckdb = needle__strdup(duckdb_path.text);
    if (*worker && *duckdb)
        return NEEDLE_OK;
    free(*worker);
    free(*duckdb);
    *worker = *duckdb = NULL;
    return needle__no_memory(err);
}
