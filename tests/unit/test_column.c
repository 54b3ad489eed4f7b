/* Columns keep their values and invariants through copies, Arrow and failed allocations. */
#include "columns.h"

#include "column/arrow.h"
#include "column/render.h"

static void bitmaps_match_single_bits(void **state)
{
    uint64_t seed = 1;
    uint8_t source[256], model[4096];
    needle__buf bitmap = {0};
    (void)state;
    for (size_t round = 0, length = 0; round < 3000; round++) {
        size_t first = unit_random(&seed) % 20, count = unit_random(&seed) % 200, set = 0;
        for (size_t i = 0; i < sizeof source; i++)
            source[i] = unit_random(&seed) % 2 ? (uint8_t)unit_random(&seed) : 0;
        for (size_t i = 0; i < count; i++) {
            bool choices[] = {first % 2, needle__bit(source, first + i), source[i]};
            set += model[length + i] = choices[round % 3];
        }
        if (round % 3 == 0)
            assert_true(needle__bits_fill(&bitmap, length, first % 2, count));
        else if (round % 3 == 1)
            assert_true(needle__bits_append(&bitmap, length, source, first, count));
        else
            assert_true(needle__bits_pack(&bitmap, length, source, count));
        assert_int_equal(needle__bits_count(bitmap.data, length, count), set);
        length += count;
        assert_bitmap(&bitmap, length);
        for (size_t i = 0; i < length; i++)
            assert_int_equal(needle__bit(bitmap.data, i), model[i]);
        length = length > 500 ? first : length;
        needle__bits_truncate(&bitmap, length);
    }
    needle__buf_release(&bitmap);
}

static void slices_gathers_and_cuts_keep_values(void **state)
{
    needle__arena arena = {0};
    needle__field schema = every_layout(&arena);
    needle_error err;
    (void)state;
    schema.nullable = true;
    for (uint64_t round = 0, seed = 2; round < 40; round++) {
        needle__column from = random_column(&schema, 90, &seed, round % 4 > 0), to = new_column(&schema);
        uint32_t origin[400] = {0};
        while (to.length < 300) {
            size_t count = unit_random(&seed) % 70, first = unit_random(&seed) % 20;
            uint32_t *rows = origin + to.length;
            for (size_t i = 0; i < count; i++)
                rows[i] = (uint32_t)(first % 2 ? first + i : unit_random(&seed) % from.length);
            assert_ok(first % 2 ? needle__column_append_slice(&to, &from, first, count, &err)
                                : needle__column_append_rows(&to, &from, rows, count, &err));
            assert_sound(&to);
            needle__column_truncate(&to, to.length - NEEDLE__MIN(to.length, first));
            assert_sound(&to);
        }
        for (size_t row = 0; row < to.length; row++)
            assert_same_value(&to, row, &from, origin[row]);
        needle__column_release(&from);
        needle__column_release(&to);
    }
    needle__arena_release(&arena);
}

static void offsets_never_overflow(void **state)
{
    needle__column column = new_column(&PLAIN(UTF8));
    needle__bytes value = {(const uint8_t *)"abcd", 4};
    needle_error err;
    (void)state;
    int32_t *ends;
    assert_ok(needle__column_append_value(&column, value, 3, &err));
    assert_json(&column, 2, "\"abcd\"");
    assert_int_equal(needle__column_grow_offsets(&column, 1, INT32_MAX - 11, &ends, &err), NEEDLE_ELIMIT);
    assert_non_null(strstr(err.message, "column \"x\""));
    needle__column_release(&column);
}

static void exported_children_outlive_their_parent(void **state)
{
    needle__arena arena = {0};
    needle__field root = every_layout(&arena);
    uint64_t seed = 3;
    needle__column batch = random_column(&root, 20, &seed, false);
    int64_t last = needle__column_int(&batch.children[2], 19);
    struct ArrowArray array;
    struct ArrowSchema schema;
    needle_error err;
    (void)state;
    assert_ok(needle__arrow_export(&batch, &array, &err));
    assert_ok(needle__arrow_export_schema(&root, &schema, &err));
    assert_int_equal(batch.length, 0);
    assert_sound(&batch);
    needle__column_release(&batch);
    needle__arena_release(&arena);

    struct ArrowArray numbers = *array.children[2];
    struct ArrowSchema decimal = *schema.children[4];
    array.children[2]->release = NULL;
    schema.children[4]->release = NULL;
    array.release(&array);
    schema.release(&schema);
    assert_int_equal(((const int64_t *)numbers.buffers[1])[19], last);
    assert_string_equal(decimal.format, "d:50,3,256");
    assert_string_equal(decimal.name, "decimal");
    numbers.release(&numbers);
    decimal.release(&decimal);
    assert_true(!numbers.release && !decimal.release);
}

