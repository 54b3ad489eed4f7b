/* A file of JSON rows; and each of its lines as a Kafka event, where a bad one must leave the batch alone. */
#include "ingest/rows/json_rows.h"
#include "rows.h"

static void add_event(needle__json_rows *parser, const uint8_t *data, size_t size, needle__column *batch)
{
    needle_error err;
    const needle__column *keys[NEEDLE__VALIDATED_KEY_COUNT];
    uint8_t *copy = needle__malloc(size); /* no larger, so that ASan sees a read past its end */
    FUZZ_REQUIRE(copy);
    needle__bytes event = {memcpy(copy, data, size), size};
    size_t before = batch->length;
    bool added = FUZZ_OK(needle__json_rows_add(parser, event, 0, batch, &err));
    FUZZ_REQUIRE(batch->length == before + added);
    if (!added)
        FUZZ_MUST(needle__json_rows_keys(parser, event, keys, &err));
    free(copy);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    needle_error err;
    needle__json_rows *parser;
    needle__column batch;
    const needle__row_validator *validator = fuzz_validator(size % 2);
    fuzz_load_text(data, size, NEEDLE_INGEST_JSON);
    FUZZ_REQUIRE(FUZZ_MUST(needle__json_rows_open(validator, &parser, &err)));
    FUZZ_REQUIRE(FUZZ_MUST(needle__column_init(&batch, &validator->table->stored, &err)));
    for (size_t at = 0, length; at < size; at += length + 1) {
        const uint8_t *end = memchr(data + at, '\n', size - at);
        length = end ? (size_t)(end - data) - at : size - at;
        add_event(parser, data + at, length, &batch);
    }
    fuzz_check_rows(&batch);
    needle__column_release(&batch);
    needle__json_rows_close(parser);
    return 0;
}
