#include "catalog/transaction.h"

#include <assert.h>
#include <time.h>

#include "base/memory.h"
#include "base/system.h"
#include "catalog/connection_pool.h"
#include "catalog/forks.h"
#include "catalog/handle.h"

enum { PATIENCE_MS = 30000, LONGEST_PAUSE_MS = 500 };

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
    bool in_doubt; /* a COMMIT was sent, and no later attempt has shown what became of it */
} attempt;

static needle_status run_once(attempt *a, needle__db *db, needle_error *err)
{
    if (a->kind == NEEDLE__ONE_STATEMENT)
        return a->body(a->context, db, err);
    assert(a->kind == NEEDLE__READING || a->kind == NEEDLE__WRITING_UNFENCED);
    NEEDLE__TRY(db->script(db, begin_sql(db, a->kind), err));
    needle_status st = a->body(a->context, db, err);
    assert(!db->commit_begun || a->kind == NEEDLE__WRITING_UNFENCED);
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
    needle_status st = needle__connection_pool_take(catalog, &db, catalog->folder ? NULL : control, err);
    /* A server that never answered is more likely misnamed than restarting. */
    a->again = st == NEEDLE_EUNAVAILABLE && (catalog->id || catalog->folder);
    NEEDLE__TRY(st);
    db->control = control;
    db->transient = false;
    db->commit_begun = false;
    st = run_once(a, db, err);
    a->again = db->transient;
    bool cut_off = db->broken && db->transient;
    needle__connection_pool_give_back(catalog, db);
    if (cut_off) /* as after a restart, which has ended the others too */
        needle__connection_pool_close_idle(catalog);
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

needle_status needle__transaction_run(needle__catalog *catalog, needle__transaction_kind kind,
                                      needle__transaction_fn body, void *context,
                                      const needle__control *control, needle_error *err)
{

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

needle_status needle__transaction_single_body(void *context, needle__db *db, needle_error *err)
{
    needle__single_statement *s = context;
    NEEDLE__TRY(db->execute(db, s->statement, err));
    s->rows = db->rows;
    return NEEDLE_OK;
}

needle_status needle__transaction_run_statement(needle__catalog *catalog, needle__transaction_kind kind,
                                                const needle__statement *statement, uint64_t *rows,
                                                const needle__control *control, needle_error *err)
{
    needle__single_statement s = {statement, 0};
    needle_status st =
        needle__transaction_run(catalog, kind, needle__transaction_single_body, &s, control, err);
    if (rows)
        *rows = s.rows;
    return st;
}
