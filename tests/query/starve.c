/* `starve ROOT KEY KEY` looks the keys up in several ways, and fails each allocation of each way in turn. A
 * lookup must then give the right answer or NEEDLE_ENOMEM, and must not spoil the next one. It prints the
 * number of failures that it caused. `starve ROOT KEY KEY STEP` is for large results: it takes only the
 * first way, and fails every STEP-th allocation. */
#include <sched.h>
#include <stdio.h>

#include <needle/query.h>

#include "base/hash.h"
#include "base/memory.h"
#include "query/read/reader.h"

typedef enum { WRITE_JSON, WRITE_ARROW, STREAM, STAGES, EXPLAIN, COVERING } method;

typedef struct {
    method how;
    uint64_t index_flags;
    needle_query_options options;
} way;

static const char *const untils[] = {"-1", "40"}; /* the first key then has no rows */

static const way ways[] = {
    {WRITE_ARROW, NEEDLE_INDEX_NO_CACHE, {.offset = 1}},
    {WRITE_JSON, 0, {.since = "3", .order = NEEDLE_ORDER_DESC, .limit = 5}},
    {WRITE_ARROW, 0, {.goal = NEEDLE_PLAN_FEWEST_ROUNDS}},
    {STREAM, NEEDLE_INDEX_NO_CACHE, {.flags = NEEDLE_QUERY_NO_VERIFY}},
    {STAGES, NEEDLE_INDEX_NO_CACHE, {.goal = NEEDLE_PLAN_FEWEST_BYTES}},
    {WRITE_JSON, 0, {.where = "number % 7 = 1 OR text LIKE '%9'", .order = NEEDLE_ORDER_ASC, .limit = 2}},
    {STAGES, NEEDLE_INDEX_NO_CACHE, {.where = "length(nested) > 0", .since = "3", .limit = 3}},
    {WRITE_JSON, 0, {.where = "number > 9", .since = "3", .limit = 3, .goal = NEEDLE_PLAN_FEWEST_ROUNDS}},
    {STREAM, 0, {.position_column = "position", .flags = NEEDLE_QUERY_KEEP_MISSING, .untils = untils}},
    {WRITE_ARROW,
     NEEDLE_INDEX_NO_CACHE,
     {.order = NEEDLE_ORDER_DESC, .limit = 1, .flags = NEEDLE_QUERY_KEEP_MISSING, .untils = untils}},
    {WRITE_JSON, 0, {.where = "timestamp > 20", .offset = 1, .limit = 9}},
    {EXPLAIN, 0, {.until = "40"}},
    {COVERING, 0, {.since = "3", .flags = NEEDLE_QUERY_COVERING_ONLY}},
};

/* Sums up output as far as its timings, which vary. */
static int digest_bytes(void *context, const void *data, size_t size)
{
    const char *timings = memmem(data, size, "\"timings\"", strlen("\"timings\""));
    uint64_t *digest = context;
    *digest = needle__hash(data, timings ? (size_t)(timings - (const char *)data) : size, *digest);
    return 0;
}

static void digest_array(const struct ArrowArray *array, uint64_t *digest)
{
    digest_bytes(digest, &array->length, sizeof array->length);
    digest_bytes(digest, &array->null_count, sizeof array->null_count);
    for (int64_t i = 0; i < array->n_children; i++)
        digest_array(array->children[i], digest);
}

static bool take_batch(struct ArrowArray *batch, uint64_t *digest)
{
    if (!batch->release)
        return false;
    digest_array(batch, digest);
    batch->release(batch);
    return true;
}

static needle_status run_stream(needle_query *query, uint64_t *digest, needle_error *err)
{
    struct ArrowArrayStream stream;
    struct ArrowSchema schema;
    struct ArrowArray batch;
    NEEDLE__TRY(needle_query_stream(query, &stream, err));
    int code = stream.get_schema(&stream, &schema);
    if (code == 0)
        schema.release(&schema);
    while (code == 0 && (code = stream.get_next(&stream, &batch)) == 0 && take_batch(&batch, digest))
        continue;
    needle_status st = code == 0 ? NEEDLE_OK : needle_stream_error(&stream, err);
    stream.release(&stream);
    return st;
}

