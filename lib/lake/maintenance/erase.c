/* The public calls that erase a key or a namespace. One commit masks the rows in parts that hold other rows
 * too, and drops the parts that hold nothing else. Compaction and garbage collection destroy the bytes
 * later. */
#include <inttypes.h>
#include <needle/upkeep.h>

#include "base/options.h"
#include "catalog/erasures.h"
#include "column/key.h"
#include "lake/maintenance/masking.h"
#include "lake/maintenance/table_set.h"
#include "lake/maintenance/upkeep.h"
#include "lake/read/access.h"
#include "lake/read/damage.h"
#include "lake/state/catch_up.h"

enum { MOST_ATTEMPTS = 1000 };

typedef struct {
    needle__arena arena;
    needle__access access;
    needle__buf lookup_key;
    needle__buf spelled; /* the namespace, as its logical tables are kept under it */
    bool one_key;        /* inside a namespace that has others */
    needle__pinned rows, letters;
    needle__masking masking;
    size_t unsearched;   /* parts that are too damaged for that */
    needle_error damage; /* of the first */
} eraser;

static needle_status parse_key(const needle__table_def *table, needle_text text, needle__buf *out,
                               needle_error *err)
{
    const needle__field *field = &table->schema.children[table->lookup_key];
    NEEDLE__TRY(needle__key_parse(&field, 1, text, out, err));
    return needle__buf_status(out, err);
}

static needle_status find_target(eraser *e, needle_lake *lake, const needle_erase_options *o,
                                 const needle__control *control, needle_error *err)
{
    needle__access_request request = {NULL, NEEDLE_ACTION_WRITE, o->table, o->namespace_id};
    NEEDLE__TRY(needle__access_resolve(lake, &request, &e->arena, &e->access, control, err));
    const needle__table_def *table = e->access.pinned.table;
    e->one_key = o->key.data && table->packing_key != table->lookup_key;
    if (o->key.data)
        NEEDLE__TRY(parse_key(table, o->key, &e->lookup_key, err));
    if (e->one_key && !o->namespace_id.data)
        return needle__fail(err, NEEDLE_EINVAL, "erasing a key of table \"%s\" needs its namespace too",
                            o->table);
    if (e->one_key)
        return NEEDLE_OK;

    if (!o->namespace_id.data)
        e->access.tenant = needle__buf_bytes(&e->lookup_key);
    if (o->key.data && needle__bytes_compare(e->access.tenant, needle__buf_bytes(&e->lookup_key)) != 0)
        return needle__fail(err, NEEDLE_EINVAL,
                            "in table \"%s\" a key is its own namespace, and these two differ", o->table);
    const needle__field *field = &table->schema.children[table->packing_key];
    NEEDLE__TRY(needle__key_format(&field, 1, e->access.tenant, &e->spelled, err));
    needle__buf_string(&e->spelled);
    return needle__buf_status(&e->spelled, err);
}

/* A part that cannot be read may only have been replaced and deleted since it was pinned. */
static needle_status pass_over(eraser *e, needle_lake *lake, const needle__part *part, needle_error *problem,
                               const needle__control *control, needle_error *err)
{
    bool live;
    NEEDLE__TRY(needle__damage_check_live(lake, part, &live, control, err));
    if (!live)
        return needle__fail(err, NEEDLE_ECONFLICT, "a part has been replaced meanwhile");
    needle__damage_advise(problem, part->name);
    if (e->unsearched++ == 0)
        e->damage = *problem;
    return NEEDLE_OK;
}

static needle_status hide_in(eraser *e, const needle__pinned *pinned, const needle__control *control,
                             needle_error *err)
{
    needle__bytes key = needle__buf_bytes(&e->lookup_key);
    for (size_t i = 0; i < pinned->part_count; i++) {
        needle_error problem;
        needle_status st = needle__masking_hide_rows(&e->masking, pinned, pinned->parts[i], e->access.tenant,
                                                     e->one_key ? &key : NULL, control, &problem);
        if (needle__damage_is_possible(st))
            NEEDLE__TRY(pass_over(e, pinned->lake, &pinned->parts[i]->info, &problem, control, err));
        else if (st != NEEDLE_OK)
            return needle__fail(err, st, "%s", problem.message);
    }
    return NEEDLE_OK;
}

/* The catalog keeps no key, so nothing could hide the rest later. An erasure that is incomplete gets no
 * receipt.
 */
