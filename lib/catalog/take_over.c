/* A takeover is a commit. No other copy of the catalog has that commit, so once the owner marker names it,
 * every other copy is fenced, even a copy that nothing else tells apart from this catalog. */
#include "catalog/take_over.h"

#include <inttypes.h>

#include "base/memory.h"
#include "catalog/catalog.h"
#include "catalog/fence.h"
#include "catalog/handle.h"
#include "catalog/position.h"
#include "catalog/store_listing.h"

enum { MOST_TRIES = 5 };

typedef struct {
    needle__catalog *catalog;
    const char *root;
    char id[NEEDLE__COMMIT_ID_SIZE];
    needle__owner_marker found;
    needle__store_listing contents;
    needle__commit_head head;
} taker;

static needle_status commit(void *context, needle__db *db, needle_error *err)
{
    taker *t = context;
    bool repeated;
    NEEDLE__TRY(
        needle__db_exec(db, err, "SELECT 1 FROM needle_commits WHERE id = $1", needle__db_text(t->id)));
    if (db->rows > 0) /* its reply was lost */
        return NEEDLE__ROLL_BACK;
    NEEDLE__TRY(needle__commit_begin(t->catalog, db, t->id, "take_over", 0, 0, &t->head, &repeated, err));
    if (t->head.seq != t->contents.seq + 1)
        return needle__fail(err, NEEDLE_ECONFLICT,
                            "the lake keeps changing; stop its writers, and try again");
    for (size_t i = 0; i < t->contents.changed_count; i++) {
        const needle__store_listing_identity *found = &t->contents.changed[i];
        NEEDLE__TRY(needle__db_exec(
            db, err, "UPDATE needle_parts SET mtime_ns = $1, tag = $2, changed_seq = $3 WHERE id = $4",
            needle__db_int(found->mtime_ns), needle__db_text(found->tag),
            needle__db_int((int64_t)t->head.seq), needle__db_int(found->part)));
    }
    return needle__db_exec(db, err, "UPDATE needle_lake SET store = $1",
                           needle__db_text(needle__catalog_handle_spell_store(t->catalog, t->root)));
}

/* A marker that is absent or damaged is replaced like any other. */
static needle_status read_marker(taker *t, needle_error *err)
{
    needle_status st = needle__owner_marker_read(t->catalog->objects, t->root, &t->found, NULL, err);
    if (t->found.readable && strcmp(t->found.lake, t->catalog->id) != 0)
        return needle__fail(err, NEEDLE_EEXISTS, "%s belongs to another lake", t->root);
    return st == NEEDLE_ENOTFOUND ? NEEDLE_OK : st;
}

/* This precedes the commit: it stops the former owner, and shows that the store can be written. */
static needle_status seize(taker *t, needle__takeover *out, needle_error *err)
{
    needle__catalog *catalog = t->catalog;
    needle__catalog_position position;
    NEEDLE__TRY(needle__catalog_position_fetch(catalog, &t->found, &position, NULL, err));
    if (t->found.readable && !position.has_recorded)
        out->commits_lost = (uint64_t)NEEDLE__MAX(t->found.seq - position.marker.seq, 1);
    return needle__owner_marker_write(catalog->objects, t->root, &position.marker, NEEDLE__PUT_ALWAYS, NULL,
                                      err);
}

static needle_status check_complete(const taker *t, bool allow_missing, needle_error *err)
{
    const needle__store_listing *contents = &t->contents;
    if (contents->missing == 0 || allow_missing)
        return NEEDLE_OK;
    return needle__fail(err, NEEDLE_ENOTFOUND,
                        "%s lacks %" PRIu64 " of the catalog's %" PRIu64
                        " parts, such as %s; copy them there, "
                        "use a newer catalog, or give their rows up with --allow-missing",
                        t->root, contents->missing, contents->live, contents->first_missing);
}

static needle_status try_once(taker *t, bool allow_missing, needle__takeover *out, needle_error *err)
{
    needle_status st = needle__store_listing_take(t->catalog, t->root, &t->contents, NULL, err);
    if (st == NEEDLE_OK)
        st = check_complete(t, allow_missing, err);
    if (st == NEEDLE_OK)
        st = seize(t, out, err);
    if (st == NEEDLE_OK)
        st = needle__transaction_run(t->catalog, NEEDLE__WRITING_UNFENCED, commit, t, NULL, err);
    out->seq = t->head.seq;
    out->parts = t->contents.live;
    out->parts_missing = t->contents.missing;
    out->parts_unknown = t->contents.unknown;
    needle__store_listing_release(&t->contents);
    return st;
}

needle_status needle__catalog_take_over(needle__catalog *catalog, const char *root, bool allow_missing,
                                        needle__takeover *out, needle_error *err)
{
    taker t = {.catalog = catalog, .root = root ? root : catalog->store};
    *out = (needle__takeover){0};
    NEEDLE__TRY(needle__commit_id_make(t.id, err));
    NEEDLE__TRY(read_marker(&t, err));
    needle_status st = NEEDLE_ECONFLICT;
    for (int tries = 0; st == NEEDLE_ECONFLICT && tries < MOST_TRIES; tries++)
        st = try_once(&t, allow_missing, out, err);
    NEEDLE__TRY(st);
    NEEDLE__TRY(needle__catalog_identify(catalog, err));
    return needle__fence_confirm_owner(catalog, NULL, err);
}
