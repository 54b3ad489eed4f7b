/* The Postgres back end of db.h. libpq is loaded at first use, and every wait for the server heeds the
 * deadline. */
#include <assert.h>
#include <dlfcn.h>
#include <inttypes.h>
#include <libpq-fe.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>

#include "base/hash.h"
#include "base/memory.h"
#include "base/system.h"
#include "catalog/db.h"

/* clang-format off */
#define PQ_FUNCTIONS(X) \
    X(connectdbParams) X(status) X(errorMessage) X(finish) X(setNoticeProcessor) X(socket) X(sendQuery) \
    X(sendPrepare) X(sendQueryPrepared) X(isBusy) X(consumeInput) X(getResult) X(resultStatus) \
    X(resultErrorField) X(ntuples) X(nfields) X(ftype) X(getisnull) X(getvalue) X(getlength) X(cmdTuples) \
    X(cmdStatus) X(clear) X(conninfoParse) X(conninfoFree) X(sendQueryParams) X(backendPID) X(parameterStatus)
/* clang-format on */

static struct {
#define PQ_MEMBER(name) __typeof__(PQ##name) *(name);
    PQ_FUNCTIONS(PQ_MEMBER)
    bool loaded;
} pq;

enum { OID_BYTEA = 17, OID_INT8 = 20, OID_INT4 = 23, OID_TEXT = 25, POLL_MS = 100, BINARY = 1 };
enum { READ_ONLY_MS = 5000 }; /* how long a read-only server is used before a primary is looked for again */

typedef struct {
    needle__db db; /* first, so that it can be cast */
    PGconn *handle;
    bool pooled;             /* the session may change between transactions, so nothing is prepared */
    bool read_only;          /* since it was made: no server that the URI names took writes then */
    const char **statements; /* those that are prepared */
    size_t statement_count, statement_capacity;
} connection;

static void load_libpq(void)
{
    void *library = dlopen("libpq.so.5", RTLD_NOW | RTLD_LOCAL);
    pq.loaded = library != NULL;
#define PQ_LOAD(name) pq.loaded = pq.loaded && (pq.name = (__typeof__(pq.name))dlsym(library, "PQ" #name));
    PQ_FUNCTIONS(PQ_LOAD)
}

static int first_line(const char *text)
{
    return (int)strcspn(text, "\n");
}

static needle_status lost(connection *c, needle_error *err)
{
    const char *message = pq.errorMessage(c->handle);
    c->db.broken = c->db.transient = true;
    return needle__fail(err, NEEDLE_EUNAVAILABLE, "the Postgres catalog: %.*s", first_line(message), message);
}

/* The detail is left out, since it may quote a key. */
static needle_status refused(connection *c, const PGresult *result, needle_error *err)
{
    const char *state = pq.resultErrorField(result, PG_DIAG_SQLSTATE),
               *message = pq.resultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    if (!state || !message)
        return lost(c, err);
    /* Connection faults, a shutdown, an idle transaction, a server that a failover has left read-only, and a
     * pooler that has moved us away from our prepared statements. */
    c->db.broken = strncmp(state, "08", 2) == 0 || strncmp(state, "57P", 3) == 0 ||
                   strcmp(state, "25P03") == 0 || strcmp(state, "25006") == 0 ||
                   strcmp(state, "26000") == 0 || strcmp(state, "42P05") == 0;
    c->db.transient = c->db.broken || strcmp(state, "40001") == 0 || strcmp(state, "40P01") == 0;
    needle_status st = NEEDLE_EIO;
    if (c->db.transient)
        st = NEEDLE_EUNAVAILABLE;
    else if (strcmp(state, "42501") == 0) /* insufficient_privilege */
        st = NEEDLE_ESTOREACCESS;
    return needle__fail(err, st, "the Postgres catalog: %s (SQLSTATE %s)", message, state);
}