static needle_status run_stages(needle_query *query, uint64_t *digest, needle_error *err)
{
    for (needle_step step = NEEDLE_STEP_NEED_MORE; step != NEEDLE_STEP_END;) {
        struct ArrowArray batch;
        NEEDLE__TRY(needle_query_fetch(query, err));
        NEEDLE__TRY(needle_query_decode(query, &batch, &step, err));
        take_batch(&batch, digest);
    }
    return NEEDLE_OK;
}

static needle_status run_explain(needle_query *query, uint64_t *digest, needle_error *err)
{
    char *report;
    NEEDLE__TRY(needle_query_explain(query, &report, err));
    digest_bytes(digest, report, strlen(report));
    needle_free(report);
    return NEEDLE_OK;
}

static needle_status run_covering(needle_query *query, const needle_output *output, needle_error *err)
{
    struct ArrowArrayStream values;
    NEEDLE__TRY(needle_query_covering(query, &values, err));
    return needle_stream_write(&values, output, err);
}

static needle_status look_up(needle_index *index, const needle_text *keys, const way *w, uint64_t *digest,
                             needle_error *err)
{
    needle_query *query;
    needle_query_options options = w->options;
    needle_output output = {sizeof output, digest_bytes, digest,
                            w->how == WRITE_JSON ? NEEDLE_FORMAT_JSON : NEEDLE_FORMAT_ARROW, 0};
    options.struct_size = sizeof options;
    *digest = 0;
    NEEDLE__TRY(needle_index_lookup(index, keys, 2, &options, &query, err));
    if (w->how == STREAM)
        return run_stream(query, digest, err);
    needle_status st;
    switch (w->how) {
    case STAGES:
        st = run_stages(query, digest, err);
        break;
    case EXPLAIN:
        st = run_explain(query, digest, err);
        break;
    case COVERING:
        st = run_covering(query, &output, err);
        break;
    default:
        st = needle_query_write(query, &output, err);
    }
    needle_query_close(query);
    return st;
}

static void require(bool holds, const way *w, int64_t nth, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "way %td, allocation %ld: %s\n", w - ways, nth, what);
    exit(1);
}

/* Each try starts with a new handle and a new reader, so that it makes the same allocations. */
static int64_t starve(const char *root, const needle_text *keys, const way *w, int64_t step)
{
    uint64_t expected = 0, digest;
    for (int64_t nth = 0;; nth += step) {
        needle_error err;
        needle_index *index;
        needle_index_options options = {.struct_size = sizeof options, .flags = w->index_flags};
        require(needle_index_open(root, &options, &index, &err) == NEEDLE_OK, w, nth, err.message);
        needle__reader_free(needle__reader_take());

        needle__fail_allocation(nth);
        needle_status st = look_up(index, keys, w, &digest, &err);
        bool spared = needle__fail_allocation(0) > 0;
        expected = nth == 0 ? digest : expected;
        require(st == NEEDLE_OK || (st == NEEDLE_ENOMEM && !spared), w, nth, err.message);
        require(st != NEEDLE_OK || digest == expected, w, nth, "the answer differs");

        require(look_up(index, keys, w, &digest, &err) == NEEDLE_OK, w, nth, err.message);
        require(digest == expected, w, nth, "the next answer differs");
        needle_index_close(index);
        if (spared)
            return nth / step - 1;
    }
}

int main(int argc, char **argv)
{
    if (argc != 4 && argc != 5)
        return 2;
    cpu_set_t here; /* readers are pooled by core */
    CPU_ZERO(&here);
    CPU_SET(sched_getcpu(), &here);
    sched_setaffinity(0, sizeof here, &here);

    needle_text keys[] = {{argv[2], strlen(argv[2])}, {argv[3], strlen(argv[3])}};
    int64_t failures = 0;
    if (argc == 5)
        failures = starve(argv[1], keys, ways, strtol(argv[4], NULL, 10));
    for (size_t i = 0; argc == 4 && i < NEEDLE__COUNT(ways); i++)
        failures += starve(argv[1], keys, &ways[i], 1);
    printf("%ld\n", failures);
    return 0;
}
