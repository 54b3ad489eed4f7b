/* Runs lib/store for the Python tests: reads one command a line, its words separated by tabs, and answers
 * each with one line of JSON. Objects' bytes pass through files. See tests/support/store_shell.py. */
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/system.h"
#include "store/http.h"

enum { MOST_WORDS = 8192, MOST_KNOWN = 64, UPLOAD_PIECE = 3000001 };

static needle_store *store, *local;
static needle__control control;
static needle__buf answer, warnings;
static pthread_mutex_t warnings_lock = PTHREAD_MUTEX_INITIALIZER;
static size_t threads = 1;
static uint64_t timeout_ms;
static char cancel_file[4096], keys_file[4096];

/* The version last seen of each object, which reads and conditional writes then expect. */
static struct {
    char uri[1024];
    needle__identity identity;
} known[MOST_KNOWN];

static needle__identity *identity_of(const char *uri, bool create)
{
    size_t i = 0;
    if (!uri)
        abort();
    while (i < MOST_KNOWN - 1 && known[i].uri[0] && strcmp(known[i].uri, uri) != 0)
        i++;
    if (create)
        snprintf(known[i].uri, sizeof known[i].uri, "%s", uri);
    return known[i].uri[0] ? &known[i].identity : NULL;
}

static uint64_t number(const char *word)
{
    return strtoull(word, NULL, 10);
}

/* The shell's own allocations are not among those that `starve` fails. */
#define UNSTARVED(statement)                       \
    do {                                           \
        int64_t left = needle__fail_allocation(0); \
        statement;                                 \
        needle__fail_allocation(left);             \
    } while (0)

static needle__buf load(const char *path)
{
    needle__buf data = {0};
    UNSTARVED(needle__store_get(local, path, SIZE_MAX, &data, NULL, NULL, NULL));
    return data;
}

static void save(const char *path, const void *data, size_t size)
{
    FILE *file = fopen(path, "wb");
    if (!file || (size > 0 && fwrite(data, 1, size, file) != size) || fclose(file) != 0)
        abort();
}

static void show_identity(const needle__identity *identity)
{
    UNSTARVED(needle__json_uint(&answer, "size", identity->size);
              needle__json_text(&answer, "tag", identity->tag));
}

static needle_status remember(const char *uri, const needle__identity *identity)
{
    *identity_of(uri, true) = *identity;
    show_identity(identity);
    return NEEDLE_OK;
}

static needle_status do_stat(char **words, needle_error *err)
{
    needle__identity identity;
    NEEDLE__TRY(needle__store_stat(store, words[0], &identity, &control, err));
    return remember(words[0], &identity);
}

/* URI FILE LIMIT */
static needle_status do_get(char **words, needle_error *err)
{
    needle__buf data = {0};
    needle__identity identity;
    needle_status st = needle__store_get(store, words[0], number(words[2]), &data, &identity, &control, err);
    save(words[1], data.data, data.size);
    needle__buf_release(&data);
    return st == NEEDLE_OK ? remember(words[0], &identity) : st;
}

/* URI FILE MODE */
static needle_status do_put(char **words, needle_error *err)
{
    needle__buf data = load(words[1]);
    needle_status st =
        needle__store_put(store, words[0], needle__buf_bytes(&data), (needle__put_mode)number(words[2]),
                          identity_of(words[0], false), &control, err);
    needle__buf_release(&data);
    return st;
}

/* URI FILE COMMIT */
static needle_status do_upload(char **words, needle_error *err)
{
    needle__buf data = load(words[1]);
    needle__upload *upload = NULL;
    needle__identity identity = {0};
    needle_status st = needle__upload_open(store, words[0], &control, &upload, err);
    for (size_t at = 0; at < data.size && st == NEEDLE_OK; at += UPLOAD_PIECE)
        st = needle__upload_write(upload, data.data + at, NEEDLE__MIN(data.size - at, UPLOAD_PIECE), err);
    if (st == NEEDLE_OK && number(words[2]))
        st = needle__upload_commit(upload, &identity, err);
    needle__upload_close(upload);
    needle__buf_release(&data);
    return st == NEEDLE_OK ? remember(words[0], &identity) : st;
}

static needle_status do_remove(char **words, needle_error *err)
{
    return needle__store_remove(store, words[0], &control, err);
}

static needle_status show_object(void *context, const char *name, const needle__identity *identity,
                                 needle_error *err)
{
    (void)context;
    (void)err;
    UNSTARVED(needle__json_open(&answer, NULL, '{'); needle__json_text(&answer, "name", name));
    show_identity(identity);
    UNSTARVED(needle__json_close(&answer, '}'));
    return NEEDLE_OK;
}

