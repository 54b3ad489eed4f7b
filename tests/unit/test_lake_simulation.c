/* A seeded simulation of a lake under faults.
 *
 * Each step runs one job: ingest, compaction, a pass over views, erasure, retention, collection or a read.
 * The linker routes every call to the catalog and the store through a fault point. There the call may fail,
 * the job may "crash" (this call and all its later ones fail, so it cleans nothing up), a COMMIT's reply may
 * be lost, or another job may run in between, on a handle of its own. The model changes at the moment that a
 * COMMIT takes effect, and after each step the lake must agree with it, in the table and in two views that
 * have a row for each of its rows.
 *
 * The library's clock and randomness come from the seed too. NEEDLE_TEST_SEED=N replays one seed;
 * NEEDLE_TEST_SEEDS=N runs that many from there. */
#include "managed.h"

#include <inttypes.h>
#include <needle/commit.h>
#include <needle/parquet.h>
#include <needle/upkeep.h>
#include <unistd.h>

#include "base/system.h"
#include "catalog/fence.h"
#include "catalog/transaction.h"
#include "column/arrow.h"
#include "lake/state/sidecar.h"
#include "query/query.h"
#include "query/stages.h"

enum {
    TENANTS = 3,
    USERS = 3,
    STEPS = 60,
    MOST_ROWS = 4096,
    DEEPEST = 3,
    SHORT_LIVED = 2,
    DAY_MS = 86400000
};

/* An overdue row may go at any retention commit, and must be gone after a whole pass. */
typedef enum { ABSENT, PRESENT, OVERDUE } presence;

typedef struct {
    int tenant, user, age_days;
    presence presence;
    bool stored; /* its ingest has committed */
    bool erased;
} row;

typedef enum { SOUND, FAIL_ONE, CRASH, LOSE_REPLY, INTERLEAVE, FAULT_KINDS } fault_kind;

typedef enum { INGESTS, ERASES, SWEEPS } rival;

typedef struct {
    fault_kind fault;
    uint64_t countdown; /* calls until the fault */
    bool crashed;
    bool in_transaction;
    bool committing;   /* inside its own ingest's or erasure's commit */
    size_t first, end; /* the rows that it ingests */
    int tenant, user;  /* that it erases; a user of -1 is all */
    bool erasing;
} job;

static struct {
    char folder[64];
    uint64_t seed, random;
    uint64_t chance; /* what the library draws */
    int64_t now_ms;
    row rows[MOST_ROWS];
    size_t row_count;
    job jobs[DEEPEST];
    int depth; /* jobs running */
    uint64_t faults[FAULT_KINDS];
    bool unproven; /* an erasure has committed since the store was last searched */
    int rivals;    /* ingests that commit just before an erasure would */
    size_t parts_searched;
    needle__db real; /* the functions of a true connection */
} sim;

#define check(holds, ...)                                                        \
    do {                                                                         \
        if (!(holds)) {                                                          \
            print_error("replay with NEEDLE_TEST_SEED=%" PRIu64 "\n", sim.seed); \
            fail_msg(__VA_ARGS__);                                               \
        }                                                                        \
    } while (0)

static const char *const tables[] = {"events", "copies", "groups"};

static int draw(int below)
{
    return (int)(unit_random(&sim.random) % (uint64_t)below);
}

static void run_job(needle_lake *lake);
static void run_rival(rival kind);

static job *current(void)
{
    return sim.depth > 0 ? &sim.jobs[sim.depth - 1] : NULL;
}

static needle_status fault_point(needle_error *err)
{
    job *j = current();
    if (!j || j->fault == SOUND || j->fault == LOSE_REPLY)
        return NEEDLE_OK;
    if (!j->crashed && (j->fault != INTERLEAVE || !j->in_transaction) && j->countdown-- == 0) {
        sim.faults[j->fault]++;
        j->crashed = j->fault == CRASH;
        if (j->fault != INTERLEAVE)
            return needle__fail(err, NEEDLE_EIO, "injected");
        for (int others = 1 + draw(3); others > 0 && sim.depth < DEEPEST; others--)
            run_job(NULL);
    }
    return j->crashed ? needle__fail(err, NEEDLE_EIO, "injected") : NEEDLE_OK;
}

