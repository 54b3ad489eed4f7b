/* The events are an Arrow C Stream, built by hand as any producer without an Arrow library would. Each value
 * is a hash of the seed and its row, so a batch needs no state but its first row's number. */
#include "support/sample.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DAY, USER, TIMESTAMP, TRACK, DURATION, COUNTRY, CONTEXT, SKIPPED, COLUMNS };
enum {
    BATCH_ROWS = 4096,
    VALUE_BYTES = 40, /* room for the longest value */
    SESSION_ROWS = 8,
    TRACKS = 1000000,
    FIRST_DAY = 19723, /* 2024-01-01 */
    DAY_MS = 86400000
};

static const struct {
    const char *name, *format;
} columns[COLUMNS] = {
    {"day", "tdD"},       {CLI_SAMPLE_KEY, "u"}, {"timestamp", "tsm:UTC"}, {"track_uri", "u"},
    {"duration_ms", "i"}, {"country", "u"},      {"context", "u"},         {"skipped", "b"},
};

typedef struct {
    cli_sample sample;
    uint64_t next_row;
} events;

/* A schema or a batch is one allocation, which its root frees. Only libneedle reads them, and it never moves
 * a child out. */
typedef struct {
    struct ArrowSchema children[COLUMNS], *pointers[COLUMNS];
} schema_memory;

typedef struct {
    struct ArrowArray children[COLUMNS], *pointers[COLUMNS];
    const void *buffers[COLUMNS + 1][3];
    uint8_t validity[COLUMNS][BATCH_ROWS / 8];
    int32_t offsets[COLUMNS][BATCH_ROWS + 1];
    _Alignas(8) char data[COLUMNS][BATCH_ROWS * VALUE_BYTES];
} batch_memory;

/* SplitMix64's finalizer. */
static uint64_t mix(uint64_t a, uint64_t b)
{
    uint64_t z = a + (b + 1) * UINT64_C(0x9e3779b97f4a7c15);
    z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
    return z ^ z >> 31;
}

/* A number below `limit`; each squaring favours the low ones more. */
static uint64_t skewed(uint64_t hash, uint64_t limit, int squarings)
{
    uint64_t fraction = hash >> 32;
    while (squarings-- > 0)
        fraction = fraction * fraction >> 32;
    return fraction * limit >> 32;
}

static void put_text(batch_memory *m, int column, size_t row, const char *text)
{
    int32_t start = m->offsets[column][row], size = text ? (int32_t)strlen(text) : 0;
    memcpy(m->data[column] + start, text ? text : "", (size_t)size);
    m->offsets[column][row + 1] = start + size;
    m->validity[column][row / 8] |= (uint8_t)((text != NULL) << row % 8);
    m->children[column].null_count += text == NULL;
}

