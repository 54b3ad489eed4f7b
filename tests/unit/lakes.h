/* Tiny lakes in a temporary folder, written by hand so that no optional part of the library is needed.
 *
 * File number f has two int64 columns with field ids 1 and 2. Its row r holds k = (r / 3 + f) % keys and v =
 * r. */
#ifndef NEEDLE_TESTS_LAKES_H
#define NEEDLE_TESTS_LAKES_H

#include "unit.h"

#include <ftw.h>
#include <stdio.h>

#include "base/memory.h"
#include "index/read/find.h"
#include "index/read/snapshot.h"

typedef struct {
    char folder[256], data[300], root[300];
    size_t files, rows, keys;
} tiny_lake;

/* A field of Thrift's compact protocol: `step` from the last one's id, and its type. */
static inline void thrift_number(needle__buf *out, unsigned step, unsigned type, uint64_t value)
{
    needle__buf_byte(out, (uint8_t)(step << 4 | type));
    needle__buf_varint(out, value << 1);
}

static inline int64_t lake_key(const tiny_lake *lake, size_t file, size_t row)
{
    return (int64_t)((row / 3 + file) % lake->keys);
}

static inline void write_lake_file(const tiny_lake *lake, size_t file)
{
    enum { I32 = 5, I64 = 6 };
    needle__buf out = {0};
    size_t starts[3];
    needle__buf_text(&out, "PAR1");
    for (int column = 0; column < 2; column++) {
        starts[column] = out.size;
        thrift_number(&out, 1, I32, 0); /* a data page, and its two sizes */
        thrift_number(&out, 1, I32, 8 * lake->rows);
        thrift_number(&out, 1, I32, 8 * lake->rows);
        needle__buf_byte(&out, 0x2c);
        thrift_number(&out, 1, I32, lake->rows);
        needle__buf_append(&out, "\x15\x00\x15\x06\x15\x06\x00\x00", 8); /* PLAIN, with RLE levels */
        for (size_t row = 0; row < lake->rows; row++)
            needle__buf_append(&out, &(int64_t){column ? (int64_t)row : lake_key(lake, file, row)}, 8);
    }
    starts[2] = out.size;
    needle__buf_append(&out, "\x15\x02\x19\x3c\x48\x01s\x15\x04\x00", 10); /* the version, and the schema */
    needle__buf_append(&out, "\x15\x04\x25\x00\x18\x01k\x55\x02\x00", 10);
    needle__buf_append(&out, "\x15\x04\x25\x00\x18\x01v\x55\x04\x00", 10);
    thrift_number(&out, 1, I64, lake->rows);
    needle__buf_text(&out, "\x19\x1c\x19\x2c"); /* one row group of two chunks */
    for (int column = 0; column < 2; column++) {
        needle__buf_append(&out, "\x26\x00\x1c\x15\x04\x19\x15\x00\x19\x18\x01", 11);
        needle__buf_byte(&out, column ? 'v' : 'k');
        thrift_number(&out, 1, I32, 0);
        thrift_number(&out, 1, I64, lake->rows);
        thrift_number(&out, 1, I64, starts[column + 1] - starts[column]);
        thrift_number(&out, 1, I64, starts[column + 1] - starts[column]);
        thrift_number(&out, 2, I64, starts[column]);
        needle__buf_zeros(&out, 2);
    }
    thrift_number(&out, 1, I64, starts[2]);
    thrift_number(&out, 1, I64, lake->rows);
    needle__buf_zeros(&out, 2);
    needle__buf_append(&out, &(uint32_t){(uint32_t)(out.size - starts[2])}, 4);
    needle__buf_text(&out, "PAR1");

    char path[400];
    snprintf(path, sizeof path, "%s/%03zu.parquet", lake->data, file);
    FILE *stream = fopen(path, "wb");
    assert_non_null(stream);
    assert_int_equal(fwrite(out.data, 1, out.size, stream), out.size);
    assert_int_equal(fclose(stream), 0);
    needle__buf_release(&out);
}

static inline tiny_lake make_lake(size_t files, size_t rows, size_t keys)
{
    tiny_lake lake = {.files = files, .rows = rows, .keys = keys};
    const char *temporary = getenv("TMPDIR");
    snprintf(lake.folder, sizeof lake.folder, "%s/needle-test-XXXXXX", temporary ? temporary : "/tmp");
    assert_non_null(mkdtemp(lake.folder));
    snprintf(lake.data, sizeof lake.data, "%s/p=1", lake.folder);
    snprintf(lake.root, sizeof lake.root, "%s/index", lake.folder);
    assert_int_equal(mkdir(lake.data, 0777), 0);
    for (size_t file = 0; file < files; file++)
        write_lake_file(&lake, file);
    return lake;
}

