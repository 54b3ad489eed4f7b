/* The SQLite back end of db.h.
 *
 * SQLite before 3.51.3 can lose commits when a checkpoint overlaps another connection's write. Checkpoints
 * run inside a COMMIT, a pragma or a close, and SQLite's own write lock does not cover them. So a connection
 * also holds an flock() on catalog.head, from its first statement that may write until its transaction is
 * over. */
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/system.h"
#include "catalog/db.h"

enum { BUSY_MS = 2000 }; /* for one attempt; the caller tries again while its deadline allows */
enum { FIRST_PAUSE_NS = 100000, LONGEST_PAUSE_NS = 5000000 };

typedef struct {
    const char *sql;
    sqlite3_stmt *handle;
} prepared;

typedef struct {
    needle__db db; /* first, so that it can be cast */
    sqlite3 *handle;
    char *path;
    int lock; /* a descriptor of catalog.head; -1 until the first write */
    bool locked;
    prepared *statements;
    size_t statement_count, statement_capacity;
} connection;

static needle_status failure(connection *c, int code, needle_error *err)
{
    needle_status st = NEEDLE_EIO;
    code &= 0xff;
    c->db.transient = code == SQLITE_BUSY || code == SQLITE_LOCKED || code == SQLITE_PROTOCOL;
    if (code == SQLITE_CORRUPT && errno == EIO) /* SQLite calls a file that it fails to read malformed */
        return needle__fail_errno(err, EIO, "the catalog %s", c->path);
    if (c->db.transient)
        st = NEEDLE_EUNAVAILABLE;
    else if (code == SQLITE_NOMEM)
        st = NEEDLE_ENOMEM;
    else if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB)
        st = NEEDLE_ECORRUPT;
    else if (code == SQLITE_TOOBIG)
        st = NEEDLE_ELIMIT;
    return needle__fail(err, st, "the catalog %s: %s", c->path, sqlite3_errmsg(c->handle));
}

static needle_status open_lock(connection *c, needle_error *err)
{
    int folder_size = (int)(strrchr(c->path, '/') - c->path);
    char *path = needle__format("%.*s/" NEEDLE__HEAD_FILE, folder_size, c->path);
    if (!path)
        return needle__no_memory(err);
    c->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    needle_status st =
        c->lock >= 0 ? NEEDLE_OK : needle__fail_errno(err, errno, "%s cannot be written", path);
    free(path);
    return st;
}