/* Yields random batches, and then the end or a failure. */
typedef struct {
    needle__column batch;
    uint64_t seed;
    int left;
    bool fails;
    bool closed;
} producer;

static needle_status produce(void *context, needle__column **batch, needle_error *err)
{
    producer *self = context;
    *batch = NULL;
    if (self->left == 0)
        return self->fails ? needle__fail(err, NEEDLE_ESTALE, "it changed") : NEEDLE_OK;
    self->left--;
    needle__column_clear(&self->batch);
    for (int i = 0; i < 9; i++)
        NEEDLE__TRY(append_random(&self->batch, &self->seed, true, err));
    *batch = &self->batch;
    return NEEDLE_OK;
}

static void close_producer(void *context)
{
    producer *self = context;
    self->closed = true;
    needle__column_release(&self->batch);
}

static needle_status open_stream(producer *self, struct ArrowArrayStream *out, needle_error *err)
{
    return needle__arrow_export_stream((needle__batches){self->batch.field, self, produce, close_producer},
                                       out, err);
}

static void a_stream_keeps_its_failure(void **state)
{
    needle__field schema = NESTED(STRUCT, SIZED(INT, 4));
    producer source = {.batch = new_column(&schema), .fails = true};
    struct ArrowArrayStream stream;
    struct ArrowArray array;
    needle_error err;
    (void)state;
    assert_ok(open_stream(&source, &stream, &err));
    assert_ok(needle_stream_error(&stream, &err));
    assert_int_not_equal(stream.get_next(&stream, &array), 0);
    source.fails = false;
    assert_int_not_equal(stream.get_next(&stream, &array), 0);
    assert_int_equal(needle_stream_error(&stream, &err), NEEDLE_ESTALE);
    assert_string_equal(err.message, "it changed");
    assert_string_equal(stream.get_last_error(&stream), "it changed");
    stream.release(&stream);
    assert_true(source.closed);
}

static void (*own_release)(struct ArrowArrayStream *);

/* Makes one of our streams pass for a stranger's, so that importing it copies. */
static void foreign_release(struct ArrowArrayStream *stream)
{
    own_release(stream);
}

static int collect(void *context, const void *data, size_t size)
{
    assert_true(size <= ((needle__buf *)context)->capacity - ((needle__buf *)context)->size);
    return !needle__buf_append(context, data, size);
}

static needle_status write_random(const needle__field *schema, uint32_t format, bool foreign, int64_t failing,
                                  needle__buf *out)
{
    producer source = {.batch = new_column(schema), .seed = 4, .left = 2};
    needle_output output = {sizeof output, collect, out, format, 0};
    struct ArrowArrayStream stream;
    out->size = 0;
    assert_true(needle__buf_reserve(out, 1 << 20));
    needle__fail_allocation(failing);
    needle_status st = open_stream(&source, &stream, NULL);
    if (st == NEEDLE_OK && foreign) {
        own_release = stream.release;
        stream.release = foreign_release;
    }
    if (st == NEEDLE_OK)
        st = needle_stream_write(&stream, &output, NULL);
    bool reached = needle__fail_allocation(0) == 0 && failing > 0;
    assert_int_equal(st, reached ? NEEDLE_ENOMEM : NEEDLE_OK);
    assert_true(source.closed);
    return st;
}

static void every_format_survives_arrow_and_failed_allocations(void **state)
{
    needle__arena arena = {0};
    needle__field schema = every_layout(&arena);
    needle__buf direct = {0}, copied = {0};
    (void)state;
    for (uint32_t format = NEEDLE_FORMAT_JSON; format <= NEEDLE_FORMAT_ARROW; format++) {
        write_random(&schema, format, false, 0, &direct);
        int64_t failing = 1;
        while (write_random(&schema, format, true, failing, &copied) != NEEDLE_OK)
            failing++;
        assert_true(failing > 20);
        assert_int_equal(needle__bytes_compare(needle__buf_bytes(&direct), needle__buf_bytes(&copied)), 0);
    }
    needle__buf_release(&direct);
    needle__buf_release(&copied);
    needle__arena_release(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bitmaps_match_single_bits),
        cmocka_unit_test(slices_gathers_and_cuts_keep_values),
        cmocka_unit_test(offsets_never_overflow),
        cmocka_unit_test(exported_children_outlive_their_parent),
        cmocka_unit_test(a_stream_keeps_its_failure),
        cmocka_unit_test(every_format_survives_arrow_and_failed_allocations),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