static needle_status await_result(connection *c, needle_error *err)
{
    while (pq.isBusy(c->handle)) {
        needle_status st = needle__control_check(c->db.control, err);
        c->db.broken |= st != NEEDLE_OK;
        NEEDLE__TRY(st);
        struct pollfd reply = {.fd = pq.socket(c->handle), .events = POLLIN};
        if (reply.fd < 0 || (poll(&reply, 1, POLL_MS) != 0 && !pq.consumeInput(c->handle)))
            return lost(c, err);
    }
    return NEEDLE_OK;
}

/* Waits for all results of what was sent. The caller clears *last, also after a failure. */
static needle_status finish(connection *c, int sent, PGresult **last, needle_error *err)
{
    needle_status st = NEEDLE_OK;
    *last = NULL;
    if (!sent)
        return lost(c, err);
    while (!c->db.broken) {
        NEEDLE__TRY(await_result(c, err));
        PGresult *result = pq.getResult(c->handle);
        if (!result)
            break;
        pq.clear(*last);
        *last = result;
        if (st == NEEDLE_OK && pq.resultStatus(result) != PGRES_COMMAND_OK &&
            pq.resultStatus(result) != PGRES_TUPLES_OK)
            st = refused(c, result, err);
    }
    return st == NEEDLE_OK && !*last ? lost(c, err) : st;
}

/* The name follows from the text, so that in another client's session it cannot mean another statement. */
static needle_status prepare(connection *c, const needle__statement *statement, const Oid *types, char *name,
                             size_t name_size, needle_error *err)
{
    size_t number = 0;
    while (number < c->statement_count && c->statements[number] != statement->sql &&
           strcmp(c->statements[number], statement->sql) != 0)
        number++;
    (void)snprintf(name, name_size, "needle_%016" PRIx64,
                   needle__hash(statement->sql, strlen(statement->sql), 0));
    if (number < c->statement_count)
        return NEEDLE_OK;
    if (!needle__grow((void *)&c->statements, &c->statement_capacity, number + 1, sizeof(char *)))
        return needle__no_memory(err);

    PGresult *result;
    needle_status st = finish(
        c, pq.sendPrepare(c->handle, name, statement->sql, (int)statement->value_count, types), &result, err);
    pq.clear(result);
    if (st == NEEDLE_OK)
        c->statements[c->statement_count++] = statement->sql;
    return st;
}

static needle__db_value value_of(const PGresult *result, int row, int column)
{
    const char *data = pq.getvalue(result, row, column);
    Oid type = pq.ftype(result, column);
    if (pq.getisnull(result, row, column))
        return (needle__db_value){0};
    if (type == OID_INT8)
        return needle__db_int((int64_t)__builtin_bswap64(needle__load64(data)));
    if (type == OID_INT4)
        return needle__db_int((int32_t)__builtin_bswap32(needle__load32(data)));
    return (needle__db_value){type == OID_BYTEA ? NEEDLE__DB_BLOB : NEEDLE__DB_TEXT,
                              0,
                              {(const uint8_t *)data, (size_t)pq.getlength(result, row, column)}};
}

/* A primary that has been demoted gets no more commits, so its answers would grow old in silence. Postgres 14
 * and later report the setting when it changes. */
static needle_status check_not_demoted(connection *c, needle_error *err)
{
    const char *setting = pq.parameterStatus(c->handle, "default_transaction_read_only");
    if (c->read_only || !setting || strcmp(setting, "on") != 0)
        return NEEDLE_OK;
    c->db.broken = c->db.transient = true;
    return needle__fail(err, NEEDLE_EUNAVAILABLE, "the Postgres catalog has become read-only");
}