static needle_status hide_only(eraser *e, needle_lake *lake, const needle__control *control,
                               needle_error *err)
{
    needle__commit commit = {.kind = "erase", .table_id = e->rows.table->id, .base_seq = e->rows.seq};
    uint64_t seq;
    if (e->masking.rows > 0)
        NEEDLE__TRY(needle__masking_commit(&e->masking, lake, commit, &seq, control, err));
    return needle__fail(err, e->damage.status,
                        "the erasure is incomplete: it hid %" PRIu64
                        " rows, but %zu of the parts could not be "
                        "searched: %s, and then erase again",
                        e->masking.rows, e->unsearched, e->damage.message);
}

/* The commit is exclusive: a part that arrived while it was planned could hold the key too. Each
 * attempt opens only what is new, so that it fits between the commits of a steady ingest. */
static needle_status attempt(eraser *e, needle_lake *lake, uint64_t *id, const needle__control *control,
                             needle_error *err)
{
    needle__part_filter filter = {.packing_keys = &e->access.tenant, .packing_key_count = 1};
    e->unsearched = 0;
    NEEDLE__TRY(needle__lake_pin(lake, NULL, e->access.pinned.table->id, &filter, &e->rows, control, err));
    NEEDLE__TRY(needle__table_set_pin_dead_letters(&e->rows, &filter, &e->letters, control, err));
    NEEDLE__TRY(hide_in(e, &e->rows, control, err));
    needle__erasure_note note = {e->rows.table->id,
                                 e->letters.table ? e->letters.table->id : 0,
                                 e->masking.rows,
                                 {(const char *)e->spelled.data, e->spelled.size},
                                 e->access.tenant};
    NEEDLE__TRY(hide_in(e, &e->letters, control, err));
    if (e->unsearched > 0)
        return hide_only(e, lake, control, err);
    needle__commit commit = {.kind = "erase",
                             .table_id = note.table_id,
                             .base_seq = e->rows.seq,
                             .exclusive = true,
                             .also = needle__erasure_record,
                             .context = &note};
    return needle__masking_commit(&e->masking, lake, commit, id, control, err);
}

needle_status needle_lake_erase(needle_lake *lake, const needle_erase_options *opts, char **report,
                                needle_error *err)
{
    needle_erase_options o;
    needle__control control;
    NEEDLE__TRY(needle__upkeep_begin(lake, report, err));
    NEEDLE__TRY(NEEDLE__OPTIONS(&o, opts, err));
    NEEDLE__TRY(needle__control_init(&control, o.hooks, 0, err));
    NEEDLE__TRY(needle__text_check(o.namespace_id, "the namespace", err));
    NEEDLE__TRY(needle__text_check(o.key, "the key", err));
    if (!o.namespace_id.data && !o.key.data)
        return needle__fail(err, NEEDLE_EINVAL, "an erasure needs a namespace, a key, or both");

    eraser e = {0};
    uint64_t id = 0;
    needle_status st = find_target(&e, lake, &o, &control, err);
    for (int tries = 0; (tries == 0 ? st == NEEDLE_OK : st == NEEDLE_ECONFLICT) && tries < MOST_ATTEMPTS;
         tries++) {
        needle__lake_invalidate(lake);
        st = attempt(&e, lake, &id, &control, err);
        needle__masking_restart(&e.masking);
        needle__pinned_release(&e.rows);
        needle__pinned_release(&e.letters);
    }
    if (st == NEEDLE_OK) /* which drops the rows from this process's caches */
        (void)needle__lake_catch_up(lake, false, &control, NULL);
    needle__masking_release(&e.masking);
    needle__pinned_release(&e.access.pinned);
    needle__buf_release(&e.lookup_key);
    needle__buf_release(&e.spelled);
    needle__arena_release(&e.arena);
    return st == NEEDLE_OK && report ? needle_lake_receipt(lake, id, report, err) : st;
}

needle_status needle_lake_erase_key(needle_lake *lake, const char *table, needle_text namespace_id,
                                    needle_text key, const needle_hooks *hooks, char **report,
                                    needle_error *err)
{
    needle_erase_options options = {sizeof options, table, namespace_id, key, hooks};
    NEEDLE__TRY(needle__upkeep_begin(lake, report, err));
    NEEDLE__REQUIRE(key.data, err);
    return needle_lake_erase(lake, &options, report, err);
}

needle_status needle_lake_erase_namespace(needle_lake *lake, const char *table, needle_text namespace_id,
                                          const needle_hooks *hooks, char **report, needle_error *err)
{
    needle_erase_options options = {sizeof options, table, namespace_id, .hooks = hooks};
    NEEDLE__TRY(needle__upkeep_begin(lake, report, err));
    NEEDLE__REQUIRE(namespace_id.data, err);
    return needle_lake_erase(lake, &options, report, err);
}
