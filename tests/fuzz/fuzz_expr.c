/* An expression, and after a NUL one more value for its text columns. What compiles must give the same for a
 * row alone as in a batch, and again after every column has been renamed. */
#include "catalog/type_name.h"
#include "column/text.h"
#include "expr/expr.h"
#include "fuzz.h"

static const char columns[] = "struct<i:int32,l:int64,f:float32,d:float64,m:decimal(9,2),n:decimal(18,4),"
                              "w:decimal(38,6),b:bool,s:utf8,t:utf8,j:json,dt:date,ms:timestamp_ms,"
                              "us:timestamp_us,u:uuid,x:binary,tags:list<utf8>,geo:struct<x:int32>>";

enum { ZERO, LEAST, MOST, GIVEN, NONE, ROWS };

static void add_extreme(needle__column *column, int row)
{
    needle_error err;
    const needle__field *field = column->field;
    uint8_t value[16] = {0};
    __int128 digits = 0;
    if (field->type == NEEDLE__DECIMAL) {
        for (int i = 0; row != ZERO && i < field->precision; i++)
            digits = digits * 10 + (row == LEAST ? -9 : 9);
        memcpy(value, &digits, sizeof digits);
    } else if (field->width > 0 && row != ZERO) {
        memset(value, row == LEAST ? 0 : 0xff, field->width);
        value[field->width - 1] = row == LEAST ? 0x80 : 0x7f;
    } else {
        value[0] = row != ZERO;
    }
    FUZZ_REQUIRE(FUZZ_MUST(needle__column_append_value(
        column, (needle__bytes){value, field->width ? field->width : 1}, 1, &err)));
}

static void fill(needle__column *column, needle_text given)
{
    static const char *const texts[] = {"\"\"", "{\"a\": [1.5, {\"b\": \"\\u00e9\"}], \"b\": null}", "-12e1"};
    needle_error err;
    for (int row = 0; row < ROWS; row++) {
        size_t length = column->length;
        if (row == NONE || needle__field_is_nested(column->field))
            FUZZ_MUST(needle__column_append_nulls(column, 1, &err));
        else if (row < GIVEN && needle__field_is_text(column->field))
            FUZZ_MUST(needle__text_parse(column, (needle_text){texts[row], strlen(texts[row])}, 1, &err));
        else if (row == GIVEN)
            FUZZ_OK(needle__text_parse(column, given, 1, &err));
        if (column->length == length)
            add_extreme(column, row);
    }
}

static void spell_results(const needle__expr *expr, const needle__column *batch, size_t step,
                          needle__buf *out)
{
    needle_error err;
    needle__column some, results;
    FUZZ_REQUIRE(FUZZ_MUST(needle__column_init(&some, batch->field, &err)));
    FUZZ_REQUIRE(FUZZ_MUST(needle__column_init(&results, &expr->type, &err)));
    for (size_t row = 0; row < ROWS; row += step) {
        needle__column_clear(&some);
        FUZZ_REQUIRE(FUZZ_MUST(needle__column_append_slice(&some, batch, row, step, &err)));
        FUZZ_REQUIRE(FUZZ_MUST(
            needle__expr_eval(expr, &some, NEEDLE__BY_ID, &results, &(needle__expr_failure){0}, &err)));
    }
    FUZZ_REQUIRE(results.length == ROWS);
    fuzz_check_column(&results);
    for (size_t row = 0; row < ROWS; row++)
        needle__text_json(&results, row, out);
    needle__column_release(&some);
    needle__column_release(&results);
}

static const needle__expr *renamed(needle__arena *arena, const needle__expr *expr)
{
    needle_error err;
    needle__field *schema = needle__arena_alloc(arena, 1, sizeof *schema);
    needle__buf text = {0};
    FUZZ_REQUIRE(schema && needle__field_copy(arena, expr->schema, schema));
    for (size_t i = 0; i < schema->child_count; i++)
        schema->children[i].name = i == 0 ? "\"end\"" : expr->schema->children[i - 1].name;
    FUZZ_REQUIRE(FUZZ_MUST(needle__expr_respell(expr, schema, &text, &err)));
    const needle__expr *again;
    needle_status st = needle__expr_compile(arena, needle__buf_string(&text), schema, NULL, &again, &err);
    FUZZ_REQUIRE(st == NEEDLE_OK || text.size > NEEDLE__EXPR_MAX_BYTES);
    needle__buf_release(&text);
    return again ? again : expr;
}

static void compare(needle__arena *arena, const needle__expr *expr, needle_text given)
{
    needle_error err;
    needle__column batch;
    needle__buf together = {0}, apart = {0};
    FUZZ_REQUIRE(FUZZ_MUST(needle__column_init(&batch, expr->schema, &err)));
    for (size_t i = 0; i < batch.field->child_count; i++)
        fill(&batch.children[i], given);
    FUZZ_REQUIRE(FUZZ_MUST(needle__column_commit(&batch, NULL, ROWS, &err)));
    spell_results(expr, &batch, ROWS, &together);
    spell_results(renamed(arena, expr), &batch, 1, &apart);
    FUZZ_REQUIRE(needle__bytes_compare(needle__buf_bytes(&together), needle__buf_bytes(&apart)) == 0);
    needle__buf_release(&together);
    needle__buf_release(&apart);
    needle__column_release(&batch);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    needle_error err;
    needle__arena arena = {0};
    needle__field schema = {.name = ""};
    const needle__expr *expr;
    const char *type = columns;
    char *text = needle__strndup(data, size);
    FUZZ_REQUIRE(text && FUZZ_MUST(needle__type_parse(&arena, &type, &schema, &err)));
    needle__type_number(&schema, &(int32_t){0});
    size_t skipped = NEEDLE__MIN(strlen(text) + 1, size);
    if (FUZZ_OK(needle__expr_compile(&arena, text, &schema, NULL, &expr, &err)))
        compare(&arena, expr, (needle_text){text + skipped, size - skipped});
    needle__arena_release(&arena);
    free(text);
    return 0;
}