static needle_status execute_statement(needle__db *db, const needle__statement *statement, needle_error *err)
{
    static const Oid oids[] = {[NEEDLE__DB_NULL] = 0,
                               [NEEDLE__DB_INT] = OID_INT8,
                               [NEEDLE__DB_TEXT] = OID_TEXT,
                               [NEEDLE__DB_BLOB] = OID_BYTEA};
    connection *c = (connection *)db;
    assert(statement->value_count <= NEEDLE__DB_MAX_VALUES);
    Oid types[NEEDLE__DB_MAX_VALUES];
    uint64_t numbers[NEEDLE__DB_MAX_VALUES];
    const char *data[NEEDLE__DB_MAX_VALUES];
    int sizes[NEEDLE__DB_MAX_VALUES], formats[NEEDLE__DB_MAX_VALUES];
    for (size_t i = 0; i < statement->value_count; i++) {
        const needle__db_value *v = &statement->values[i];
        if (v->bytes.left > INT32_MAX / 2)
            return needle__fail(err, NEEDLE_ELIMIT, "a value is past the catalog's limit of 1 GiB");
        numbers[i] = __builtin_bswap64((uint64_t)v->number);
        data[i] = v->type == NEEDLE__DB_INT ? (const char *)&numbers[i] : (const char *)v->bytes.next;
        sizes[i] = (int)(v->type == NEEDLE__DB_INT ? sizeof numbers[i] : v->bytes.left);
        formats[i] = BINARY;
        types[i] = oids[v->type];
    }
    char name[32];
    if (!c->pooled)
        NEEDLE__TRY(prepare(c, statement, types, name, sizeof name, err));
    int count = (int)statement->value_count;
    int sent = c->pooled
                   ? pq.sendQueryParams(c->handle, statement->sql, count, types, data, sizes, formats, BINARY)
                   : pq.sendQueryPrepared(c->handle, name, count, data, sizes, formats, BINARY);
    PGresult *result;
    if (sent && db->meanwhile)
        db->meanwhile(statement->context);
    needle_status st = finish(c, sent, &result, err);
    if (st == NEEDLE_OK)
        st = check_not_demoted(c, err);
    if (st == NEEDLE_OK)
        db->rows = strtoull(pq.cmdTuples(result), NULL, 10);
    for (int row = 0; st == NEEDLE_OK && statement->row && row < pq.ntuples(result); row++) {
        needle__db_value values[NEEDLE__DB_MAX_VALUES] = {0};
        for (int column = 0; column < pq.nfields(result); column++)
            values[column] = value_of(result, row, column);
        st = statement->row(statement->context, values, err);
    }
    pq.clear(result);
    return st;
}

static needle_status script(needle__db *db, const char *sql, needle_error *err)
{
    connection *c = (connection *)db;
    PGresult *result;
    needle_status st = finish(c, pq.sendQuery(c->handle, sql), &result, err);
    if (st == NEEDLE_OK && strcmp(sql, "COMMIT") == 0 && strcmp(pq.cmdStatus(result), "COMMIT") != 0)
        st = needle__fail(err, NEEDLE_EIO, "the Postgres catalog rolled the transaction back");
    pq.clear(result);
    return st;
}

static void disconnect(needle__db *db)
{
    connection *c = (connection *)db;
    pq.finish(c->handle);
    free((void *)c->statements);
    free(c);
}

static void ignore_notice(void *context, const char *message)
{
    (void)context, (void)message;
}

/* A password with a bare '@' or '/' would be read in part as the host, port or database, which errors show.
 */
static bool has_stray_at(const char *uri)
{
    const char *rest = strstr(uri, "://") + 3;
    rest += strcspn(rest, "@/");
    return *rest && rest[1 + strcspn(rest + 1, "@?")] == '@';
}

/* libpq counts whole seconds, and takes no fewer than 2. */
static int connect_seconds(const needle__control *control)
{
    enum { LONGEST = 10 };
    if (!control || control->deadline_ns == 0)
        return LONGEST;
    uint64_t now = needle__monotonic_ns(), left = control->deadline_ns > now ? control->deadline_ns - now : 0;
    return (int)NEEDLE__MIN(left / 1000000000 + 1, LONGEST);
}

