#include "source/directory/spark_log.h"

#include <cjson/cJSON.h>
#include <inttypes.h>

#include "base/memory.h"
#include "base/system.h"
#include "store/uri.h"

#define SINK_FOLDER "/" NEEDLE__SINK_LOG "/"
#define STARTED "_started_"
#define COMMITTED "_committed_"
#define JOB_MARK "-tid-"
#define DIGITS "0123456789"

enum { LARGEST_LOG = 2 << 29, REMOTE_READS_AT_ONCE = 16 };

/* A set of strings: add all, then sort, then ask. */
typedef struct {
    const char **items;
    size_t count, capacity;
} set;

typedef struct {
    needle_store *store;
    const needle__control *control;
    needle__arena arena;
    needle__buf scratch;
    set logs;           /* all files of logs */
    set wanted;         /* those that must be read */
    needle__buf *texts; /* one for each of those */
    set sinks;          /* the folders of streaming sinks, each with its slash */
    set added, removed; /* a folder of a sink or a job, and a file's own name */
} reader;

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static needle_status set_add(set *s, const char *text, needle_error *err)
{
    if (!text || !NEEDLE__GROW(s->items, s->capacity, s->count + 1))
        return needle__no_memory(err);
    s->items[s->count++] = text;
    return NEEDLE_OK;
}

static void set_sort(set *s)
{
    if (s->count > 1)
        qsort((void *)s->items, s->count, sizeof *s->items, compare_strings);
}

static bool set_has(const set *s, const char *text)
{
    return s->count > 0 &&
           bsearch((const void *)&text, (const void *)s->items, s->count, sizeof text, compare_strings);
}

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

bool needle__spark_log_has(const char *path)
{
    return strstr(path, SINK_FOLDER) || starts_with(base_name(path), STARTED) ||
           starts_with(base_name(path), COMMITTED);
}

/* The folder that a file of a log speaks of, with its slash. */
static needle_text folder_of(const char *log)
{
    const char *sink = strstr(log, SINK_FOLDER);
    return (needle_text){log, (size_t)((sink ? sink + 1 : base_name(log)) - log)};
}

/* Lasts until the next call. */
static const char *join(reader *r, needle_text folder, const char *start, needle_text rest)
{
    r->scratch.size = 0;
    needle__buf_printf(&r->scratch, "%.*s%s%.*s", (int)folder.size, folder.data, start, (int)rest.size,
                       rest.data);
    return needle__buf_string(&r->scratch);
}

static const char *join_name(reader *r, needle_text folder, const char *path)
{
    return join(r, folder, base_name(path), (needle_text){"", 0});
}

/* The number of a sink's batch, or -1 for another file. */
static int64_t batch_of(const char *log, bool *compact)
{
    const char *name = base_name(log), *rest = name + strspn(name, DIGITS);
    *compact = strcmp(rest, ".compact") == 0;
    return rest > name && (*compact || !*rest) ? strtoll(name, NULL, 10) : -1;
}

static int compare_batches(const void *a, const void *b)
{
    bool compact;
    int64_t left = batch_of(*(const char *const *)a, &compact);
    int64_t right = batch_of(*(const char *const *)b, &compact);
    return (left > right) - (left < right);
}

/* Puts the wanted batches from position `first` on in order. Without one of them, its files would silently
 * be left out. */
static needle_status check_batches(reader *r, size_t first, int64_t expected, needle_error *err)
{
    bool compact;
    if (r->wanted.count > first)
        qsort((void *)(r->wanted.items + first), r->wanted.count - first, sizeof *r->wanted.items,
              compare_batches);
    for (size_t i = first; i < r->wanted.count; i++) {
        const char *log = r->wanted.items[i];
        if (batch_of(log, &compact) - (int64_t)(i - first) != expected)
            return needle__fail(err, NEEDLE_ENOTFOUND,
                                "%.*s%" PRId64
                                " is missing from Spark's log of commits, so it is unknown which files "
                                "count; restore it, or remove the log to take them all",
                                (int)(base_name(log) - log), log, expected + (int64_t)(i - first));
    }
    return NEEDLE_OK;
}