static inline int remove_entry(const char *path, const struct stat *info, int type, struct FTW *place)
{
    (void)info;
    (void)type;
    (void)place;
    return remove(path);
}

static inline void remove_tree(const char *folder)
{
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

/* With covering values, and `v` as a sorted dimension. */
static const needle_index_spec full_spec = {
    sizeof full_spec,    (const char *[]){"k"}, 1, NULL, "sum(v),max(v)", (const char *[]){"v:sorted"},
    .dimension_count = 1};

static inline needle_status build_lake(const tiny_lake *lake, const needle_job_options *opts, char **report,
                                       needle_error *err)
{
    return needle_index_build(lake->root, &(const char *){lake->data}, 1, &full_spec, opts, report, err);
}

typedef bool (*row_test)(const tiny_lake *lake, size_t file, size_t row);

/* The hits of one key must be its rows in the lake, less those that `hidden` names. */
static inline void assert_hits(const tiny_lake *lake, needle__hits hits, bool by_v, int64_t value,
                               row_test hidden)
{
    size_t next = 0;
    for (size_t file = 0; file < lake->files; file++) {
        const needle__hit *hit = next < hits.count ? &hits.items[next] : NULL;
        size_t range = 0, inside = 0;
        for (size_t row = by_v ? (size_t)value : 0; row < (by_v ? (size_t)value + 1 : lake->rows); row++) {
            if ((!by_v && lake_key(lake, file, row) != value) || (hidden && hidden(lake, file, row)))
                continue;
            if (!hit || range == hit->range_count) {
                fail_msg("row %zu of file %zu is missing", row, file);
                return;
            }
            assert_int_equal(strtoul(strrchr(hit->file.uri, '/') + 1, NULL, 10), file);
            assert_int_equal(hit->row_ranges[range].first + inside, row);
            inside = (inside + 1) % hit->row_ranges[range].count;
            range += inside == 0;
        }
        if (hit && range + inside > 0) {
            assert_int_equal(range, hit->range_count);
            next++;
        }
    }
    assert_int_equal(next, hits.count);
}

static inline needle_status check_value(const tiny_lake *lake, needle__snapshot *snapshot, bool by_v,
                                        int64_t value, row_test hidden, needle_error *err)
{
    const needle__table *table = needle__snapshot_table(snapshot);
    char text[24];
    needle__buf key = {0};
    needle__arena arena = {0};
    needle__hits hits;
    needle_text typed = {text, (size_t)snprintf(text, sizeof text, "%ld", value)};
    needle_status st = needle__key_parse(&table->keys->field, 1, typed, &key, err);
    if (st == NEEDLE_OK)
        st = needle__snapshot_find(snapshot, by_v ? table->dimensions : NULL,
                                   &(needle__bytes){key.data, key.size}, 1, &arena, &hits, NULL, err);
    if (st == NEEDLE_OK)
        assert_hits(lake, hits, by_v, value, hidden);
    needle__arena_release(&arena);
    needle__buf_release(&key);
    return st;
}

/* Every key, one that is absent, and some values of the dimension. A wrong answer fails the test. */
static inline needle_status check_lake(const tiny_lake *lake, row_test hidden, needle_error *err)
{
    needle_index *index;
    NEEDLE__TRY(needle_index_open(lake->root, NULL, &index, err));
    needle__snapshot *snapshot = needle__snapshot_acquire(index);
    needle_index_close(index);
    needle_status st = NEEDLE_OK;
    for (size_t key = 0; st == NEEDLE_OK && key <= lake->keys; key++)
        st = check_value(lake, snapshot, false, (int64_t)key, hidden, err);
    for (size_t v = 0; st == NEEDLE_OK && v < lake->rows; v += 1 + lake->rows / 50)
        st = check_value(lake, snapshot, true, (int64_t)v, hidden, err);
    needle__snapshot_release(snapshot);
    return st;
}

/* Takes the report over. */
static inline void assert_reports(char *report, const char *text)
{
    if (!strstr(report, text))
        fail_msg("%s is not in %s", text, report);
    needle_free(report);
}

#endif