static needle_status do_list(char **words, needle_error *err)
{
    UNSTARVED(needle__json_open(&answer, "objects", '['));
    needle_status st = needle__store_list(store, words[0], show_object, NULL, &control, err);
    UNSTARVED(needle__json_close(&answer, ']'));
    return st;
}

typedef struct {
    needle__read *reads; /* `count` for each thread */
    size_t count;
    _Atomic uint64_t bytes, requests;
} reading;

static needle_status read_share(void *context, size_t task, size_t worker, needle_error *err)
{
    reading *r = context;
    needle__traffic traffic = {0};
    (void)worker;
    needle_status st =
        needle__store_read(store, r->reads + task * r->count, r->count, &traffic, &control, err);
    r->bytes += traffic.bytes;
    r->requests += traffic.requests;
    return st;
}

/* FILE, then URI OFFSET SIZE for each read. Every thread makes all the reads. */
static needle_status do_read(char **words, needle_error *err)
{
    reading r = {0};
    size_t size = 0;
    for (; words[1 + 3 * r.count]; r.count++)
        size += number(words[3 + 3 * r.count]);
    r.reads = calloc(r.count * threads + 1, sizeof *r.reads);
    char *data = malloc(size * threads + 1), *next = data;
    if (!r.reads || !data)
        abort();
    for (size_t i = 0; i < r.count * threads; next += r.reads[i++].size) {
        char **w = words + 1 + 3 * (i % r.count);
        r.reads[i] =
            (needle__read){w[0], identity_of(w[0], false), number(w[1]), number(w[2]), .buffer = next};
    }
    needle_status st = needle__parallel(threads, threads, read_share, &r, err);
    if (st == NEEDLE_OK)
        save(words[0], data, size * threads);
    UNSTARVED(needle__json_uint(&answer, "bytes", r.bytes);
              needle__json_uint(&answer, "requests", r.requests));
    free(r.reads);
    free(data);
    return st;
}

/* URI FILE */
static needle_status do_cache(char **words, needle_error *err)
{
    needle__buf data = load(words[1]);
    needle_status st = needle__store_cache_object(store, words[0], identity_of(words[0], true),
                                                  needle__buf_bytes(&data), err);
    needle__buf_release(&data);
    return st;
}

static needle_status do_uncache(char **words, needle_error *err)
{
    return needle__store_uncache(store, words[0], err);
}

/* METHOD URL BODY HEADER */
static needle_status do_http(char **words, needle_error *err)
{
    needle__buf reply = {0};
    long status = 0;
    needle__http_request request = {
        words[0],        words[1], (const char *const *)&words[3], 1, {(uint8_t *)words[2], strlen(words[2])},
        .reply_limit = 0};
    needle_status st = needle__http(store, &request, &status, &reply, &control, err);
    UNSTARVED(needle__json_int(&answer, "status", status);
              needle__json_text(&answer, "body", needle__buf_string(&reply)));
    needle__buf_release(&reply);
    return st;
}

/* PREFIX ENDPOINT ACCESS SECRET BEARER for each grant. The first time, the store becomes a derived one. */
static needle_status do_grant(char **words, needle_error *err)
{
    static bool derived;
    needle__store_grant grants[8];
    size_t count = 0;
    for (; words[0] && count < NEEDLE__COUNT(grants); words += 5)
        grants[count++] = (needle__store_grant){.prefix = words[0],
                                                .endpoint = words[1],
                                                .access_key = words[2],
                                                .secret_key = words[3],
                                                .bearer_token = words[4]};
    if (derived)
        return needle__store_regrant(store, grants, count, err);
    needle_store *base = store;
    derived = true;
    needle_status st = needle__store_derive(base, NULL, &store, err);
    needle_store_close(base);
    return st == NEEDLE_OK ? needle__store_regrant(store, grants, count, err) : st;
}

/* Gives the lines of `keys_file`: access key, secret key, and milliseconds to live. */
static int give_keys(void *context, needle_credentials *out)
{
    needle__buf text = load(context);
    char life[32];
    int fields =
        sscanf(needle__buf_string(&text), "%255s %255s %31s", out->access_key, out->secret_key, life);
    out->expires_ms = fields == 3 ? needle__wall_ms() + (int64_t)number(life) : 0;
    needle__buf_release(&text);
    return fields == 3 ? 0 : 7;
}