/* A commit to a file that a restore has replaced would be lost. */
static needle_status check_in_place(const connection *c, needle_error *err)
{
    int moved = 0;
    errno = 0;
    sqlite3_file_control(c->handle, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
    if (!moved)
        return NEEDLE_OK;
    if (errno != 0 && errno != ENOENT) /* SQLite calls a file that it fails to stat moved */
        return needle__fail_errno(err, errno, "the catalog %s", c->path);
    return needle__fail(err, NEEDLE_ESTALE, "the catalog %s has been moved or replaced; open the lake again",
                        c->path);
}

static needle_status lock_writes(connection *c, needle_error *err)
{
    NEEDLE__TRY(check_in_place(c, err));
    if (c->lock < 0)
        NEEDLE__TRY(open_lock(c, err));
    uint64_t give_up = needle__monotonic_ns() + (uint64_t)BUSY_MS * 1000000;
    long pause_ns = FIRST_PAUSE_NS;
    while (flock(c->lock, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK)
            return needle__fail_errno(err, errno, "cannot lock the catalog %s", c->path);
        if (needle__monotonic_ns() > give_up) {
            c->db.transient = true;
            return needle__fail(err, NEEDLE_EUNAVAILABLE, "the catalog %s: database is locked", c->path);
        }
        nanosleep(&(struct timespec){.tv_nsec = pause_ns}, NULL);
        pause_ns = NEEDLE__MIN(pause_ns * 2, LONGEST_PAUSE_NS);
    }
    c->locked = true;
    errno = 0;
    return NEEDLE_OK;
}

static void unlock_if_done(connection *c)
{
    if (c->locked && sqlite3_get_autocommit(c->handle)) {
        flock(c->lock, LOCK_UN);
        c->locked = false;
    }
}

static needle_status prepare(connection *c, const char *sql, sqlite3_stmt **out, needle_error *err)
{
    for (size_t i = 0; i < c->statement_count; i++) {
        *out = c->statements[i].handle;
        if (c->statements[i].sql == sql)
            return NEEDLE_OK;
    }
    if (!NEEDLE__GROW(c->statements, c->statement_capacity, c->statement_count + 1))
        return needle__no_memory(err);
    int code = sqlite3_prepare_v3(c->handle, sql, -1, SQLITE_PREPARE_PERSISTENT, out, NULL);
    if (code != SQLITE_OK)
        return failure(c, code, err);
    c->statements[c->statement_count++] = (prepared){sql, *out};
    return NEEDLE_OK;
}

/* To SQLite "$2" is a name, numbered by where it first stands. */
static int bind(sqlite3_stmt *handle, const needle__statement *statement)
{
    int code = SQLITE_OK;
    int count = statement->values ? sqlite3_bind_parameter_count(handle) : 0;
    for (int i = 1; code == SQLITE_OK && i <= count; i++) {
        size_t number = strtoul(sqlite3_bind_parameter_name(handle, i) + 1, NULL, 10);
        assert(number >= 1 && number <= statement->value_count);
        const needle__db_value *v = &statement->values[number - 1];
        if (v->type == NEEDLE__DB_INT)
            code = sqlite3_bind_int64(handle, i, v->number);
        else if (v->type == NEEDLE__DB_TEXT)
            code = sqlite3_bind_text64(handle, i, (const char *)v->bytes.next, v->bytes.left, SQLITE_STATIC,
                                       SQLITE_UTF8);
        else if (v->type == NEEDLE__DB_BLOB)
            code = sqlite3_bind_blob64(handle, i, v->bytes.next, v->bytes.left, SQLITE_STATIC);
    }
    return code;
}

static needle_status deliver(sqlite3_stmt *handle, const needle__statement *statement, needle_error *err)
{
    needle__db_value row[NEEDLE__DB_MAX_VALUES];
    for (int i = 0; i < sqlite3_column_count(handle); i++) {
        int type = sqlite3_column_type(handle, i);
        row[i] =
            type == SQLITE_INTEGER ? needle__db_int(sqlite3_column_int64(handle, i)) : (needle__db_value){0};
        if (type != SQLITE_TEXT && type != SQLITE_BLOB)
            continue;
        row[i].type = type == SQLITE_TEXT ? NEEDLE__DB_TEXT : NEEDLE__DB_BLOB;
        row[i].bytes.next =
            type == SQLITE_TEXT ? sqlite3_column_text(handle, i) : sqlite3_column_blob(handle, i);
        row[i].bytes.left = (size_t)sqlite3_column_bytes(handle, i);
    }
    return statement->row(statement->context, row, err);
}

static needle_status execute(connection *c, sqlite3_stmt *handle, const needle__statement *statement,
                             needle_error *err)
{
    needle__db *db = &c->db;
    bool writes = !sqlite3_stmt_readonly(handle);
    if (writes && !c->locked)
        NEEDLE__TRY(lock_writes(c, err));
    needle_status st = NEEDLE_OK;
    int code = bind(handle, statement);
    for (db->rows = 0; st == NEEDLE_OK && (code == SQLITE_OK || code == SQLITE_ROW);) {
        code = sqlite3_step(handle);
        db->rows += code == SQLITE_ROW;
        if (code == SQLITE_ROW && statement->row)
            st = deliver(handle, statement, err);
    }
    if (st == NEEDLE_OK && code != SQLITE_DONE)
        st = failure(c, code, err);
    if (writes)
        db->rows = (uint64_t)sqlite3_changes(c->handle);
    sqlite3_reset(handle);
    sqlite3_clear_bindings(handle);
    unlock_if_done(c);
    return st;
}

static needle_status execute_statement(needle__db *db, const needle__statement *statement, needle_error *err)
{
    connection *c = (connection *)db;
    sqlite3_stmt *handle;
    errno = 0;
    NEEDLE__TRY(prepare(c, statement->sql, &handle, err));
    return execute(c, handle, statement, err);
}

static needle_status script(needle__db *db, const char *sql, needle_error *err)
{
    connection *c = (connection *)db;
    while (*sql) {
        sqlite3_stmt *handle;
        errno = 0;
        int code = sqlite3_prepare_v2(c->handle, sql, -1, &handle, &sql);
        if (code != SQLITE_OK)
            return failure(c, code, err);
        needle_status st = handle ? execute(c, handle, &(needle__statement){0}, err) : NEEDLE_OK;
        sqlite3_finalize(handle);
        NEEDLE__TRY(st);
    }
    return NEEDLE_OK;
}

/* Leaves an empty log if it can, so that the file of an idle lake is the whole catalog: an old log would be
 * replayed over a backup that is put in its place. A connection that cannot take the lock leaves that to the
 * writer that holds it. */
static void checkpoint_at_close(connection *c)
{
    struct stat log;
    const char *file = sqlite3_db_filename(c->handle, "main");
    sqlite3_db_config(c->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    if (!file || stat(sqlite3_filename_wal(file), &log) != 0 || log.st_size == 0 ||
        check_in_place(c, NULL) != NEEDLE_OK)
        return;
    if ((c->lock < 0 && open_lock(c, NULL) != NEEDLE_OK) || flock(c->lock, LOCK_EX | LOCK_NB) != 0)
        return;
    sqlite3_busy_timeout(c->handle, 0);
    sqlite3_wal_checkpoint_v2(c->handle, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
}

static void disconnect(needle__db *db)
{
    connection *c = (connection *)db;
    for (size_t i = 0; i < c->statement_count; i++)
        sqlite3_finalize(c->statements[i].handle);
    if (c->path && c->handle)
        checkpoint_at_close(c);
    sqlite3_close(c->handle);
    if (c->lock >= 0) {
        flock(c->lock, LOCK_UN); /* a child that has yet to exec shares the descriptor */
        close(c->lock);
    }
    free(c->statements);
    free(c->path);
    free(c);
}

static needle_status set_up(connection *c, bool create, needle_error *err)
{
    int code = sqlite3_open_v2(
        c->path, &c->handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | (create ? SQLITE_OPEN_CREATE : 0),
        NULL);
    if (code != SQLITE_OK)
        return failure(c, code, err);
    sqlite3_busy_timeout(c->handle, BUSY_MS);
    /* A host program that merely reads the file, as a backup does, drops our POSIX locks on it. Another
     * process would then delete the log under us, and we would go on serving an old state. */
    sqlite3_file_control(c->handle, "main", SQLITE_FCNTL_PERSIST_WAL, &(int){1});
    /* FULL keeps acknowledged commits through a crash; secure_delete wipes erased keys from free pages. */
    NEEDLE__TRY(script(
        &c->db, "PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY", err));
    return create ? script(&c->db, "PRAGMA journal_mode = WAL", err) : NEEDLE_OK;
}

needle_status needle__sqlite_connect(const char *path, bool create, needle__db **out, needle_error *err)
{
    connection *c = needle__calloc(1, sizeof *c);
    *out = NULL;
    if (!c)
        return needle__no_memory(err);
    c->db = (needle__db){.execute = execute_statement, .script = script, .close = disconnect};
    c->lock = -1;
    c->path = needle__strdup(path);
    needle_status st = c->path ? set_up(c, create, err) : needle__no_memory(err);
    if (st == NEEDLE_OK)
        *out = &c->db;
    else
        disconnect(&c->db);
    return st;
}