static void apply_to_model(job *j)
{
    for (size_t i = 0; i < sim.row_count; i++) {
        row *r = &sim.rows[i];
        if (i >= j->first && i < j->end) {
            int kept_days = r->tenant == SHORT_LIVED ? 10 : 30;
            r->presence = r->age_days > kept_days ? OVERDUE : PRESENT;
            r->stored = true;
        }
        if (j->erasing && r->tenant == j->tenant && (j->user < 0 || r->user == j->user)) {
            r->presence = ABSENT;
            r->erased = r->stored;
        }
    }
    sim.unproven |= j->erasing;
}

static needle_status faulty_run(needle__db *db, const needle__statement *statement, needle_error *err)
{
    NEEDLE__TRY(fault_point(err));
    return sim.real.execute(db, statement, err);
}

static needle_status faulty_script(needle__db *db, const char *sql, needle_error *err)
{
    job *j = current();
    needle_status st = fault_point(err);
    if (st == NEEDLE_OK)
        st = sim.real.script(db, sql, err);
    if (!j || st != NEEDLE_OK)
        return st;
    j->in_transaction = strncmp(sql, "BEGIN", 5) == 0;
    if (strcmp(sql, "COMMIT") != 0)
        return NEEDLE_OK;
    if (j->committing)
        apply_to_model(j);
    if (j->fault != LOSE_REPLY || j->countdown-- > 0)
        return NEEDLE_OK;
    sim.faults[LOSE_REPLY]++;
    j->fault = draw(2) ? SOUND : CRASH; /* it finds out what became of the commit, or never does */
    j->crashed = j->fault == CRASH;
    db->broken = db->transient = true;
    return needle__fail(err, NEEDLE_EUNAVAILABLE, "injected");
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are lists */
#define WRAP(name, parameters)              \
    needle_status __real_##name parameters; \
    needle_status __wrap_##name parameters; \
    needle_status __wrap_##name parameters

/* The fault comes before the call, or after it has taken effect. */
#define FAULTY(name, parameters, arguments)   \
    WRAP(name, parameters)                    \
    {                                         \
        NEEDLE__TRY(fault_point(err));        \
        NEEDLE__TRY(__real_##name arguments); \
        return fault_point(err);              \
    }

FAULTY(needle__upload_write, (needle__upload * u, const void *data, size_t size, needle_error *err),
       (u, data, size, err))
FAULTY(needle__upload_commit, (needle__upload * u, needle__identity *identity, needle_error *err),
       (u, identity, err))
FAULTY(needle__store_remove, (needle_store * s, const char *uri, const needle__control *c, needle_error *err),
       (s, uri, c, err))
FAULTY(needle__store_list,
       (needle_store * s, const char *uri, needle__list_fn visit, void *context, const needle__control *c,
        needle_error *err),
       (s, uri, visit, context, c, err))
FAULTY(needle__reader_read,
       (needle__reader * r, const needle__reader_request *request, needle__column *batch, needle_error *err),
       (r, request, batch, err))
/* NOLINTEND(bugprone-macro-parentheses) */

WRAP(needle__sidecar_load,
     (void *side, const needle__part *part, const needle__control *c, needle_error *err))
{
    sim.parts_searched++;
    NEEDLE__TRY(fault_point(err));
    NEEDLE__TRY(__real_needle__sidecar_load(side, part, c, err));
    return fault_point(err);
}

WRAP(needle__random, (void *out, size_t size, needle_error *err))
{
    (void)err;
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)out)[i] = (uint8_t)unit_random(&sim.chance);
    return NEEDLE_OK;
}

__typeof__(needle__wall_ms) __wrap_needle__wall_ms;

/* For some seeds it often stands still, as on a quick machine, and for others it leaps. */
int64_t __wrap_needle__wall_ms(void)
{
    uint64_t chance = unit_random(&sim.chance);
    return sim.now_ms += sim.seed % 2 ? chance % 4 == 0 : (int64_t)(chance % 200);
}