/* ENDPOINT REGION ACCESS SECRET KEYS_FILE ANONYMOUS CA_FILE */
static needle_status do_open(char **words, needle_error *err)
{
    snprintf(keys_file, sizeof keys_file, "%s", words[4]);
    needle_service_options s3 = {.struct_size = sizeof s3,
                                 .endpoint = words[0],
                                 .region = words[1],
                                 .access_key = words[2],
                                 .secret_key = words[3],
                                 .credentials = keys_file[0] ? give_keys : NULL,
                                 .credentials_context = keys_file,
                                 .anonymous = (uint32_t)number(words[5])};
    needle_store_close(store);
    needle_store_options options = {.struct_size = sizeof options, .s3 = &s3, .ca_file = words[6]};
    return needle_store_open(&options, &store, err);
}

/* THREADS TIMEOUT_MS CANCEL_FILE: an operation is cancelled once that file exists. */
static needle_status do_set(char **words, needle_error *err)
{
    (void)err;
    threads = number(words[0]);
    timeout_ms = number(words[1]);
    snprintf(cancel_file, sizeof cancel_file, "%s", words[2]);
    return NEEDLE_OK;
}

/* The child answers, and takes the commands until `exit`, which the parent answers. */
static needle_status do_fork(char **words, needle_error *err)
{
    int status = 0;
    pid_t child = fork();
    (void)words;
    if (child < 0 || (child > 0 && (waitpid(child, &status, 0) < 0 || status != 0)))
        return needle__fail(err, NEEDLE_EIO, "the child failed");
    return NEEDLE_OK;
}

static needle_status do_exit(char **words, needle_error *err)
{
    (void)words;
    (void)err;
    needle_store_close(store);
    _exit(0);
}

static needle_status dispatch(char **words, needle_error *err);

/* Runs a command with its first allocation failing, then its second, and so on, until none is left to fail.
 */
static needle_status do_starve(char **words, needle_error *err)
{
    for (int64_t nth = 1;; nth++) {
        answer.size = 1;
        needle__fail_allocation(nth);
        needle_status st = dispatch(words, err);
        if (needle__fail_allocation(0) > 0 || (st != NEEDLE_OK && st != NEEDLE_ENOMEM)) {
            needle__json_int(&answer, "allocations", nth - 1);
            return st;
        }
    }
}

static needle_status dispatch(char **words, needle_error *err)
{
    static const struct {
        const char *name;
        needle_status (*run)(char **words, needle_error *err);
    } commands[] = {{"stat", do_stat},     {"get", do_get},         {"put", do_put},   {"upload", do_upload},
                    {"remove", do_remove}, {"list", do_list},       {"read", do_read}, {"cache", do_cache},
                    {"http", do_http},     {"uncache", do_uncache}, {"open", do_open}, {"grant", do_grant},
                    {"set", do_set},       {"starve", do_starve},   {"fork", do_fork}, {"exit", do_exit}};
    for (size_t i = 0; i < NEEDLE__COUNT(commands); i++) {
        if (words[0] && strcmp(words[0], commands[i].name) == 0)
            return commands[i].run(words + 1, err);
    }
    return needle__fail(err, NEEDLE_EINVAL, "no such command");
}

static void on_log(void *context, needle_log_level level, const char *message)
{
    (void)context;
    (void)level;
    pthread_mutex_lock(&warnings_lock);
    needle__buf_printf(&warnings, "%s\n", message);
    pthread_mutex_unlock(&warnings_lock);
}

static int is_cancelled(void *context)
{
    (void)context;
    return cancel_file[0] && access(cancel_file, F_OK) == 0;
}

static void serve(char *line)
{
    static char *words[MOST_WORDS];
    needle_error err;
    size_t count = 0;
    line[strcspn(line, "\n")] = '\0';
    while (line && count < MOST_WORDS - 1)
        words[count++] = strsep(&line, "\t");
    words[count] = NULL;
    needle_hooks hooks = {.struct_size = sizeof hooks, .log = on_log, .cancelled = is_cancelled};
    needle__control_init(&control, &hooks, timeout_ms, NULL);
    answer.size = warnings.size = 0;
    needle__buf_byte(&answer, '{');
    needle_status st = dispatch(words, &err);
    needle__json_text(&answer, "code", needle_status_name(st));
    needle__json_text(&answer, "message", st == NEEDLE_OK ? "" : err.message);
    needle__json_text(&answer, "warnings", needle__buf_string(&warnings));
    printf("%s}\n", needle__buf_string(&answer));
    fflush(stdout);
}

int main(void)
{
    char *line = NULL;
    size_t room = 0;
    if (needle_store_open(NULL, &store, NULL) != NEEDLE_OK ||
        needle_store_open(NULL, &local, NULL) != NEEDLE_OK)
        return 1;
    while (getline(&line, &room, stdin) > 0)
        serve(line);
    free(line);
    needle_store_close(store);
    needle_store_close(local);
    needle__buf_release(&answer);
    needle__buf_release(&warnings);
    return 0;
}
