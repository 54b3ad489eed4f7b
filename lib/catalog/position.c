#include "catalog/position.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "catalog/handle.h"
#include "store/uri.h"

static int64_t shorten(uint64_t hash)
{
    return (int64_t)(hash >> NEEDLE__MARKER_SHIFT);
}

static uint64_t hash_text(const char *text, uint64_t seed)
{
    return needle__hash(text, strlen(text), seed);
}

/* Containers often share a machine id, and cloned machines a name, so both count. */
static needle_status hash_machine(uint64_t *out, needle_error *err)
{
    static const char file[] = "/etc/machine-id";
    char name[HOST_NAME_MAX + 1] = "";
    char id[64] = "";
    (void)gethostname(name, sizeof name - 1);
    int fd = open(file, O_RDONLY | O_CLOEXEC);
    int code = fd < 0 || read(fd, id, sizeof id - 1) < 0 ? errno : 0;
    if (fd >= 0)
        close(fd);
    *out = hash_text(name, hash_text(id, 0));
    if (code == 0 || code == ENOENT || code == EACCES || code == EPERM)
        return NEEDLE_OK;
    return needle__fail_errno(err, code, "%s", file);
}

/* Links are resolved, since a copy of a folder whose `data` is a link shares what that leads to. */
static needle_status lies_inside(const char *folder, const char *store, bool *inside, needle_error *err)
{
    char path[PATH_MAX];
    *inside = false;
    if (!needle__uri_is_local(store))
        return NEEDLE_OK;
    if (!realpath(store, path))
        return errno == ENOENT ? NEEDLE_OK : needle__fail_errno(err, errno, "%s", store);
    *inside = needle__uri_below(path, folder, strlen(folder)) != NULL;
    return NEEDLE_OK;
}

static needle_status place_folder(const needle__catalog *catalog, needle__catalog_position *out,
                                  needle_error *err)
{
    char path[PATH_MAX];
    struct statx info;
    uint64_t machine;
    if (!realpath(catalog->folder, path) || statx(AT_FDCWD, path, 0, STATX_INO | STATX_BTIME, &info) != 0)
        return needle__fail_errno(err, errno, "%s", catalog->folder);
    NEEDLE__TRY(hash_machine(&machine, err));
    /* A device's number may change at a boot, so it stands in only where a file system has no birth times. */
    uint64_t instance[] = {info.stx_ino, info.stx_dev_major, info.stx_dev_minor};
    if ((info.stx_mask & STATX_BTIME) && info.stx_btime.tv_sec != 0) {
        instance[1] = (uint64_t)info.stx_btime.tv_sec;
        instance[2] = info.stx_btime.tv_nsec;
    }
    out->marker.owner.instance = shorten(needle__hash(instance, sizeof instance, 0));
    out->marker.owner.address = shorten(hash_text(path, machine));
    return lies_inside(path, catalog->store, &out->holds_store, err);
}

/* clang-format off */
#define POSITION_COLUMNS \
    "SELECT version, store, l.id, head, head_ms, COALESCE(h.nonce, h.at_ms), COALESCE(r.nonce, r.at_ms), r.at_ms"
#define POSITION_TABLES \
    " FROM needle_lake l LEFT JOIN needle_commits h ON h.seq = l.head LEFT JOIN needle_commits r ON r.seq = $1"
/* A standby has its primary's system identifier and object ids. A restored dump has new ones. */
#define POSTGRES_PLACE \
    ", (SELECT system_identifier FROM pg_control_system())," \
    " (SELECT oid FROM pg_database WHERE datname = current_database()) || '/' || l.tableoid," \
    " current_database() || '/' || (SELECT relnamespace::regnamespace::text FROM pg_class WHERE oid = l.tableoid)"
/* clang-format on */

typedef struct {
    const needle__catalog *catalog;
    const needle__owner_marker *recorded;
    needle__catalog_position *out;
} reading;

static needle_status read_position(void *context, const needle__db_value *row, needle_error *err)
{
    const reading *r = context;
    NEEDLE__TRY(needle__catalog_handle_check_current(r->catalog, row[0], row[1], err));
    *r->out = (needle__catalog_position){
        .marker = {.readable = true, .owned = true, .seq = row[3].number, .nonce = row[5].number},
        .head_ms = row[4].number,
        .has_recorded = r->recorded->seq <= row[3].number && r->recorded->nonce == row[6].number,
        .recorded_ms = row[7].number,
    };
    needle__owner_marker *marker = &r->out->marker;
    if (row[2].type != NEEDLE__DB_TEXT)
        return needle__fail(err, NEEDLE_ECORRUPT, "the catalog names no lake");
    (void)snprintf(marker->lake, sizeof marker->lake, "%s", needle__db_string(row[2]));
    if (r->catalog->folder)
        return place_folder(r->catalog, r->out, err);
    uint64_t cluster = (uint64_t)row[8].number;
    marker->owner.instance = shorten(hash_text(needle__db_string(row[9]), cluster));
    marker->owner.address = shorten(hash_text(needle__db_string(row[10]), cluster));
    return NEEDLE_OK;
}

static needle_status query_position(void *context, needle__db *db, needle_error *err)
{
    const reading *r = context;
    const char *sql =
        db->postgres ? POSITION_COLUMNS POSTGRES_PLACE POSITION_TABLES : POSITION_COLUMNS POSITION_TABLES;
    NEEDLE__TRY(needle__db_query(db, err, sql, read_position, context, needle__db_int(r->recorded->seq)));
    return db->rows > 0 ? NEEDLE_OK : needle__fail(err, NEEDLE_ECORRUPT, "the catalog names no store");
}

needle_status needle__catalog_position_read(const needle__catalog *catalog, needle__db *db,
                                            const needle__owner_marker *recorded,
                                            needle__catalog_position *out, needle_error *err)
{
    return query_position(&(reading){catalog, recorded, out}, db, err);
}

needle_status needle__catalog_position_fetch(needle__catalog *catalog, const needle__owner_marker *recorded,
                                             needle__catalog_position *out, const needle__control *control,
                                             needle_error *err)
{
    return needle__transaction_run(catalog, NEEDLE__ONE_STATEMENT, query_position,
                                   &(reading){catalog, recorded, out}, control, err);
}

int64_t needle__catalog_position_birth_ms(const needle__catalog *catalog)
{
    struct statx info;
    if (!catalog->folder || statx(AT_FDCWD, catalog->address, 0, STATX_BTIME, &info) != 0 ||
        !(info.stx_mask & STATX_BTIME))
        return 0;
    return info.stx_btime.tv_sec * 1000 + info.stx_btime.tv_nsec / 1000000;
}