WRAP(needle__sqlite_connect, (const char *path, bool create, needle__db **out, needle_error *err))
{
    NEEDLE__TRY(__real_needle__sqlite_connect(path, create, out, err));
    sim.real = **out;
    (*out)->execute = faulty_run;
    (*out)->script = faulty_script;
    if (current())
        current()->in_transaction = false;
    return NEEDLE_OK;
}

WRAP(needle__catalog_commit, (needle__catalog * catalog, const needle__commit *commit,
                              needle__commit_result *out, const needle__control *control, needle_error *err))
{
    /* The moment between a plan and its commit is short, so chance alone would seldom fall in it. */
    if (strcmp(commit->kind, "erase") == 0 && sim.rivals > 0 && sim.depth < DEEPEST) {
        sim.rivals--;
        run_rival(INGESTS);
    }
    if (commit->added_count > 0 && current()->fault == INTERLEAVE && sim.depth < DEEPEST && draw(2))
        run_rival(commit->removed_count > 0 && draw(4) ? ERASES : SWEEPS);
    current()->committing = strcmp(commit->kind, "user") == 0 || strcmp(commit->kind, "erase") == 0;
    needle_status st = __real_needle__catalog_commit(catalog, commit, out, control, err);
    current()->committing = false;
    return st;
}

static void append_int(needle__column *column, int64_t value)
{
    needle_error err;
    assert_ok(
        needle__column_append_value(column, (needle__bytes){(const uint8_t *)&value, sizeof value}, 1, &err));
}

static void make_rows(job *j, needle__column *batch)
{
    static const int ages[] = {0, 0, 0, 1, 20, 40};
    needle_error err;
    j->first = sim.row_count;
    for (int left = 1 + draw(8); left > 0; left--) {
        row *r = &sim.rows[sim.row_count];
        *r = (row){.tenant = draw(TENANTS)};
        r->user = draw(USERS);
        r->age_days = ages[draw(NEEDLE__COUNT(ages))];
        int64_t values[] = {r->tenant, r->user, (needle__wall_ms() / DAY_MS - r->age_days) * DAY_MS,
                            (int64_t)sim.row_count++};
        for (size_t i = 0; i < NEEDLE__COUNT(values); i++)
            append_int(&batch->children[i], values[i]);
        assert_ok(needle__column_commit(batch, NULL, 1, &err));
    }
    j->end = sim.row_count;
}

static needle_status give_batch(void *self, needle__column **batch, needle_error *err)
{
    (void)err;
    *batch = *(needle__column **)self;
    *(needle__column **)self = NULL;
    return NEEDLE_OK;
}

static void keep_batch(void *self)
{
    (void)self;
}

static needle_status ingest(needle_lake *lake, job *j, needle_error *err)
{
    needle__field fields[] = {named("org", SIZED(INT, 8)), named("user", SIZED(INT, 8)),
                              named("timestamp", TIMESTAMP(3, true)), named("n", SIZED(INT, 8))};
    needle__field schema = {
        .name = "", .type = NEEDLE__STRUCT, .child_count = NEEDLE__COUNT(fields), .children = fields};
    needle__column batch = new_column(&schema), *unread = &batch;
    needle_commit *commit;
    struct ArrowArrayStream stream;
    make_rows(j, &batch);
    needle_status st = needle_commit_open(
        lake, "events", &(needle_commit_options){.struct_size = sizeof(needle_commit_options), .threads = 1},
        &commit, err);
    if (st == NEEDLE_OK)
        st = needle__arrow_export_stream((needle__batches){&schema, (void *)&unread, give_batch, keep_batch},
                                         &stream, err);
    if (st == NEEDLE_OK)
        st = needle_commit_add(commit, &stream, err);
    if (st == NEEDLE_OK)
        st = needle_commit_publish(commit, NULL, err);
    needle_commit_close(commit);
    needle__column_release(&batch);
    return st;
}

