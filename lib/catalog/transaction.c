#include "catalog/transaction.h"

#include <time.h>

#include "base/memory.h"
#include "base/system.h"
#include "catalog/change_feed.h"
#include "catalog/fence.h"
#include "catalog/forks.h"

enum { MOST_CONNECTIONS = 16, PATIENCE_MS = 30000, LONGEST_PAUSE_MS = 500, POLL_MS = 100 };

needle_status needle__db_read_int(void *context, const needle__db_value *row, needle_error *err)
{
    (void)err;
    *(int64_t *)context = row->number;
    return NEEDLE_OK;
}

static void give_back(needle__catalog *catalog, needle__db *db)
{
    bool keep = db && !db->broken;
    if (db && !keep)
        db->close(db);
    pthread_mutex_lock(&catalog->lock);
    if (keep) {
        db->next_idle = catalog->idle;
        catalog->idle = db;
    }
    catalog->connections -= !keep;
    catalog->busy--;
    pthread_cond_signal(&catalog->freed);
    pthread_mutex_unlock(&catalog->lock);
}

/* The caller holds the pool's lock. */
static void await_free(needle__catalog *catalog)
{
    uint64_t until = needle__monotonic_ns() + (uint64_t)POLL_MS * 1000000;
    struct timespec when = {(time_t)(until / 1000000000), (long)(until % 1000000000)};
    pthread_cond_clockwait(&catalog->freed, &catalog->lock, CLOCK_MONOTONIC, &when);
}

static needle_status take(needle__catalog *catalog, needle__db **out, const needle__control *control,
                          needle_error *err)
{
    pthread_mutex_lock(&catalog->lock);
    while (catalog->busy == MOST_CONNECTIONS) {
        await_free(catalog);
        pthread_mutex_unlock(&catalog->lock);
        NEEDLE__TRY(needle__control_check(control, err));
        pthread_mutex_lock(&catalog->lock);
    }
    catalog->busy++;
    *out = catalog->idle;
    if (*out)
        catalog->idle = (*out)->next_idle;
    else
        catalog->connections++;
    pthread_mutex_unlock(&catalog->lock);
    if (*out && ((*out)->expires_ns == 0 || needle__monotonic_ns() < (*out)->expires_ns))
        return NEEDLE_OK;
    if (*out)
        (*out)->close(*out);

    needle_status st = catalog->folder ? needle__sqlite_connect(catalog->address, catalog->creating, out, err)
                                       : needle__postgres_connect(catalog->address, out, control, err);
    if (st != NEEDLE_OK)
        give_back(catalog, NULL);
    return st;
}

void needle__catalog_disconnect(needle__catalog *catalog)
{
    pthread_mutex_lock(&catalog->lock);
    needle__db *db = catalog->idle;
    catalog->idle = NULL;
    catalog->connections = catalog->busy;
    pthread_mutex_unlock(&catalog->lock);
    for (needle__db *next; db; db = next) {
        next = db->next_idle;
        db->close(db);
    }
}

needle__catalog_load needle__catalog_measure(needle__catalog *catalog)
{
    pthread_mutex_lock(&catalog->lock);
    needle__catalog_load load = {catalog->commits, catalog->conflicts, catalog->connections, catalog->busy,
                                 MOST_CONNECTIONS};
    pthread_mutex_unlock(&catalog->lock);
    return load;
}

static const char *begin_sql(const needle__db *db, needle__transaction_kind kind)
{
    /* SQLite fails at once if a reader turns writer, and Postgres may be set to acknowledge commits early.
     * A writer that freezes there must not keep the lake's lock for good. */
    if (kind == NEEDLE__WRITING_UNFENCED)
        return db->postgres ? "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL synchronous_commit = on;"
                              " SET LOCAL idle_in_transaction_session_timeout = 60000"
                            : "BEGIN IMMEDIATE";
    return db->postgres ? "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY" : "BEGIN";
}

typedef struct {
    needle__transaction_kind kind;
    needle__transaction_fn body;
    void *context;
    bool again;    /* the last failure may pass */
    bool in_doubt; /* a COMMIT was sent, and no later run has shown what became of it */
} attempt;

