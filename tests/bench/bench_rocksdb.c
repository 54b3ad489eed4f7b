/* Lookups through the C API beside RocksDB gets of the same rows. bench_prepare.py and
 * bench_include.py run it.
 *
 *     bench_rocksdb load DB SORTED.parquet    one value a key, holding all its rows
 *     bench_rocksdb uncached DB INDEX <KEYS   prints, for each key: our ns, RocksDB's ns, our bytes
 *     bench_rocksdb cached DB INDEX <KEYS     the same, once Needle alone has looked every key up
 *
 * Names after INDEX choose the columns, of which the first must be the key.
 * Both sides keep their default settings, except that `uncached` turns Needle's cache off. */
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <needle/needle.h>
#include <rocksdb/c.h>

enum { BATCH = 50, KEY_SIZE = 256, MOST_BATCHES = 64, MOST_KEYS = 10000 };

static needle_error err;
static char *rocks_error;
static needle_query_options query_options = {.struct_size = sizeof query_options};

static void require(bool ok, const char *what)
{
    if (!ok) {
        fprintf(stderr, "%s: %s%s\n", what, err.message, rocks_error ? rocks_error : "");
        exit(1);
    }
}

static uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static bool bit(const void *bits, int64_t i)
{
    return ((const uint8_t *)bits)[i / 8] >> i % 8 & 1;
}

static needle_text text_at(const struct ArrowArray *column, int64_t row)
{
    const int32_t *offsets = (const int32_t *)column->buffers[1] + column->offset + row;
    return (needle_text){(const char *)column->buffers[2] + offsets[0], (size_t)(offsets[1] - offsets[0])};
}

/* All but the key of a row of the reference lake: for each value a length byte, 255 for a null, and its
 * bytes. */
static void pack_row(const struct ArrowSchema *schema, const struct ArrowArray *batch, int64_t row, FILE *out)
{
    for (int64_t i = 1; i < batch->n_children; i++) {
        const struct ArrowArray *column = batch->children[i];
        char kind = schema->children[i]->format[0], flag = 0;
        int64_t at = column->offset + row;
        size_t width = kind == 'i' ? 4 : 8;
        if (column->null_count > 0 && !bit(column->buffers[0], at)) {
            fputc(255, out);
            continue;
        }
        if (kind == 'b')
            flag = bit(column->buffers[1], at);
        needle_text value = {&flag, 1};
        if (kind == 'u')
            value = text_at(column, row);
        else if (kind != 'b')
            value = (needle_text){(const char *)column->buffers[1] + at * width, width};
        fputc((int)value.size, out);
        fwrite(value.data, 1, value.size, out);
    }
}

typedef struct {
    rocksdb_t *db;
    rocksdb_writeoptions_t *options;
    char key[KEY_SIZE];
    FILE *rows;
    char *value;
    size_t size;
} loader;

static void put_key(loader *l)
{
    fflush(l->rows);
    if (l->key[0])
        rocksdb_put(l->db, l->options, l->key, strlen(l->key), l->value, l->size, &rocks_error);
    require(!rocks_error, "put");
    rewind(l->rows);
}

static void load(rocksdb_t *db, const char *path)
{
    loader l = {.db = db, .options = rocksdb_writeoptions_create()};
    struct ArrowArrayStream stream;
    struct ArrowSchema schema;
    l.rows = open_memstream(&l.value, &l.size);
    rocksdb_writeoptions_disable_WAL(l.options, 1);
    require(l.rows && !needle_parquet_read(path, NULL, &stream, &err) && !stream.get_schema(&stream, &schema),
            path);
    for (struct ArrowArray batch;; batch.release(&batch)) {
        require(!stream.get_next(&stream, &batch), path);
        if (!batch.release)
            break;
        for (int64_t row = 0; row < batch.length; row++) {
            needle_text key = text_at(batch.children[0], row);
            if (key.size != strlen(l.key) || memcmp(key.data, l.key, key.size) != 0) {
                put_key(&l);
                snprintf(l.key, sizeof l.key, "%.*s", (int)key.size, key.data);
            }
            pack_row(&schema, &batch, row, l.rows);
        }
    }
    put_key(&l);
    rocksdb_compact_range(db, NULL, 0, NULL, 0);
}

