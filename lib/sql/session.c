/* Serving a worker for the length of one query.
 *
 * The caller's thread serves the first lane and watches the others. A lane on which the worker speaks gets a
 * thread of its own until the query ends. The first failure on any lane ends the query and kills the worker.
 */
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/system.h"
#include "sql/cursors.h"
#include "sql/information.h"
#include "sql/result.h"

enum { POLL_MS = 10, LONGEST_REQUEST = 64 << 20, LONGEST_NAME = 4096 };

typedef struct {
    struct session *session;
    int socket;
    needle__message in;
    needle__buf out;
    bool has_thread;
    pthread_t thread;
} lane;

typedef struct session {
    needle__sql_job *job;
    needle__worker *worker;
    needle__cursors cursors;
    size_t most_shares;
    lane lanes[NEEDLE__WIRE_MOST_LANES];
    int stop; /* an eventfd that ends every lane's wait; -1 while there is one thread */
    atomic_size_t described;
    atomic_bool failing; /* a thread has taken `failure` */
    needle_error failure;
    bool done;
} session;

static void stop_lanes(const session *s)
{
    if (s->stop >= 0)
        eventfd_write(s->stop, 1);
}

static void fail(session *s, needle_status st, const needle_error *fault)
{
    if (!atomic_exchange(&s->failing, true)) {
        s->failure = *fault;
        s->failure.status = st;
    }
    stop_lanes(s);
}

static needle_status describe(session *s, needle__bytes request, needle__buf *reply, needle_error *err)
{
    uint64_t kind;
    needle__bytes spelled;
    char name[LONGEST_NAME + 1];
    const needle__sql_table *table;
    if (!needle__bytes_varint(&request, &kind) || !needle__bytes_sized(&request, &spelled))
        return needle__wire_broken(err);
    if (++s->described > NEEDLE__WIRE_MOST_TABLES)
        return needle__fail(err, NEEDLE_ELIMIT, "the statement names more than %d tables",
                            NEEDLE__WIRE_MOST_TABLES);
    if (kind == NEEDLE__WIRE_ANY_LATER) {
        s->job->visible.freezes_all = true;
        return NEEDLE_OK;
    }
    if (spelled.left > LONGEST_NAME)
        return NEEDLE_OK;
    memcpy(name, spelled.next, spelled.left);
    name[spelled.left] = '\0';
    if (kind == NEEDLE__WIRE_INFORMATION)
        NEEDLE__TRY(needle__sql_information_find(&s->job->visible, name, &table, err));
    else
        NEEDLE__TRY(needle__visible_tables_find(&s->job->visible, name, &table, err));
    if (table) {
        needle__wire_table facts = {table->id,           table->key,  table->time,
                                    table->time_unit_ns, table->rows, table->route <= NEEDLE__SQL_BY_TENANT};
        needle__buf_append(reply, &facts, sizeof facts);
        needle__field_encode(&table->schema, reply);
    }
    return NEEDLE_OK;
}

/* A worker that has not been widened has one lane, so no other thread can be using it. */
static needle_status open_scan(session *s, needle__bytes request, needle__buf *reply, needle_error *err)
{
    size_t shares;
    NEEDLE__TRY(needle__cursors_open(&s->cursors, request, s->most_shares, &shares, err));
    if (shares > 1 && !s->worker->slots)
        NEEDLE__TRY(needle__worker_widen(s->worker, &s->job->control, err));
    needle__buf_varint(reply, NEEDLE__MIN(shares, s->worker->lane_count));
    return NEEDLE_OK;
}

static needle_status answer(lane *l, needle_error *err)
{
    session *s = l->session;
    struct needle__sql_cursor *cursor = NULL;
    size_t start = needle__wire_begin(&l->out, NEEDLE__WIRE_REPLY);
    if (l->in.kind == NEEDLE__WIRE_DESCRIBE)
        NEEDLE__TRY(describe(s, l->in.rest, &l->out, err));
    else if (l->in.kind == NEEDLE__WIRE_OPEN)
        NEEDLE__TRY(open_scan(s, l->in.rest, &l->out, err));
    else
        NEEDLE__TRY(needle__cursors_fetch(&s->cursors, l->in.rest, s->worker, &l->out, &cursor, err));
    needle__wire_end(&l->out, start);
    needle_status st = needle__wire_send(l->socket, &l->out, -1, &s->job->control, err);
    if (st == NEEDLE_OK && l->in.kind == NEEDLE__WIRE_OPEN)
        needle__cursors_read_first(&s->cursors);
    return cursor ? needle__cursors_go_on(&s->cursors, cursor, st, err) : st;
}

static needle_status take_result(session *s, const needle__message *message, needle_error *err)
{
    needle_sql_result *result = s->job->result;
    switch (message->kind) {
    case NEEDLE__WIRE_SCHEMA:
        return needle__sql_result_begin(result, message->rest, err);
    case NEEDLE__WIRE_ROWS:
        return needle__sql_result_add(result, message->rest, err);
    case NEEDLE__WIRE_DONE:
        s->done = true;
        return needle__sql_result_finish(result, err);
    default:
        return needle__wire_broken(err);
    }
}