static needle_status read_session(void *context, const needle__db_value *row, needle_error *err)
{
    connection *c = context;
    (void)err;
    c->pooled =
        row[0].number != pq.backendPID(c->handle); /* a pooler makes up the id that it greets us with */
    c->read_only = row[1].number != 0;
    return NEEDLE_OK;
}

static needle_status inspect_session(connection *c, const needle__control *control, needle_error *err)
{
    needle__statement statement = {
        .sql = "SELECT pg_backend_pid(), current_setting('transaction_read_only')::boolean::int",
        .row = read_session,
        .context = c};
    c->db.control = control;
    c->pooled = c->read_only = true;
    NEEDLE__TRY(execute_statement(&c->db, &statement, err));
    if (c->read_only)
        c->db.expires_ns = needle__monotonic_ns() + (uint64_t)READ_ONLY_MS * 1000000;
    return NEEDLE_OK;
}

/* `wanted` is a value of target_session_attrs, or NULL for libpq's default. */
static needle_status connect_to(connection *c, const char *uri, const char *wanted,
                                const needle__control *control, needle_error *err)
{
    /* libpq's own complaint would quote the URI. */
    PQconninfoOption *parsed = has_stray_at(uri) ? NULL : pq.conninfoParse(uri, NULL);
    if (!parsed)
        return needle__fail(err, NEEDLE_EINVAL,
                            "the lake's Postgres URI is not valid; in a name or password, write @ as %%40, / "
                            "as %%2F and %% as %%25");
    pq.conninfoFree(parsed);

    char seconds[16];
    (void)snprintf(seconds, sizeof seconds, "%d", connect_seconds(control));
    /* What the URI sets overrides what stands before it. */
    const char *names[] = {"connect_timeout",  "keepalives_idle",           "keepalives_interval",
                           "tcp_user_timeout", "fallback_application_name", "target_session_attrs",
                           "dbname",           "client_encoding",           NULL};
    const char *values[] = {seconds, "30", "10", "60000", "needle", wanted, uri, "UTF8", NULL};
    c->handle = pq.connectdbParams(names, values, 1);
    if (!c->handle)
        return needle__no_memory(err);
    pq.setNoticeProcessor(c->handle, ignore_notice, NULL);
    if (pq.status(c->handle) == CONNECTION_OK)
        return inspect_session(c, control, err);
    const char *message = pq.errorMessage(c->handle);
    bool denied =
        strstr(message, "password") || strstr(message, "does not exist") || strstr(message, "pg_hba");
    return needle__fail(err, denied ? NEEDLE_ESTOREACCESS : NEEDLE_EUNAVAILABLE, "the Postgres catalog: %.*s",
                        first_line(message), message);
}

static needle_status open_connection(const char *uri, const char *wanted, needle__db **out,
                                     const needle__control *control, needle_error *err)
{
    connection *c = needle__calloc(1, sizeof *c);
    if (!c)
        return needle__no_memory(err);
    c->db =
        (needle__db){.postgres = true, .execute = execute_statement, .script = script, .close = disconnect};
    needle_status st = connect_to(c, uri, wanted, control, err);
    if (st == NEEDLE_OK)
        *out = &c->db;
    else
        disconnect(&c->db);
    return st;
}

needle_status needle__postgres_connect(const char *uri, needle__db **out, const needle__control *control,
                                       needle_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    *out = NULL;
    pthread_once(&once, load_libpq);
    if (!pq.loaded)
        return needle__fail(err, NEEDLE_EUNSUPPORTED,
                            "a Postgres catalog needs libpq.so.5, which could not be loaded; install libpq5");
    NEEDLE__TRY(open_connection(uri, NULL, out, control, err));
    /* A read-only server is kept only if there is no other, since a reader may be meant to use a standby. */
    needle__db *primary;
    if (((connection *)*out)->read_only &&
        open_connection(uri, "read-write", &primary, control, NULL) == NEEDLE_OK) {
        disconnect(*out);
        *out = primary;
    }
    return NEEDLE_OK;
}
