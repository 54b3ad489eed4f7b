/* The definition of a key or dimension, and after a NUL a value for the text columns, which key paths read as
 * JSON. A row must get the same keys alone as in a batch. */
#include "catalog/type_name.h"
#include "column/key.h"
#include "column/text.h"
#include "expr/key_expr.h"
#include "fuzz.h"

static const char columns[] = "struct<s:utf8,j:json,n:int64,tags:list<utf8>,geo:struct<x:int32,s:utf8>,"
                              "items:list<struct<sku:utf8,n:int32>>>";

enum { GIVEN, NONE, FIXED, ROWS };

static void add_value(needle__column *column, needle__bytes text)
{
    static const uint8_t number[sizeof(int64_t)] = {7};
    const needle__field *field = column->field;
    needle_error err;
    if (field->type == NEEDLE__LIST) {
        add_value(column->children, text);
        add_value(column->children, text);
        int32_t bounds[] = {0, (int32_t)column->children->length};
        size_t known = column->length > 0;
        FUZZ_REQUIRE(needle__buf_append(&column->offsets, bounds + known, (2 - known) * sizeof *bounds));
        FUZZ_REQUIRE(FUZZ_MUST(needle__column_commit(column, NULL, 1, &err)));
    } else if (field->type == NEEDLE__STRUCT) {
        for (size_t i = 0; i < field->child_count; i++)
            add_value(&column->children[i], text);
        FUZZ_REQUIRE(FUZZ_MUST(needle__column_commit(column, NULL, 1, &err)));
    } else {
        needle__bytes value = field->width ? (needle__bytes){number, field->width} : text;
        FUZZ_REQUIRE(FUZZ_MUST(needle__column_append_value(column, value, 1, &err)));
    }
}

static void fill(needle__column *batch, needle__bytes given)
{
    static const uint8_t fixed[] = "{\"a\": [1.5, {\"b\": \"\\u00e9\"}], \"b\": null}";
    needle_error err;
    add_value(batch, given);
    for (size_t i = 0; i < batch->field->child_count; i++)
        FUZZ_REQUIRE(FUZZ_MUST(needle__column_append_nulls(&batch->children[i], 1, &err)));
    FUZZ_REQUIRE(FUZZ_MUST(needle__column_commit(batch, NULL, 1, &err)));
    add_value(batch, (needle__bytes){fixed, sizeof fixed - 1});
}

/* Appends the number and the keys of each row. False if the definition cannot be computed. */
static bool list_keys(const needle__key_source *source, const needle__column *rows, size_t first,
                      needle__buf *out)
{
    needle_error err;
    needle__element_room room = {0};
    needle__elements elements;
    const needle__column *operands[1 + NEEDLE__MAX_OPERANDS] = {0};
    for (size_t i = 0; i < source->definition->operand_count; i++) {
        if (source->operands[i].path.field)
            operands[i] = &rows->children[source->operands[i].path.steps[0]];
    }
    bool computed = FUZZ_OK(needle__key_source_eval(&room, source, operands, rows->length, &elements, &err));
    for (size_t i = 0; computed && elements.values && i < elements.values->length; i++) {
        size_t row = needle__elements_row(&elements, i);
        FUZZ_REQUIRE(row < rows->length && (i == 0 || needle__elements_row(&elements, i - 1) <= row));
        if (needle__key_encode(&elements.values, 1, i, out))
            needle__buf_byte(out, (uint8_t)(first + row));
    }
    needle__element_room_release(&room);
    return computed;
}

static void compare(const needle__key_source *source, const needle__field *schema, needle__bytes given)
{
    needle_error err;
    needle__column batch, one;
    needle__buf together = {0}, apart = {0};
    FUZZ_REQUIRE(FUZZ_MUST(needle__column_init(&batch, schema, &err)));
    FUZZ_REQUIRE(FUZZ_MUST(needle__column_init(&one, schema, &err)));
    fill(&batch, given);
    bool computed = list_keys(source, &batch, 0, &together);
    for (size_t row = 0; computed && row < ROWS; row++) {
        needle__column_clear(&one);
        FUZZ_REQUIRE(FUZZ_MUST(needle__column_append_slice(&one, &batch, row, 1, &err)));
        FUZZ_REQUIRE(list_keys(source, &one, row, &apart));
    }
    FUZZ_REQUIRE(needle__bytes_compare(needle__buf_bytes(&together), needle__buf_bytes(&apart)) == 0);
    needle__buf_release(&together);
    needle__buf_release(&apart);
    needle__column_release(&one);
    needle__column_release(&batch);
}

/* With no column renamed, a definition must be spelled as it was given. */
static void respell(const needle__key_source *source, const needle__field *schema, const char *text)
{
    needle_error err;
    needle__buf again = {0};
    FUZZ_REQUIRE(FUZZ_MUST(needle__key_source_respell(source, schema, schema, &again, &err)));
    FUZZ_REQUIRE(strcmp(needle__buf_string(&again), text) == 0);
    needle__buf_release(&again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    needle_error err;
    needle__arena arena = {0};
    needle__field schema = {.name = ""};
    needle__key_definition definition;
    needle__key_source source;
    const char *type = columns;
    char *text = needle__strndup(data, size);
    FUZZ_REQUIRE(text && FUZZ_MUST(needle__type_parse(&arena, &type, &schema, &err)));
    needle__type_number(&schema, &(int32_t){0});
    size_t skipped = NEEDLE__MIN(strlen(text) + 1, size);
    if (FUZZ_OK(needle__key_definition_parse(&arena, text, true, &definition, &err)) &&
        FUZZ_MUST(needle__key_source_find(&arena, &definition, &schema, &source, &err)) &&
        FUZZ_OK(needle__key_source_check(&arena, &source, &schema, &err))) {
        respell(&source, &schema, text);
        compare(&source, &schema, (needle__bytes){(const uint8_t *)text + skipped, size - skipped});
    }
    needle__arena_release(&arena);
    free(text);
    return 0;
}