typedef struct {
    const char *key;
    struct ArrowSchema schema;
    struct ArrowArray batches[MOST_BATCHES];
    size_t batch_count;
    char *value;
    size_t size;
    uint64_t our_ns, their_ns;
} trial;

static void time_ours(needle_index *index, trial *t)
{
    needle_text key = {t->key, strlen(t->key)};
    struct ArrowArrayStream stream;
    uint64_t start = now_ns();
    require(!needle_query_run(index, &key, 1, &query_options, &stream, &err) &&
                !stream.get_schema(&stream, &t->schema),
            t->key);
    for (t->batch_count = 0;; t->batch_count++) {
        require(t->batch_count < MOST_BATCHES && !stream.get_next(&stream, &t->batches[t->batch_count]),
                t->key);
        if (!t->batches[t->batch_count].release)
            break;
    }
    stream.release(&stream);
    t->our_ns = now_ns() - start;
}

static uint64_t bytes_read(needle_index *index, const char *text)
{
    needle_text key = {text, strlen(text)};
    needle_query *query;
    struct ArrowArray batch = {0};
    char *report;
    require(!needle_index_lookup(index, &key, 1, &query_options, &query, &err), text);
    while (!needle_query_next(query, &batch, &err) && batch.release)
        batch.release(&batch);
    require(!needle_query_report(query, &report, &err), text);
    uint64_t bytes = strtoull(strchr(strstr(report, "\"bytes_ranged\""), ':') + 1, NULL, 10);
    needle_free(report);
    needle_query_close(query);
    return bytes;
}

static void compare_and_print(needle_index *index, trial *t)
{
    char *packed = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&packed, &size);
    require(out, "memory");
    for (struct ArrowArray *batch = t->batches; batch < t->batches + t->batch_count; batch++) {
        for (int64_t row = 0; row < batch->length; row++)
            pack_row(&t->schema, batch, row, out);
        batch->release(batch);
    }
    fclose(out);
    require(t->value && size == t->size && memcmp(packed, t->value, size) == 0, "the rows differ");
    printf("%" PRIu64 " %" PRIu64 " %" PRIu64 "\n", t->our_ns, t->their_ns, bytes_read(index, t->key));
    t->schema.release(&t->schema);
    rocksdb_free(t->value);
    free(packed);
}

static void measure(rocksdb_t *db, const char *root, bool cached)
{
    static char keys[MOST_KEYS][KEY_SIZE];
    static trial trials[BATCH];
    size_t key_count = 0;
    needle_index *index;
    needle_index_options options = {sizeof options, .flags = cached ? 0 : NEEDLE_INDEX_NO_CACHE};
    rocksdb_readoptions_t *read = rocksdb_readoptions_create();
    require(!needle_index_open(root, &options, &index, &err), root);
    while (key_count < MOST_KEYS && scanf("%255s", keys[key_count]) == 1)
        key_count++;
    for (size_t i = 0; cached && i < key_count; i++)
        bytes_read(index, keys[i]);
    for (size_t first = 0; first < key_count; first += BATCH) {
        trial *end = trials + (key_count - first < BATCH ? key_count - first : BATCH);
        for (trial *t = trials; t < end; t++) {
            t->key = keys[first + (size_t)(t - trials)];
            time_ours(index, t);
        }
        for (trial *t = trials; t < end; t++) {
            uint64_t start = now_ns();
            t->value = rocksdb_get(db, read, t->key, strlen(t->key), &t->size, &rocks_error);
            t->their_ns = now_ns() - start;
        }
        for (trial *t = trials; t < end; t++)
            compare_and_print(index, t);
    }
    needle_index_close(index);
}

int main(int argc, char **argv)
{
    require(argc >= 4,
            "usage: bench_rocksdb load DB SORTED.parquet | cached|uncached DB INDEX [COLUMN]... <KEYS");
    query_options.columns = (const char *const *)argv + 4;
    query_options.column_count = (size_t)argc - 4;
    rocksdb_options_t *options = rocksdb_options_create();
    rocksdb_options_set_create_if_missing(options, 1);
    rocksdb_t *db = rocksdb_open(options, argv[2], &rocks_error);
    require(!rocks_error, argv[2]);
    if (strcmp(argv[1], "load") == 0)
        load(db, argv[3]);
    else
        measure(db, argv[3], strcmp(argv[1], "cached") == 0);
    rocksdb_close(db);
    return 0;
}
