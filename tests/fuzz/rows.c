#include "rows.h"

#include "catalog/spec.h"
#include "catalog/table_spec.h"
#include "column/text.h"
#include "ingest/files/load_text.h"
#include "ingest/rows/json_rows.h"

static const char spec[] =
    "{\"name\":\"t\",\"packing_key\":\"k\",\"columns\":\"k:utf8,b:bool,i:int32,l:int64,f:float32,g:float64,"
    "n:decimal(9,2),w:decimal(38,10),y:binary,u:uuid,d:date,m:timestamp_ms,t:timestamp_us,j:json,"
    "a:list<struct<x:int64,s:utf8,z:list<bool>>>\"}";

const needle__row_validator *fuzz_validator(bool ignore_unknown)
{
    static needle__table_def *table;
    static needle__arena arena;
    static needle__input_warnings warnings;
    static needle__row_validator validators[2];
    needle_error err;
    if (!table) {
        FUZZ_REQUIRE(FUZZ_MUST(needle__table_spec_define(spec, &table, &err)));
        for (size_t i = 0; i < 2; i++)
            FUZZ_REQUIRE(FUZZ_MUST(needle__row_validator_init(
                &validators[i], table, NULL,
                (needle__input_rules){.ignore_unknown = i, .warnings = &warnings}, &arena, &err)));
    }
    return &validators[ignore_unknown];
}

void fuzz_check_rows(const needle__column *batch)
{
    static needle__json_rows *parser;
    needle_error err;
    needle__column again;
    needle__buf first = {0}, second = {0};
    FUZZ_REQUIRE(parser || FUZZ_MUST(needle__json_rows_open(fuzz_validator(false), &parser, &err)));
    FUZZ_REQUIRE(FUZZ_MUST(needle__column_init(&again, batch->field, &err)));
    fuzz_check_column(batch);
    for (size_t i = 0; i < batch->field->child_count; i++) {
        for (size_t row = 0; row < batch->length; row++) {
            if (needle__column_is_null(&batch->children[i], row))
                continue;
            first.size = second.size = 0;
            needle__text_jsonl(&batch->children[i], row, &first);
            needle_text text = {(const char *)first.data, first.size};
            FUZZ_REQUIRE(FUZZ_MUST(needle__json_rows_value(parser, text, &again, i, &err)));
            needle__text_jsonl(&again.children[i], again.children[i].length - 1, &second);
            FUZZ_REQUIRE(strcmp(needle__buf_string(&first), needle__buf_string(&second)) == 0);
        }
    }
    needle__buf_release(&first);
    needle__buf_release(&second);
    needle__column_release(&again);
}

__typeof__(needle__load_add) __wrap_needle__load_add;

needle_status __wrap_needle__load_add(needle__load *load, const needle__column *batch, needle_error *err)
{
    (void)load, (void)err;
    fuzz_check_rows(batch);
    return NEEDLE_OK;
}

void fuzz_load_text(const uint8_t *data, size_t size, needle_ingest_format format)
{
    static const uint64_t flags[] = {0, NEEDLE_INGEST_IGNORE_UNKNOWN | NEEDLE_INGEST_DAY_FIRST,
                                     NEEDLE_INGEST_MONTH_FIRST | NEEDLE_INGEST_DECIMAL_COMMA};
    needle_error err;
    needle__bytes in = {data, size};
    needle__input input = {.read = needle__input_read_memory, .context = &in};
    needle__load load = {.options = {.flags = flags[size % NEEDLE__COUNT(flags)], .threads = 1}};
    load.bad_rows = (needle__bad_rows){.on = size % 2, .lock = PTHREAD_MUTEX_INITIALIZER};
    load.validator = *fuzz_validator(load.options.flags & NEEDLE_INGEST_IGNORE_UNKNOWN);
    if (FUZZ_OK(needle__input_fill(&input, 64, &err)) && FUZZ_OK(needle__input_as_text(&input, &err)))
        FUZZ_OK(needle__load_text(&load, &input, format, &err));
    needle__bad_rows_close(&load.bad_rows, false);
    needle__input_release(&input);
}
