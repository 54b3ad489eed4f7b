#include "support/log.h"

#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "support/json.h"
#include "support/metrics.h"
#include "support/threads.h"

enum { QUEUE_BYTES = 4 << 20, BATCH_PAUSE_MS = 20, FLUSH_MS = 1000 };

static struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    pthread_t writer;
    needle__buf queue;
    bool stopping;
    bool finished;
} logger = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void write_all(const uint8_t *data, size_t size)
{
    while (size > 0) {
        ssize_t written = write(STDERR_FILENO, data, size);
        if (written >= 0) {
            data += written;
            size -= (size_t)written;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            return;
        }
    }
}

static void *write_batches(void *unused)
{
    needle__buf batch = {0};
    pthread_mutex_lock(&logger.lock);
    while (logger.queue.size > 0 || !logger.stopping) {
        if (logger.queue.size == 0) {
            pthread_cond_wait(&logger.changed, &logger.lock);
            continue;
        }
        needle__buf spare = {.data = batch.data, .capacity = batch.capacity};
        batch = logger.queue;
        logger.queue = spare;
        pthread_mutex_unlock(&logger.lock);
        write_all(batch.data, batch.size);
        poll(NULL, 0, BATCH_PAUSE_MS);
        pthread_mutex_lock(&logger.lock);
    }
    logger.finished = true;
    pthread_cond_broadcast(&logger.changed);
    pthread_mutex_unlock(&logger.lock);
    needle__buf_release(&batch);
    return unused;
}

bool log_start(needle_error *err)
{
    condition_init(&logger.changed);
    return thread_start(&logger.writer, write_batches, NULL, err);
}

void log_stop(void)
{
    uint64_t deadline = clock_ms() + FLUSH_MS;
    pthread_mutex_lock(&logger.lock);
    logger.stopping = true;
    pthread_cond_broadcast(&logger.changed);
    while (!logger.finished && condition_wait_until(&logger.changed, &logger.lock, deadline))
        continue;
    bool finished = logger.finished;
    pthread_mutex_unlock(&logger.lock);
    if (finished) {
        pthread_join(logger.writer, NULL);
        needle__buf_release(&logger.queue);
    }
}

void log_begin(needle__buf *line, log_level level, const char *event)
{
    static const char *const levels[] = {
        [LOG_INFO] = "info", [LOG_WARNING] = "warning", [LOG_ERROR] = "error"};
    struct timespec now;
    struct tm utc;
    char second[32];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(second, sizeof second, "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &utc));
    needle__buf_printf(line, "{\"time\":\"%s.%03ldZ\",\"level\":\"%s\",\"event\":\"%s\"", second,
                       now.tv_nsec / 1000000, levels[level], event);
}

void log_text(needle__buf *line, const char *name, const char *text)
{
    needle__buf_printf(line, ",\"%s\":", name);
    json_write(line, json_from_text(text));
}

void log_submit(needle__buf *line)
{
    bool queued = needle__buf_append(line, "}\n", 2);
    pthread_mutex_lock(&logger.lock);
    queued = queued && logger.queue.size < QUEUE_BYTES &&
             needle__buf_append(&logger.queue, line->data, line->size);
    logger.queue.failed = false;
    pthread_cond_signal(&logger.changed);
    pthread_mutex_unlock(&logger.lock);
    if (!queued)
        metric_add(METRIC_LOG_LINES_DROPPED, 1);
    needle__buf_release(line);
}

void log_event(log_level level, const char *event, const char *table, const char *fmt, ...)
{
    char message[2048];
    va_list args;
    va_start(args, fmt);
    vsnprintf(message, sizeof message, fmt, args);
    va_end(args);

    needle__buf line = {0};
    log_begin(&line, level, event);
    if (table)
        log_text(&line, "table", table);
    log_text(&line, "message", message);
    log_submit(&line);
}
