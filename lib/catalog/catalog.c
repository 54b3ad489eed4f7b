#include "catalog/catalog.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "catalog/commit_id.h"
#include "catalog/fence.h"
#include "catalog/forks.h"
#include "catalog/handle.h"
#include "catalog/schema.h"

static bool is_postgres(const char *location)
{
    return strncmp(location, "postgres://", 11) == 0 || strncmp(location, "postgresql://", 13) == 0;
}

/* Another kind of URI, or libpq's other notation. Taken for a folder, it would be shown with its password. */
static bool is_other_address(const char *location)
{
    return (strstr(location, "://") && strncmp(location, "file://", 7) != 0) ||
           strstr(location, "password=") || strncmp(location, "postgres:", 9) == 0 ||
           strncmp(location, "postgresql:", 11) == 0 || strncmp(location, "host=", 5) == 0 ||
           strncmp(location, "dbname=", 7) == 0;
}

/* The caller closes *out, also after a failure. */
static needle_status locate(const char *location, needle_store *objects, needle__catalog **out,
                            needle_error *err)
{
    needle__catalog *catalog = *out = needle__calloc(1, sizeof *catalog);
    if (!catalog)
        return needle__no_memory(err);
    catalog->objects = objects;
    catalog->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    catalog->freed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    if (!is_postgres(location)) {
        if (is_other_address(location))
            return needle__fail(
                err, NEEDLE_EINVAL,
                "a lake is a folder or a postgres:// URI; an object store can hold only its data");
        NEEDLE__TRY(needle__uri_normalize(location, &catalog->folder, err));
        NEEDLE__TRY(needle__forks_watch(catalog, err));
    }
    catalog->address =
        catalog->folder ? needle__format("%s/catalog.sqlite", catalog->folder) : needle__strdup(location);
    return catalog->address ? NEEDLE_OK : needle__no_memory(err);
}

static needle_status map_begun(needle__catalog *catalog, needle_error *err)
{
    char *path = needle__format("%s/" NEEDLE__HEAD_FILE, catalog->folder);
    if (!path)
        return needle__no_memory(err);
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    bool writable = fd >= 0 && posix_fallocate(fd, 0, sizeof(uint64_t)) == 0;
    fd = fd >= 0 ? fd : open(path, O_RDONLY | O_CLOEXEC);
    free(path);
    struct stat info;
    if (fd >= 0 && fstat(fd, &info) == 0 && info.st_size >= (off_t)sizeof(uint64_t)) {
        void *shared =
            mmap(NULL, sizeof(uint64_t), PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED, fd, 0);
        catalog->begun = shared == MAP_FAILED ? NULL : shared;
        catalog->begun_writable = catalog->begun && writable;
    }
    if (fd >= 0)
        close(fd);
    return NEEDLE_OK;
}

static bool is_relative(const char *spelled)
{
    return !needle__uri_is_local(spelled) && !strstr(spelled, "://");
}

static needle_status read_identity(void *context, const needle__db_value *row, needle_error *err)
{
    needle__catalog *catalog = context;
    const char *id = needle__db_string(row[0]), *store = needle__db_string(row[1]);
    if (!id || !store || (is_relative(store) && !catalog->folder))
        return needle__fail(err, NEEDLE_ECORRUPT, "the catalog names no store");
    free(catalog->id);
    free(catalog->store);
    catalog->id = needle__strdup(id);
    if (is_relative(store))
        catalog->store = needle__format("%s/%s", catalog->folder, *store ? store : NEEDLE__USUAL_STORE);
    else
        catalog->store = needle__strdup(store);
    return catalog->id && catalog->store ? NEEDLE_OK : needle__no_memory(err);
}

static needle_status query_identity(void *context, needle__db *db, needle_error *err)
{
    needle__statement statement = {
        .sql = "SELECT id, store FROM needle_lake", .row = read_identity, .context = context};
    NEEDLE__TRY(db->execute(db, &statement, err));
    return db->rows > 0 ? NEEDLE_OK : needle__fail(err, NEEDLE_ECORRUPT, "the catalog names no store");
}

needle_status needle__catalog_identify(needle__catalog *catalog, needle_error *err)
{
    NEEDLE__TRY(needle__transaction_run(catalog, NEEDLE__ONE_STATEMENT, query_identity, catalog, NULL, err));
    return catalog->folder && !catalog->begun ? map_begun(catalog, err) : NEEDLE_OK;
}

static needle_status read_version(void *context, needle__db *db, needle_error *err)
{
    return needle__catalog_schema_version(db, context, err);
}

static needle_status upgrade(void *context, needle__db *db, needle_error *err)
{
    (void)context;
    return needle__catalog_schema_migrate(db, err);
}