static void put_track(batch_memory *m, size_t row, uint64_t track)
{
    static const char digits[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    char uri[VALUE_BYTES] = "music:track:";
    for (size_t i = strlen(uri), end = i + 22; i < end; i++)
        uri[i] = digits[mix(track, i) % (sizeof digits - 1)];
    put_text(m, TRACK, row, uri);
}

static void put_event(const cli_sample *sample, uint64_t number, batch_memory *m, size_t row)
{
    static const char *const countries[] = {"US", "BR", "DE", "GB", "MX", "IN", "SE", "PL", "JP", "FR"};
    static const char *const contexts[] = {"playlist", "album", "radio", "search", NULL};
    uint64_t seed = mix(sample->seed, 0), session = mix(seed, number / SESSION_ROWS);
    uint64_t event = mix(session, number), user = skewed(session, sample->users, 1);
    int32_t day = FIRST_DAY + (int32_t)(number / sample->rows);
    int64_t time = (int64_t)day * DAY_MS + (int64_t)(mix(event, TIMESTAMP) % DAY_MS);
    int32_t duration = 1000 + (int32_t)(mix(event, DURATION) % 419000);
    char name[VALUE_BYTES];
    snprintf(name, sizeof name, "user_%04" PRIu64, user);

    memcpy(m->data[DAY] + row * sizeof day, &day, sizeof day);
    put_text(m, USER, row, name);
    memcpy(m->data[TIMESTAMP] + row * sizeof time, &time, sizeof time);
    put_track(m, row, mix(seed, skewed(mix(event, TRACK), TRACKS, 2)));
    memcpy(m->data[DURATION] + row * sizeof duration, &duration, sizeof duration);
    put_text(m, COUNTRY, row, countries[mix(user, COUNTRY) % 10]);
    put_text(m, CONTEXT, row, contexts[mix(event, CONTEXT) % 5]);
    ((uint8_t *)m->data[SKIPPED])[row / 8] |= (uint8_t)((mix(event, SKIPPED) % 10 < 3) << row % 8);
}

static void release_schema(struct ArrowSchema *schema)
{
    free(schema->private_data);
    schema->release = NULL;
}

static void release_array(struct ArrowArray *array)
{
    free(array->private_data);
    array->release = NULL;
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out)
{
    (void)stream;
    schema_memory *m = calloc(1, sizeof *m);
    if (!m)
        return ENOMEM;
    for (size_t i = 0; i < COLUMNS; i++) {
        m->children[i] = (struct ArrowSchema){columns[i].format, columns[i].name,
                                              .flags = ARROW_FLAG_NULLABLE, .release = release_schema};
        m->pointers[i] = &m->children[i];
    }
    *out = (struct ArrowSchema){"+s",
                                "",
                                .n_children = COLUMNS,
                                .children = m->pointers,
                                .release = release_schema,
                                .private_data = m};
    return 0;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out)
{
    events *e = stream->private_data;
    uint64_t left = e->sample.days * e->sample.rows - e->next_row;
    int64_t rows = left < BATCH_ROWS ? (int64_t)left : BATCH_ROWS;
    *out = (struct ArrowArray){0};
    batch_memory *m = rows > 0 ? calloc(1, sizeof *m) : NULL;
    if (!m)
        return rows > 0 ? ENOMEM : 0;
    for (size_t i = 0; i < COLUMNS; i++) {
        bool text = columns[i].format[0] == 'u';
        m->buffers[i][0] = text ? m->validity[i] : NULL;
        m->buffers[i][1] = text ? (const void *)m->offsets[i] : m->data[i];
        m->buffers[i][2] = m->data[i];
        m->children[i] = (struct ArrowArray){rows, .n_buffers = text ? 3 : 2, .buffers = m->buffers[i],
                                             .release = release_array};
        m->pointers[i] = &m->children[i];
    }
    for (size_t row = 0; row < (size_t)rows; row++)
        put_event(&e->sample, e->next_row++, m, row);
    *out = (struct ArrowArray){rows,
                               .n_buffers = 1,
                               .n_children = COLUMNS,
                               .buffers = m->buffers[COLUMNS],
                               .children = m->pointers,
                               .release = release_array,
                               .private_data = m};
    return 0;
}

static const char *get_last_error(struct ArrowArrayStream *stream)
{
    (void)stream;
    return "out of memory";
}

static void release_stream(struct ArrowArrayStream *stream)
{
    stream->release = NULL;
}

cli_sample cli_sample_settings(const cli_args *args)
{
    return (cli_sample){cli_number(args, "files", 4), cli_number(args, "rows", 50000),
                        cli_number(args, "users", 10000), cli_number(args, "seed", 1)};
}

needle_status cli_sample_write(const cli_sample *sample, const char *out, needle_prepare_options opts,
                               char **report, needle_error *err)
{
    events source = {.sample = *sample};
    struct ArrowArrayStream stream = {get_schema, get_next, get_last_error, release_stream, &source};
    needle_index_spec spec = {sizeof spec, &columns[USER].name, .key_column_count = 1};
    opts.partition_columns = &columns[DAY].name;
    opts.partition_column_count = 1;
    return needle_prepare_arrow(&stream, out, &spec, &opts, report, err);
}
