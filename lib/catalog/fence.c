#include "catalog/fence.h"

#include <inttypes.h>
#include <time.h>

#include "base/system.h"
#include "catalog/handle.h"
#include "catalog/position.h"
#include "catalog/store_listing.h"
#include "store/bucket.h"

enum {
    TRUSTED_MS = 1000,
    RECORDING_MS = 10000,
    OVERWRITE_INTERVAL_MS = 1000, /* some stores throttle an object that is replaced more often */
    RACE_PAUSE_MS = 2,
    MOST_RACES = 1000
};

#define READ_ONLY "this catalog may only read: "
#define REMEDY "; if this catalog is to own the store, run `needle take-over`"

static needle_status read_marker(const needle__catalog *catalog, needle__owner_marker *out,
                                 const needle__control *control, needle_error *err)
{
    needle_status st = needle__owner_marker_read(catalog->objects, catalog->store, out, control, err);
    if (st == NEEDLE_ENOTFOUND)
        return needle__fail(err, NEEDLE_ESTOREACCESS,
                            READ_ONLY "its store %s has no " NEEDLE__LAKE_MARKER
                                      "; if the store has moved, run `needle take-over --store URI`",
                            catalog->store);
    NEEDLE__TRY(st);
    if (!out->readable)
        return needle__fail(err, NEEDLE_ESTOREACCESS,
                            READ_ONLY "%s/" NEEDLE__LAKE_MARKER " is damaged" REMEDY, catalog->store);
    if (strcmp(out->lake, catalog->id) != 0)
        return needle__fail(err, NEEDLE_ESTOREACCESS,
                            READ_ONLY "its store %s belongs to another lake; if this lake's store has moved, "
                                      "run `needle take-over --store URI`",
                            catalog->store);
    return NEEDLE_OK;
}

/* Under a marker that names no owner, what the store holds is all that tells a stale catalog. */
static needle_status check_contents(needle__catalog *catalog, bool holds_store,
                                    const needle__control *control, needle_error *err)
{
    needle__store_listing contents;
    needle_status st = needle__store_listing_take(catalog, catalog->store, &contents, control, err);
    if (st == NEEDLE_ESTOREACCESS) /* a writer needs no right to list */
        st = NEEDLE_OK;
    else if (st == NEEDLE_OK && contents.unknown > 0)
        st = needle__fail(err, NEEDLE_ESTOREACCESS,
                          READ_ONLY "it does not know the part %s/%s, so it may be an old copy" REMEDY,
                          catalog->store, contents.first_unknown);
    else if (st == NEEDLE_OK && contents.missing > 0 && !holds_store)
        st = needle__fail(err, NEEDLE_ESTOREACCESS,
                          READ_ONLY "its part %s/%s is missing, so it may be an old copy" REMEDY,
                          catalog->store, contents.first_missing);
    needle__store_listing_release(&contents);
    return st;
}

static needle_status adopt(needle__catalog *catalog, const needle__owner_marker *unowned,
                           const needle__control *control, needle_error *err)
{
    needle__catalog_position position;
    NEEDLE__TRY(needle__catalog_position_fetch(catalog, unowned, &position, control, err));
    if (position.marker.seq > 0 && needle__catalog_position_birth_ms(catalog) > position.head_ms &&
        !position.holds_store)
        return needle__fail(err, NEEDLE_ESTOREACCESS,
                            READ_ONLY "its file is newer than its last commit, so it is a copy, and another "
                                      "catalog may use %s" REMEDY,
                            catalog->store);
    NEEDLE__TRY(check_contents(catalog, position.holds_store, control, err));
    position.marker.identity = unowned->identity;
    return needle__owner_marker_write(catalog->objects, catalog->store, &position.marker,
                                      NEEDLE__PUT_IF_MATCH, control, err);
}

static void pause_before_retry(void)
{
    nanosleep(&(struct timespec){.tv_nsec = RACE_PAUSE_MS * 1000000L}, NULL);
}