static needle_status erase(needle_lake *lake, job *j, needle_error *err)
{
    j->erasing = true;
    j->tenant = draw(TENANTS);
    j->user = draw(USERS + 1) - 1;
    j->user =
        j->tenant == SHORT_LIVED ? NEEDLE__MAX(j->user, 0) : j->user; /* a whole namespace loses its period */
    char tenant = (char)('0' + j->tenant), user = (char)('0' + j->user);
    needle_erase_options options = {sizeof options,
                                    "events",
                                    {&tenant, 1},
                                    j->user < 0 ? (needle_text){0} : (needle_text){&user, 1},
                                    NULL};
    return needle_lake_erase(lake, &options, NULL, err);
}

/* Counts how often each row is found, in the whole table or by looking one key up. */
static needle_status count_rows(needle_lake *lake, const char *table, int tenant, int user, uint8_t *found,
                                needle_error *err)
{
    char texts[] = {(char)('0' + tenant), (char)('0' + user)};
    needle_query_options options = {.struct_size = sizeof options,
                                    .table = table,
                                    .namespace_id = {tenant < 0 ? NULL : texts, tenant >= 0}};
    needle_query *query;
    NEEDLE__TRY(tenant < 0
                    ? needle_lake_scan(lake, &options, &query, err)
                    : needle_lake_lookup(lake, &(needle_text){texts + 1, 1}, 1, &options, &query, err));
    needle__batches batches = needle__query_batches(query);
    needle_status st;
    for (needle__column *batch; (st = batches.next(batches.self, &batch, err)) == NEEDLE_OK && batch;) {
        for (size_t i = 0; i < batch->length; i++) {
            uint64_t n = (uint64_t)needle__column_int(&batch->children[3], i);
            check(n < sim.row_count && needle__column_int(&batch->children[0], i) == sim.rows[n].tenant &&
                      needle__column_int(&batch->children[1], i) == sim.rows[n].user,
                  "a row was made up");
            found[n] +=
                batch->field->child_count > 4 ? (uint8_t)needle__column_int(&batch->children[4], i) : 1;
        }
    }
    batches.close(batches.self);
    return st;
}

/* A reader sees one state: whatever commits while it reads, each row that it finds was there before or after.
 */
static needle_status read_key(needle_lake *lake, needle_error *err)
{
    uint8_t found[MOST_ROWS] = {0}, before[MOST_ROWS];
    int tenant = draw(TENANTS), user = draw(USERS);
    size_t known = sim.row_count;
    for (size_t i = 0; i < known; i++)
        before[i] = (uint8_t)sim.rows[i].presence;
    NEEDLE__TRY(count_rows(lake, tables[draw(NEEDLE__COUNT(tables))], tenant, user, found, err));
    for (size_t i = 0; i < known; i++) {
        bool its = sim.rows[i].tenant == tenant && sim.rows[i].user == user;
        check(found[i] <= (its && before[i] != ABSENT), "a reader found row %zu, doubled or gone", i);
        check(found[i] >= (its && before[i] == PRESENT && sim.rows[i].presence == PRESENT),
              "a reader missed row %zu", i);
    }
    return NEEDLE_OK;
}

static needle_status do_something(needle_lake *lake, job *j, needle_error *err)
{
    needle_compact_options compact = {
        .struct_size = sizeof compact, .threads = 1, .flags = draw(3) ? 0 : NEEDLE_COMPACT_FINAL};
    needle_gc_options gc = {.struct_size = sizeof gc, .flags = draw(4) ? NEEDLE_GC_NO_GRACE : 0};
    gc.flags |= draw(2) ? NEEDLE_GC_RECONCILE : 0;
    int choice = draw(15);
    if (choice >= 12)
        return needle_lake_materialize(
            lake,
            &(needle_materialize_options){.struct_size = sizeof(needle_materialize_options), .threads = 1},
            NULL, err);
    if (choice < 4)
        return ingest(lake, j, err);
    if (choice < 7)
        return needle_lake_compact(lake, &compact, NULL, err);
    if (choice < 9)
        return needle_lake_gc(lake, &gc, NULL, err);
    if (choice == 9) {
        sim.rivals = draw(3);
        return erase(lake, j, err);
    }
    return choice == 10 ? needle_lake_expire(lake, NULL, NULL, NULL, err) : read_key(lake, err);
}