static needle_status run_once(attempt *a, needle__db *db, needle_error *err)
{
    if (a->kind == NEEDLE__ONE_STATEMENT)
        return a->body(a->context, db, err);
    NEEDLE__TRY(db->script(db, begin_sql(db, a->kind), err));
    needle_status st = a->body(a->context, db, err);
    if (st == NEEDLE_OK) {
        st = db->script(db, "COMMIT", err);
        a->in_doubt |= st != NEEDLE_OK && a->kind == NEEDLE__WRITING_UNFENCED;
    }
    bool transient = db->transient;
    if (st != NEEDLE_OK && !db->broken)
        db->broken = db->script(db, "ROLLBACK", NULL) != NEEDLE_OK;
    db->transient = transient;
    return st == NEEDLE__ROLL_BACK ? NEEDLE_OK : st;
}

static needle_status take_and_run(needle__catalog *catalog, attempt *a, const needle__control *control,
                                  needle_error *err)
{
    needle__db *db = NULL;
    /* A hook may wait for a thread that is forking, which waits for us; and SQLite's attempts are short. */
    needle_status st = take(catalog, &db, catalog->folder ? NULL : control, err);
    /* A server that never answered is more likely misnamed than restarting. */
    a->again = st == NEEDLE_EUNAVAILABLE && (catalog->id || catalog->folder);
    NEEDLE__TRY(st);
    db->control = control;
    db->transient = false;
    st = run_once(a, db, err);
    a->again = db->transient;
    bool cut_off = db->broken && db->transient;
    give_back(catalog, db);
    if (cut_off) /* as after a restart, which has ended the others too */
        needle__catalog_disconnect(catalog);
    return st;
}

static needle_status try_once(needle__catalog *catalog, attempt *a, const needle__control *control,
                              needle_error *err)
{
    if (!catalog->folder)
        return take_and_run(catalog, a, control, err);
    needle__forks_hold();
    needle_status st = take_and_run(catalog, a, control, err);
    needle__forks_allow();
    return st;
}

needle_status needle__catalog_transact(needle__catalog *catalog, needle__transaction_kind kind,
                                       needle__transaction_fn body, void *context,
                                       const needle__control *control, needle_error *err)
{
    if (kind == NEEDLE__WRITING)
        return needle__fence_write(catalog, body, context, control, err);
    attempt a = {kind, body, context, false, false};
    needle_status st = try_once(catalog, &a, control, err);
    uint64_t give_up = st == NEEDLE_OK ? 0 : needle__monotonic_ns() + (uint64_t)PATIENCE_MS * 1000000;
    for (long pause_ms = 0; st != NEEDLE_OK && a.again && needle__monotonic_ns() < give_up;
         pause_ms = NEEDLE__MIN(pause_ms * 2 + 5, LONGEST_PAUSE_MS)) {
        nanosleep(&(struct timespec){.tv_nsec = pause_ms * 1000000}, NULL);
        needle_status stop = needle__control_check(control, NULL);
        if (stop != NEEDLE_OK) {
            st = stop == NEEDLE_ECANCELLED
                     ? needle__fail(err, stop, "cancelled while waiting for the catalog")
                     : st;
            break;
        }
        st = try_once(catalog, &a, control, err);
    }
    if (st != NEEDLE_OK && st != NEEDLE_ECONFLICT && a.in_doubt)
        return needle__error_prefix(err, NEEDLE_EUNAVAILABLE, "the commit may or may not have landed");
    return st;
}

typedef struct {
    const needle__statement *statement;
    uint64_t rows;
} single;

static needle_status run_single(void *context, needle__db *db, needle_error *err)
{
    single *s = context;
    NEEDLE__TRY(db->run(db, s->statement, err));
    s->rows = db->rows;
    return NEEDLE_OK;
}

needle_status needle__catalog_run(needle__catalog *catalog, needle__transaction_kind kind,
                                  const needle__statement *statement, uint64_t *rows,
                                  const needle__control *control, needle_error *err)
{
    single s = {statement, 0};
    needle_status st = needle__catalog_transact(catalog, kind, run_single, &s, control, err);
    if (rows)
        *rows = s.rows;
    return st;
}