/* Gives a marker that names an owner. A store of release 0.1.0 gets its first one here. */
static needle_status read_owned_marker(needle__catalog *catalog, needle__owner_marker *out,
                                       const needle__control *control, needle_error *err)
{
    NEEDLE__TRY(read_marker(catalog, out, control, err));
    for (int races = 0; !out->owned; races++) {
        needle_error refusal;
        needle_status st = adopt(catalog, out, control, &refusal);
        /* Another writer may have adopted the store meanwhile, and changed what was compared. */
        NEEDLE__TRY(read_marker(catalog, out, control, err));
        if (out->owned)
            break;
        if (st != NEEDLE_OK && st != NEEDLE_ECONFLICT)
            return needle__fail(err, st, "%s", refusal.message);
        if (races == MOST_RACES)
            return needle__fail(err, NEEDLE_EUNAVAILABLE, "%s/" NEEDLE__LAKE_MARKER " cannot be replaced",
                                catalog->store);
        pause_before_retry();
    }
    return NEEDLE_OK;
}

static needle_status check_owner(needle__catalog *catalog, const needle__owner_marker *recorded,
                                 const needle__catalog_position *position, needle_error *err)
{
    const needle__owner_marker *own = &position->marker;
    bool same_place =
        own->owner.instance == recorded->owner.instance || own->owner.address == recorded->owner.address;
    bool placed = same_place || position->holds_store;
    catalog->passed_ns = placed && position->has_recorded ? needle__monotonic_ns() : 0;
    if (!placed)
        return needle__fail(err, NEEDLE_ESTOREACCESS,
                            READ_ONLY "another copy of the catalog owns the store %s" REMEDY, catalog->store);
    if (position->has_recorded)
        return NEEDLE_OK;
    if (own->seq < recorded->seq)
        return needle__fail(err, NEEDLE_ESTOREACCESS,
                            READ_ONLY "it ends at commit %" PRId64
                                      ", and the store %s has seen commit %" PRId64
                                      ", as after a restore" REMEDY,
                            own->seq, catalog->store, recorded->seq);
    return needle__fail(err, NEEDLE_ESTOREACCESS,
                        READ_ONLY "its commit %" PRId64 " is not the one that the store %s has seen" REMEDY,
                        recorded->seq, catalog->store);
}

/* Raises the marker, which was `recorded` when last read, to the catalog's head or past it. */
static needle_status record(needle__catalog *catalog, needle__owner_marker recorded, bool may_wait,
                            const needle__control *control, needle_error *err)
{
    int64_t wanted = -1;
    for (int races = 0; races < MOST_RACES; races++) {
        needle__catalog_position position;
        NEEDLE__TRY(needle__catalog_position_fetch(catalog, &recorded, &position, control, err));
        NEEDLE__TRY(check_owner(catalog, &recorded, &position, err));
        if (wanted < 0)
            wanted = position.marker.seq;
        if (recorded.seq >= wanted)
            return NEEDLE_OK;
        if (may_wait && position.head_ms - position.recorded_ms < OVERWRITE_INTERVAL_MS) {
            catalog->unrecorded = true;
            return NEEDLE_OK;
        }
        position.marker.identity = recorded.identity;
        needle_status st = needle__owner_marker_write(catalog->objects, catalog->store, &position.marker,
                                                      NEEDLE__PUT_IF_MATCH, control, err);
        if (st != NEEDLE_ECONFLICT)
            return st;
        if (races > 0)
            pause_before_retry();
        NEEDLE__TRY(needle__control_check(control, err));
        NEEDLE__TRY(read_owned_marker(catalog, &recorded, control, err));
    }
    return needle__fail(err, NEEDLE_EUNAVAILABLE, "%s/" NEEDLE__LAKE_MARKER " cannot be replaced",
                        catalog->store);
}

needle_status needle__fence_confirm_owner(needle__catalog *catalog, const needle__control *control,
                                          needle_error *err)
{
    needle__owner_marker recorded;
    NEEDLE__TRY(read_owned_marker(catalog, &recorded, control, err));
    return record(catalog, recorded, false, control, err);
}

needle_status needle__fence_recheck_owner(needle__catalog *catalog, const needle__control *control,
                                          needle_error *err)
{
    return needle__fence_just_passed(catalog) ? NEEDLE_OK
                                              : needle__fence_confirm_owner(catalog, control, err);
}

bool needle__fence_just_passed(const needle__catalog *catalog)
{
    uint64_t passed = catalog->passed_ns;
    return passed != 0 && needle__monotonic_ns() - passed < (uint64_t)TRUSTED_MS * 1000000;
}