static needle_status open_existing(needle__catalog *catalog, needle_error *err)
{
    int64_t version = 0;
    if (!catalog->folder || access(catalog->address, F_OK) == 0 || (errno != ENOENT && errno != ENOTDIR))
        NEEDLE__TRY(needle__transaction_run(catalog, NEEDLE__READING, read_version, &version, NULL, err));
    if (version == 0)
        return needle__fail(err, NEEDLE_ENOTFOUND, "%s holds no lake; make one with `needle init`",
                            catalog->folder ? catalog->folder : "that Postgres database");
    if (version < needle__catalog_schema_newest()) {
        needle_status st =
            needle__transaction_run(catalog, NEEDLE__WRITING_UNFENCED, upgrade, NULL, NULL, err);
        if (st != NEEDLE_OK)
            return needle__error_prefix(err, st, "upgrading the catalog from version %" PRId64, version);
    }
    return needle__catalog_identify(catalog, err);
}

static needle_status hand_over(needle__catalog *catalog, needle_status st, needle__catalog **out)
{
    *out = st == NEEDLE_OK ? catalog : NULL;
    if (st != NEEDLE_OK)
        needle__catalog_close(catalog);
    return st;
}

needle_status needle__catalog_open(const char *location, needle_store *objects, needle__catalog **out,
                                   needle_error *err)
{
    needle__catalog *catalog;
    needle_status st = locate(location, objects, &catalog, err);
    return hand_over(catalog, st == NEEDLE_OK ? open_existing(catalog, err) : st, out);
}

typedef struct {
    needle__catalog *catalog;
    const char *store;
    char id[NEEDLE__COMMIT_ID_SIZE];
} creation;

static needle_status initialize(void *context, needle__db *db, needle_error *err)
{
    const creation *f = context;
    const char *store = f->store ? needle__catalog_handle_spell_store(f->catalog, f->store) : "";
    NEEDLE__TRY(needle__catalog_schema_migrate(db, err));
    NEEDLE__TRY(needle__db_exec(db, err, "UPDATE needle_lake SET id = $1, store = $2 WHERE id IS NULL",
                                needle__db_text(f->id), needle__db_text(store)));
    if (db->rows == 0)
        return NEEDLE_OK;
    if (!f->store && !f->catalog->folder)
        return needle__fail(err, NEEDLE_EINVAL, "a lake on Postgres needs a store for its data");
    NEEDLE__TRY(query_identity(f->catalog, db, err));
    return needle__fence_claim(f->catalog, db, err);
}

static needle_status make_folders(char *path, needle_error *err)
{
    for (char *end = path; end;) {
        end = strchr(end + 1, '/');
        if (end)
            *end = '\0';
        needle_status st = mkdir(path, 0777) == 0 || errno == EEXIST
                               ? NEEDLE_OK
                               : needle__fail_errno(err, errno, "%s", path);
        if (end)
            *end = '/';
        NEEDLE__TRY(st);
    }
    return NEEDLE_OK;
}

static needle_status create(needle__catalog *catalog, const char *store, bool *created, needle_error *err)
{
    creation f = {catalog, store, ""};
    catalog->creating = true;
    NEEDLE__TRY(needle__commit_id_make(f.id, err));
    if (catalog->folder)
        NEEDLE__TRY(make_folders(catalog->folder, err));
    NEEDLE__TRY(needle__transaction_run(catalog, NEEDLE__WRITING_UNFENCED, initialize, &f, NULL, err));
    NEEDLE__TRY(needle__catalog_identify(catalog, err));
    *created = strcmp(catalog->id, f.id) == 0;
    if (store && strcmp(store, catalog->store) != 0)
        return needle__fail(err, NEEDLE_EEXISTS, "the lake exists, and its store is %s, not %s",
                            catalog->store, store);
    return NEEDLE_OK;
}

needle_status needle__catalog_create(const char *location, needle_store *objects, const char *store,
                                     bool *created, needle__catalog **out, needle_error *err)
{
    needle__catalog *catalog;
    needle_status st = locate(location, objects, &catalog, err);
    return hand_over(catalog, st == NEEDLE_OK ? create(catalog, store, created, err) : st, out);
}

void needle__catalog_close(needle__catalog *catalog)
{
    if (!catalog)
        return;
    needle__fence_flush(catalog);
    needle__forks_forget(catalog);
    if (catalog->begun)
        munmap((void *)catalog->begun, sizeof(uint64_t));
    free(catalog->address);
    free(catalog->folder);
    free(catalog->store);
    free(catalog->id);
    free(catalog);
}

const char *needle__catalog_store(const needle__catalog *catalog)
{
    return catalog->store;
}

const char *needle__catalog_id(const needle__catalog *catalog)
{
    return catalog->id;
}