/* Wants the newest compact batch of the sink whose files start at *at, and all later ones. */
static needle_status choose_batches(reader *r, size_t *at, needle_error *err)
{
    needle_text folder = folder_of(r->logs.items[*at]);
    size_t first = *at, prefix = folder.size + strlen(NEEDLE__SINK_LOG "/");
    int64_t newest = -1;
    bool compact;
    for (; *at < r->logs.count && strncmp(r->logs.items[*at], folder.data, prefix) == 0; ++*at) {
        int64_t batch = batch_of(r->logs.items[*at], &compact);
        if (compact)
            newest = NEEDLE__MAX(newest, batch);
    }
    size_t first_wanted = r->wanted.count;
    for (size_t i = first; i < *at; i++) {
        int64_t batch = batch_of(r->logs.items[i], &compact);
        if (batch > newest || (batch >= 0 && batch == newest && compact))
            NEEDLE__TRY(set_add(&r->wanted, r->logs.items[i], err));
    }
    NEEDLE__TRY(check_batches(r, first_wanted, NEEDLE__MAX(newest, 0), err));
    return set_add(&r->sinks, needle__arena_copy(&r->arena, folder.data, folder.size), err);
}

static needle_status choose_logs(reader *r, needle_error *err)
{
    for (size_t at = 0; at < r->logs.count;) {
        const char *log = r->logs.items[at];
        if (strstr(log, SINK_FOLDER)) {
            NEEDLE__TRY(choose_batches(r, &at, err));
            continue;
        }
        if (starts_with(base_name(log), COMMITTED))
            NEEDLE__TRY(set_add(&r->wanted, log, err));
        at++;
    }
    return NEEDLE_OK;
}

static needle_status fetch(void *context, size_t task, size_t worker, needle_error *err)
{
    (void)worker;
    const reader *r = context;
    NEEDLE__TRY(needle__control_check(r->control, err));
    return needle__store_get(r->store, r->wanted.items[task], LARGEST_LOG, &r->texts[task], NULL, r->control,
                             err);
}

static needle_status damaged(const char *log, needle_error *err)
{
    return needle__fail(
        err, NEEDLE_ECORRUPT,
        "%s: Spark's log of commits is damaged or still being written, so it is unknown which files "
        "count; try again, or remove the log to take them all",
        needle__uri_show(log).text);
}

static needle_status add_name(reader *r, set *names, const char *log, const cJSON *path, needle_error *err)
{
    if (!cJSON_IsString(path))
        return damaged(log, err);
    needle_text folder = folder_of(log);
    char *name = needle__arena_text(&r->arena, join_name(r, folder, cJSON_GetStringValue(path)));
    NEEDLE__TRY(needle__buf_status(&r->scratch, err));
    if (name && strstr(log, SINK_FOLDER) && !needle__uri_decode(name + folder.size)) /* a sink writes URIs */
        return damaged(log, err);
    return set_add(names, name, err);
}

/* A sink's files have random names, so those identify them, also after the folder has moved. */
static needle_status read_batch(reader *r, const char *log, const char *text, needle_error *err)
{
    if (!starts_with(text, "v1") || strspn(text + 1, DIGITS) > 1)
        return damaged(log, err);
    for (const char *line = strchrnul(text, '\n'); *(line += strspn(line, "\r\n"));
         line = strchrnul(line, '\n')) {
        cJSON *json = cJSON_ParseWithLength(line, strcspn(line, "\n"));
        const char *action = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(json, "action"));
        set *names = action && strcmp(action, "delete") == 0 ? &r->removed : &r->added;
        needle_status st = add_name(r, names, log, cJSON_GetObjectItemCaseSensitive(json, "path"), err);
        cJSON_Delete(json);
        NEEDLE__TRY(st);
    }
    return NEEDLE_OK;
}

static needle_status add_names(reader *r, set *names, const char *log, const cJSON *list, needle_error *err)
{
    if (!list || !cJSON_IsArray(list))
        return damaged(log, err);
    for (const cJSON *item = list->child; item; item = item->next)
        NEEDLE__TRY(add_name(r, names, log, item, err));
    return NEEDLE_OK;
}