void needle__fence_flush(needle__catalog *catalog)
{
    needle__control control;
    if (catalog->unrecorded && needle__control_init(&control, NULL, RECORDING_MS, NULL) == NEEDLE_OK)
        (void)needle__fence_confirm_owner(catalog, &control, NULL);
}

typedef struct {
    needle__catalog *catalog;
    needle__transaction_fn body;
    void *context;
    needle__owner_marker recorded;
    bool committed;
} fenced_write;

/* The check shares the transaction, so a retry that reaches another server checks that one. */
static needle_status check_and_run(void *context, needle__db *db, needle_error *err)
{
    fenced_write *w = context;
    needle__catalog_position position;
    NEEDLE__TRY(needle__catalog_position_read(w->catalog, db, &w->recorded, &position, err));
    NEEDLE__TRY(check_owner(w->catalog, &w->recorded, &position, err));

    needle_status st = w->body(w->context, db, err);
    w->committed |= db->commit_begun;
    return st;
}

/* The commit has landed whatever happens here. This has its own deadline, as the caller's may be nearly over.
 */
static void record_commit(const fenced_write *w, const needle__control *callers)
{
    needle__control control;
    needle_error err;
    bool throttled = needle__bucket_limits_overwrites(w->catalog->store);
    needle_status st = needle__control_init(&control, NULL, RECORDING_MS, &err);
    if (st == NEEDLE_OK)
        st = record(w->catalog, w->recorded, throttled, &control, &err);
    if (st != NEEDLE_OK)
        needle__control_log(callers, NEEDLE_LOG_WARNING,
                            "the commit has landed, but the store has no record of it yet: %s", err.message);
}

needle_status needle__fence_write(needle__catalog *catalog, needle__transaction_fn body, void *context,
                                  const needle__control *control, needle_error *err)
{
    fenced_write w = {.catalog = catalog, .body = body, .context = context};
    NEEDLE__TRY(read_owned_marker(catalog, &w.recorded, control, err));
    NEEDLE__TRY(needle__transaction_run(catalog, NEEDLE__WRITING_UNFENCED, check_and_run, &w, control, err));
    if (w.committed)
        record_commit(&w, control);
    return NEEDLE_OK;
}

static needle_status refuse_part(void *context, const char *name, const needle__identity *identity,
                                 needle_error *err)
{
    (void)identity;
    if (!needle__store_listing_is_part_object(name))
        return NEEDLE_OK;
    return needle__fail(
        err, NEEDLE_EEXISTS,
        "%s holds %s, which gc in a new lake would delete as a stray part; choose another store",
        (const char *)context, name);
}

needle_status needle__fence_claim(const needle__catalog *catalog, needle__db *db, needle_error *err)
{
    needle__catalog_position position;
    needle__owner_marker found = {0};
    NEEDLE__TRY(needle__catalog_position_read(catalog, db, &found, &position, err));
    needle_status listed =
        needle__store_list(catalog->objects, catalog->store, refuse_part, catalog->store, NULL, err);
    needle_status st = NEEDLE_ECONFLICT;
    if (listed != NEEDLE_EEXISTS) /* a writer needs no right to list, and any other fault shows here too */
        st = needle__owner_marker_write(catalog->objects, catalog->store, &position.marker,
                                        NEEDLE__PUT_IF_ABSENT, NULL, err);
    if (st != NEEDLE_ECONFLICT)
        return st;
    needle_error unread;
    st = needle__owner_marker_read(catalog->objects, catalog->store, &found, NULL, &unread);
    if (st != NEEDLE_OK)
        return listed == NEEDLE_EEXISTS ? listed : needle__fail(err, st, "%s", unread.message);
    if (strcmp(found.lake, catalog->id) == 0) /* from an earlier attempt at this transaction */
        return NEEDLE_OK;
    return needle__fail(err, NEEDLE_EEXISTS,
                        "%s belongs to another lake; choose another store, or empty it if that lake is gone",
                        catalog->store);
}

needle_status needle__fence_run(needle__catalog *catalog, const needle__statement *statement, uint64_t *rows,
                                const needle__control *control, needle_error *err)
{
    needle__single_statement s = {statement, 0};
    needle_status st = needle__fence_write(catalog, needle__transaction_single_body, &s, control, err);
    if (rows)
        *rows = s.rows;
    return st;
}