/* Makes every upload look abandoned, also those of jobs that are only interrupted. */
static void age_uploads(needle_lake *lake)
{
    needle_error err;
    needle__statement statement = {.sql = "UPDATE needle_intents SET at_ms = at_ms - 100000000"};
    assert_ok(needle__fence_run(lake->catalog, &statement, NULL, NULL, &err));
}

/* A sweep takes the waiting job's uploads for abandoned, and may crash halfway. */
static void run_rival(rival kind)
{
    needle_error err;
    needle_lake *lake;
    needle_gc_options gc = {.struct_size = sizeof gc, .flags = NEEDLE_GC_NO_GRACE};
    job *j = &sim.jobs[sim.depth++];
    *j = (job){0};
    assert_ok(needle_lake_open(sim.folder, NULL, &lake, &err));
    if (kind == SWEEPS) {
        age_uploads(lake);
        *j = (job){.fault = CRASH, .countdown = (uint64_t)draw(60)};
        check(needle_lake_gc(lake, &gc, NULL, &err) == NEEDLE_OK || j->crashed, "%s", err.message);
    } else {
        check((kind == ERASES ? erase : ingest)(lake, j, &err) == NEEDLE_OK, "%s", err.message);
    }
    needle_lake_close(lake);
    sim.depth--;
}

/* With no `lake`, on a handle of its own, as another process would. */
static void run_job(needle_lake *lake)
{
    needle_error err;
    needle_lake *own = NULL;
    job *j = &sim.jobs[sim.depth++];
    *j = (job){0};
    if (!lake)
        assert_ok(needle_lake_open(sim.folder, NULL, &own, &err));
    if (draw(4) == 0)
        age_uploads(lake ? lake : own);
    j->fault = (fault_kind)NEEDLE__MIN(sim.random % 7, INTERLEAVE);
    if (j->fault == LOSE_REPLY)
        j->countdown = (uint64_t)draw(4);
    else
        j->countdown = (uint64_t)draw(draw(2) ? 25 : 120);
    bool sound = j->fault == SOUND;
    needle_status st = do_something(lake ? lake : own, j, &err);
    check(st == NEEDLE_OK || !sound, "a job failed with no fault: %s", err.message);
    check(st == NEEDLE_OK || st == NEEDLE_EIO || st == NEEDLE_EUNAVAILABLE || st == NEEDLE_ECONFLICT ||
              st == NEEDLE_ESTALE || st == NEEDLE_ENOTFOUND,
          "%s", err.message);
    needle_lake_close(own);
    sim.depth--;
}

/* Reading every row with no cache also shows that no live object has been deleted. */
static void compare_with_model(needle_lake *lake, bool expired)
{
    needle_error err;
    uint8_t found[MOST_ROWS] = {0};
    check(count_rows(lake, "events", -1, 0, found, &err) == NEEDLE_OK, "%s", err.message);
    for (size_t i = 0; i < sim.row_count; i++) {
        row *r = &sim.rows[i];
        if (r->presence == OVERDUE && (expired || found[i] == 0))
            r->presence = ABSENT;
        check(found[i] == (r->presence != ABSENT), "row %zu was found %d times", i, found[i]);
    }
    for (size_t k = 1; k < NEEDLE__COUNT(tables); k++) {
        uint8_t in_view[MOST_ROWS] = {0};
        check(count_rows(lake, tables[k], -1, 0, in_view, &err) == NEEDLE_OK, "%s", err.message);
        check(memcmp(found, in_view, sizeof found) == 0, "the view %s has other rows than its source",
              tables[k]);
    }
}

static needle_status search_object(void *store, const char *name, const needle__identity *identity,
                                   needle_error *err)
{
    char path[256];
    struct ArrowArrayStream stream;
    struct ArrowArray batch;
    (void)identity;
    if (!strstr(name, ".parquet"))
        return NEEDLE_OK;
    (void)snprintf(path, sizeof path, "%s/%s", (const char *)store, name);
    NEEDLE__TRY(needle_parquet_read(path, NULL, &stream, err));
    while (stream.get_next(&stream, &batch) == 0 && batch.release) {
        const int64_t *numbers = batch.children[3]->buffers[1];
        for (int64_t i = 0; i < batch.length; i++)
            check(!sim.rows[numbers[batch.children[3]->offset + i]].erased, "%s holds a destroyed row", name);
        batch.release(&batch);
    }
    stream.release(&stream);
    return NEEDLE_OK;
}