static needle_status read_commit(reader *r, const char *log, const char *text, needle_error *err)
{
    cJSON *json = cJSON_Parse(text);
    needle_status st = add_names(r, &r->added, log, cJSON_GetObjectItemCaseSensitive(json, "added"), err);
    if (st == NEEDLE_OK)
        st = add_names(r, &r->removed, log, cJSON_GetObjectItemCaseSensitive(json, "removed"), err);
    cJSON_Delete(json);
    return st;
}

static needle_status read_logs(reader *r, needle__bytes logs, needle_error *err)
{
    for (size_t at = 0; at < logs.left; at += strlen((const char *)logs.next + at) + 1)
        NEEDLE__TRY(set_add(&r->logs, (const char *)logs.next + at, err));
    set_sort(&r->logs);
    NEEDLE__TRY(choose_logs(r, err));
    r->texts = needle__calloc(r->wanted.count, sizeof *r->texts);
    if (!r->texts)
        return needle__no_memory(err);
    size_t threads = needle__uri_is_local((const char *)logs.next) ? 1 : REMOTE_READS_AT_ONCE;
    NEEDLE__TRY(needle__parallel(r->wanted.count, threads, fetch, r, err));
    for (size_t i = 0; i < r->wanted.count; i++) {
        const char *log = r->wanted.items[i], *text = needle__buf_string(&r->texts[i]);
        NEEDLE__TRY(needle__buf_status(&r->texts[i], err));
        NEEDLE__TRY(strstr(log, SINK_FOLDER) ? read_batch(r, log, text, err)
                                             : read_commit(r, log, text, err));
    }
    set_sort(&r->added);
    set_sort(&r->removed);
    return NEEDLE_OK;
}

static bool counts(reader *r, const char *uri)
{
    for (size_t i = 0; i < r->sinks.count; i++) {
        const char *sink = r->sinks.items[i];
        if (!starts_with(uri, sink))
            continue;
        const char *name = join_name(r, (needle_text){sink, strlen(sink)}, uri);
        return set_has(&r->added, name) && !set_has(&r->removed, name);
    }
    if (set_has(&r->removed, uri))
        return false;
    const char *mark = strstr(base_name(uri), JOB_MARK);
    if (!mark || set_has(&r->added, uri))
        return true;
    /* Old markers are cleaned up, so a job that has none was committed. */
    needle_text job = {mark + strlen(JOB_MARK), strspn(mark + strlen(JOB_MARK), DIGITS)};
    return !set_has(&r->logs, join(r, folder_of(uri), STARTED, job)) &&
           !set_has(&r->logs, join(r, folder_of(uri), COMMITTED, job));
}

static needle_status remove_uncounted(reader *r, needle__source *source, needle_error *err)
{
    size_t kept = 0;
    const char *example = NULL;
    for (size_t i = 0; i < source->file_count; i++) {
        if (counts(r, source->files[i].uri))
            source->files[kept++] = source->files[i];
        else
            example = source->files[i].uri;
    }
    NEEDLE__TRY(needle__buf_status(&r->scratch, err));
    if (example)
        needle__control_log(
            r->control, NEEDLE_LOG_WARNING,
            "left out %zu of the files, such as %s, which Spark's log of commits does not count",
            source->file_count - kept, needle__uri_show(example).text);
    source->file_count = kept;
    return NEEDLE_OK;
}

needle_status needle__spark_log_apply(needle__source *source, needle__bytes logs, needle_store *store,
                                      const needle__control *control, needle_error *err)
{
    if (logs.left == 0)
        return NEEDLE_OK;
    reader r = {.store = store, .control = control};
    needle_status st = read_logs(&r, logs, err);
    if (st == NEEDLE_OK)
        st = remove_uncounted(&r, source, err);
    for (size_t i = 0; r.texts && i < r.wanted.count; i++)
        needle__buf_release(&r.texts[i]);
    free(r.texts);
    const set *sets[] = {&r.logs, &r.wanted, &r.sinks, &r.added, &r.removed};
    for (size_t i = 0; i < NEEDLE__COUNT(sets); i++)
        free((void *)sets[i]->items);
    needle__buf_release(&r.scratch);
    needle__arena_release(&r.arena);
    return st;
}