static needle_status serve_message(lane *l, needle_error *err)
{
    session *s = l->session;
    bool is_first = l == s->lanes;
    uint64_t most =
        is_first ? NEEDLE__MAX(needle__sql_result_room(s->job->result), LONGEST_REQUEST) : LONGEST_REQUEST;
    needle_status st = needle__wire_receive(l->socket, most, &l->in, NULL, &s->job->control, err);
    if (st == NEEDLE_ELIMIT && l->in.kind == NEEDLE__WIRE_ROWS)
        return needle__sql_result_too_large(s->job->result, err);
    NEEDLE__TRY(st);
    switch (l->in.kind) {
    case NEEDLE__WIRE_FAILED:
        return needle__wire_take_failure(&l->in, err);
    case NEEDLE__WIRE_DESCRIBE:
    case NEEDLE__WIRE_OPEN:
    case NEEDLE__WIRE_FETCH:
        return answer(l, err);
    default:
        return is_first ? take_result(s, &l->in, err) : needle__wire_broken(err);
    }
}

static void *serve_lane(void *self)
{
    lane *l = self;
    needle_error fault;
    for (;;) {
        struct pollfd waits[] = {{l->session->stop, POLLIN, 0}, {l->socket, POLLIN, 0}};
        if (poll(waits, NEEDLE__COUNT(waits), -1) <= 0)
            continue;
        if (waits[0].revents)
            return NULL;
        needle_status st = serve_message(l, &fault);
        if (st != NEEDLE_OK)
            fail(l->session, st, &fault);
    }
}

/* The thread takes none of the host's signals. Without it, the caller's thread serves the lane. */
static bool start_thread(lane *l)
{
    session *s = l->session;
    sigset_t all, usual;
    if (s->stop < 0)
        s->stop = eventfd(0, EFD_CLOEXEC);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &usual);
    l->has_thread = s->stop >= 0 && pthread_create(&l->thread, NULL, serve_lane, l) == 0;
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
    return l->has_thread;
}

/* Waits a moment for the lanes that have no thread, and attends to those that have a message. */
static needle_status serve_once(session *s, needle_error *err)
{
    struct pollfd waits[NEEDLE__WIRE_MOST_LANES + 1];
    size_t count = s->worker->lane_count;
    for (size_t i = 0; i < count; i++)
        waits[i] = (struct pollfd){s->lanes[i].has_thread ? -1 : s->worker->lanes[i], POLLIN, 0};
    waits[count] = (struct pollfd){s->stop, POLLIN, 0};
    NEEDLE__TRY(needle__control_check(&s->job->control, err));
    if (poll(waits, count + 1, POLL_MS) <= 0)
        return NEEDLE_OK;
    for (size_t i = count; i-- > 0;) {
        if (!waits[i].revents)
            continue;
        s->lanes[i].session = s;
        s->lanes[i].socket = s->worker->lanes[i];
        if (i == 0 || !start_thread(&s->lanes[i]))
            NEEDLE__TRY(serve_message(&s->lanes[i], err));
    }
    return NEEDLE_OK;
}

static void serve(session *s)
{
    needle_error fault;
    while (!s->done && !s->failing) {
        needle_status st = serve_once(s, &fault);
        if (st != NEEDLE_OK)
            fail(s, st, &fault);
    }
    stop_lanes(s);
    if (s->failing)
        needle__worker_kill(s->worker);
    for (size_t i = 0; i < s->worker->lane_count; i++) {
        if (s->lanes[i].has_thread)
            pthread_join(s->lanes[i].thread, NULL);
        needle__buf_release(&s->lanes[i].in.body);
        needle__buf_release(&s->lanes[i].out);
    }
    needle__cursors_release(&s->cursors);
    if (s->stop >= 0)
        close(s->stop);
}

static void put_query(const needle__sql_job *job, needle__buf *out)
{
    size_t start = needle__wire_begin(out, NEEDLE__WIRE_QUERY);
    needle__buf_varint(out, job->memory_bytes);
    needle__buf_sized(out, job->sql.data, job->sql.size);
    needle__buf_varint(out, job->params.count);
    for (size_t i = 0; i < job->params.count; i++) {
        const needle__sql_param *param = &job->params.items[i];
        needle__buf_sized(out, param->name, param->name ? strlen(param->name) + 1 : 0);
        needle__field_encode(param->value.field, out);
        needle__wire_put_column(out, &param->value);
    }
    needle__wire_end(out, start);
}

static needle_status start(needle__sql_job *job, needle__worker **worker, needle_error *err)
{
    needle__buf owner = {0}, query = {0};
    needle__buf_printf(&owner, "%" PRIu64, job->memory_bytes);
    needle__visible_tables_owner(&job->visible, &owner);
    put_query(job, &query);
    const char *name = needle__buf_string(&owner);
    needle_status st = owner.failed || query.failed
                           ? needle__no_memory(err)
                           : needle__pool_start(name, &query, &job->control, worker, err);
    needle__buf_release(&owner);
    needle__buf_release(&query);
    return st;
}

needle_status needle__sql_run(needle__sql_job *job, needle_error *err)
{
    session s = {
        .job = job,
        .cursors = {.job = job, .lock = PTHREAD_MUTEX_INITIALIZER, .released = PTHREAD_COND_INITIALIZER},
        .most_shares = NEEDLE__MIN(needle__core_count(), NEEDLE__WIRE_MOST_LANES),
        .stop = -1};
    NEEDLE__TRY(start(job, &s.worker, err));
    serve(&s);
    if (!s.failing) {
        needle__pool_keep(s.worker);
        return NEEDLE_OK;
    }
    needle__worker_retire(s.worker);
    *err = s.failure;
    return err->status;
}