/* Once every receipt says destroyed, no file holds an erased row, whether or not the catalog knows of it. */
static void prove_erasures(needle_lake *lake)
{
    needle_error err;
    char *pending, store[128];
    if (!sim.unproven)
        return;
    assert_ok(needle_lake_receipt(lake, 0, &pending, &err));
    sim.unproven = strcmp(pending, "{\"erasures\":[]}") != 0;
    needle_free(pending);
    (void)snprintf(store, sizeof store, "%s", needle__catalog_store(lake->catalog));
    if (!sim.unproven)
        assert_ok(needle__store_list(lake->store, store, search_object, store, NULL, &err));
}

static needle_status count_object(void *context, const char *name, const needle__identity *identity,
                                  needle_error *err)
{
    (void)name, (void)identity, (void)err;
    ++*(size_t *)context;
    return NEEDLE_OK;
}

/* With the faults over, one pass of each job leaves only live parts, and every erasure destroyed. */
static void settle(needle_lake *lake)
{
    needle_error err;
    needle__pinned pinned;
    char *pending;
    size_t objects = 0, parts = 0;
    sim.jobs[sim.depth++] = (job){0};
    age_uploads(lake);
    assert_ok(needle_lake_compact(
        lake, &(needle_compact_options){.struct_size = sizeof(needle_compact_options), .threads = 1}, NULL,
        &err));
    assert_ok(needle_lake_gc(lake,
                             &(needle_gc_options){.struct_size = sizeof(needle_gc_options),
                                                  .flags = NEEDLE_GC_NO_GRACE | NEEDLE_GC_RECONCILE},
                             NULL, &err));
    sim.depth--;
    compare_with_model(lake, true);
    assert_ok(needle_lake_receipt(lake, 0, &pending, &err));
    check(strcmp(pending, "{\"erasures\":[]}") == 0, "%s", pending);
    needle_free(pending);
    for (size_t k = 0; k < NEEDLE__COUNT(tables); k++) {
        assert_ok(needle__lake_pin(lake, tables[k], 0, NULL, &pinned, NULL, &err));
        parts += pinned.part_count;
        needle__pinned_release(&pinned);
    }
    assert_ok(needle__store_list(lake->store, needle__catalog_store(lake->catalog), count_object, &objects,
                                 NULL, &err));
    check(objects == parts * 2 + 1, "%zu objects are left for %zu parts", objects, parts);
}

static void create_views(needle_lake *lake)
{
#define VIEW(name, list)                                                                                 \
    "{\"name\":\"" name "\",\"source\":\"events\",\"l0_fanout\":2,\"" list "\":[\"user\",\"timestamp\"," \
    "\"n\"]"
    needle_error err;
    assert_ok(needle_table_create(lake, VIEW("copies", "columns") "}", 0, NULL, &err));
    assert_ok(needle_table_create(
        lake, VIEW("groups", "group_by") ",\"aggregates\":[{\"name\":\"c\",\"function\":\"count\"}]}", 0,
        NULL, &err));
}

static void start_from(uint64_t seed)
{
    enum { DAYS_TO_2024 = 19723 };
    sim.seed = sim.random = seed;
    sim.chance = ~seed;
    sim.now_ms = (DAYS_TO_2024 + (int64_t)draw(366)) * DAY_MS - draw(1000); /* midnight may pass */
    sim.row_count = 0;
    sim.rivals = 0;
}

static void simulate(uint64_t seed)
{
    static const char *const placements[] = {"by_size", "packed", "separated"};
    needle_error err;
    needle_lake *lake, *checker;
    char spec[256];
    start_from(seed);
    (void)snprintf(sim.folder, sizeof sim.folder, "%s/needle-simulation-XXXXXX",
                   access("/dev/shm", W_OK) == 0 ? "/dev/shm" : "/tmp");
    (void)snprintf(
        spec, sizeof spec,
        "{\"name\":\"events\",\"columns\":\"org:int64,user:int64,timestamp:timestamp_ms,n:int64\",\"packing_"
        "key\":\"org\","
        "\"lookup_key\":\"user\",\"retention\":\"30d\",\"l0_fanout\":2,\"fanout\":2,\"placement\":\"%s\"}",
        placements[seed % 3]);
    assert_non_null(mkdtemp(sim.folder));
    assert_ok(needle_lake_init(sim.folder, NULL, NULL, NULL, &err));
    assert_ok(needle_lake_open(sim.folder, NULL, &lake, &err));
    assert_ok(needle_lake_open(
        sim.folder,
        &(needle_lake_options){.struct_size = sizeof(needle_lake_options), .flags = NEEDLE_LAKE_NO_CACHE},
        &checker, &err));
    assert_ok(needle_table_create(lake, spec, 0, NULL, &err));
    create_views(lake);
    assert_ok(needle_namespace_set_retention(lake, "events", text_of("2"), "10d", &err));
    for (int step = 0; step < STEPS && sim.row_count < MOST_ROWS / 2; step++) {
        run_job(draw(2) ? lake : NULL);
        compare_with_model(checker, false);
        prove_erasures(checker);
    }
    settle(lake);
    prove_erasures(checker);
    needle_lake_close(lake);
    needle_lake_close(checker);
    assert_int_equal(nftw(sim.folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}

static void no_row_is_lost_doubled_or_resurrected(void **state)
{
    const char *one = getenv("NEEDLE_TEST_SEED"), *many = getenv("NEEDLE_TEST_SEEDS");
    uint64_t first = one ? strtoull(one, NULL, 10) : 1, count = one ? 1 : 12;
    count = many ? strtoull(many, NULL, 10) : count;
    (void)state;
    for (uint64_t seed = first; seed < first + count; seed++)
        simulate(seed);
    print_message("%" PRIu64 " failed calls, %" PRIu64 " crashes, %" PRIu64 " lost replies, %" PRIu64
                  " interleavings\n",
                  sim.faults[FAIL_ONE], sim.faults[CRASH], sim.faults[LOSE_REPLY], sim.faults[INTERLEAVE]);
    for (int kind = FAIL_ONE; !one && kind < FAULT_KINDS; kind++)
        assert_true(sim.faults[kind] > 0);
}

/* Otherwise a steady ingest could keep an erasure in a large table from ever committing. */
static void an_erasure_that_loses_searches_only_the_new_parts(void **state)
{
    needle_error err;
    needle_lake *lake;
    needle__pinned pinned;
    (void)state;
    start_from(1);
    (void)snprintf(sim.folder, sizeof sim.folder, "/tmp/needle-simulation-XXXXXX");
    assert_non_null(mkdtemp(sim.folder));
    assert_ok(needle_lake_init(sim.folder, NULL, NULL, NULL, &err));
    assert_ok(needle_lake_open(sim.folder, NULL, &lake, &err));
    assert_ok(
        needle_table_create(lake,
                            "{\"name\":\"events\",\"partition\":\"none\",\"packing_key\":\"org\",\"columns\":"
                            "\"org:int64,user:int64,timestamp:timestamp_ms,n:int64\"}",
                            0, NULL, &err));
    for (int i = 0; i < 8; i++)
        run_rival(INGESTS);
    sim.rivals = 8;
    sim.parts_searched = 0;
    sim.jobs[sim.depth++] = (job){0};
    needle_erase_options options = {sizeof options, "events", {"1", 1}, {0}, NULL};
    assert_ok(needle_lake_erase(lake, &options, NULL, &err));
    sim.depth--;
    assert_ok(needle__lake_pin(lake, "events", 0, NULL, &pinned, NULL, &err));
    assert_int_equal(sim.rivals, 0);
    assert_in_range(sim.parts_searched, 1, pinned.part_count);
    needle__pinned_release(&pinned);
    needle_lake_close(lake);
    assert_int_equal(nftw(sim.folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(no_row_is_lost_doubled_or_resurrected),
                                       cmocka_unit_test(an_erasure_that_loses_searches_only_the_new_parts)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
