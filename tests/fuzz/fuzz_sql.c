/* A tenant's statement, over a table of many types. No value of another tenant may come back, and the library
 * must understand all that its worker says. */
#include <needle/needle.h>

#include "fuzz.h"

#define OPTIONS(type, ...) (&(type){.struct_size = sizeof(type), __VA_ARGS__})
#define SECRET "kept-by-the-other-tenant"

static const char spec[] =
    "{\"name\":\"t\",\"packing_key\":\"org\",\"lookup_key\":\"who\",\"tenant_scoped\":true,\"columns\":["
    "{\"name\":\"org\",\"type\":\"int64\"},{\"name\":\"who\",\"type\":\"utf8\"},"
    "{\"name\":\"ts\",\"type\":\"timestamp_ms\"},{\"name\":\"day\",\"type\":\"date\"},"
    "{\"name\":\"n\",\"type\":\"int32\"},{\"name\":\"x\",\"type\":\"float64\"},"
    "{\"name\":\"price\",\"type\":\"decimal(9,2)\"},{\"name\":\"big\",\"type\":\"decimal(38,6)\"},"
    "{\"name\":\"tags\",\"type\":\"list<utf8>\"},{\"name\":\"doc\",\"type\":\"json\"},"
    "{\"name\":\"end\",\"type\":\"date\"},{\"name\":\"a\\\"b\",\"type\":\"decimal(4,1)\"}]}";

static const char rows[] =
    "{\"org\":1,\"who\":\"a\",\"ts\":\"2024-01-02T03:04:05Z\",\"day\":\"2024-01-02\",\"n\":1,\"x\":\"NaN\","
    "\"price\":\"1.25\",\"big\":\"12345678901234567890.5\",\"tags\":[\"p\",null],\"doc\":{\"a\":1}}\n"
    "{\"org\":1,\"who\":\"b\",\"ts\":0,\"n\":-2,\"x\":0.5,\"price\":-3,\"big\":1,\"end\":0,\"a\\\"b\":0.1}\n"
    "{\"org\":1,\"who\":\"b\"}\n"
    "{\"org\":2,\"who\":\"" SECRET "\",\"tags\":[\"" SECRET "\"]}\n"
    "{\"org\":2,\"who\":\"a\",\"doc\":{\"a\":\"" SECRET "\"}}\n";

static needle_lake *lake;

static void close_lake(void)
{
    needle_lake_close(lake);
}

static void open_lake(void)
{
    needle_error err;
    needle_sql_init();
    FUZZ_REQUIRE(FUZZ_MUST(needle_lake_init(fuzz_folder(), NULL, NULL, NULL, &err)));
    FUZZ_REQUIRE(FUZZ_MUST(needle_lake_open(fuzz_folder(), NULL, &lake, &err)) && atexit(close_lake) == 0);
    FUZZ_REQUIRE(FUZZ_MUST(needle_table_create(lake, spec, 0, NULL, &err)));
    FUZZ_REQUIRE(FUZZ_MUST(needle_ingest_buffer(lake, "t", rows, sizeof rows - 1, NULL, NULL, &err)));
}

static int collect(void *context, const void *data, size_t size)
{
    return !needle__buf_append(context, data, size);
}

static void run(const char *sql, size_t parameters)
{
    static const char *const values[] = {NULL, "[\"2.5\"]", "[7, \"2024-01-03\"]"};
    needle_error err;
    needle_sql_result *result;
    needle__buf answer = {0};
    if (FUZZ_OK(needle_lake_sql(lake, (needle_text){sql, strlen(sql)},
                                OPTIONS(needle_sql_options, .params = values[NEEDLE__MIN(parameters, 2)],
                                        .namespace_id = {"1", 1}, .timeout_ms = 300, .memory_bytes = 8 << 20,
                                        .result_bytes = 64 << 10),
                                &result, &err))) {
        FUZZ_OK(needle_sql_result_write(
            result,
            OPTIONS(needle_output, .write = collect, .context = &answer, .format = NEEDLE_FORMAT_JSONL),
            &err));
        needle_sql_result_close(result);
    } else {
        FUZZ_REQUIRE(!strstr(err.message, "sent a bad message"));
        needle__buf_text(&answer, err.message);
    }
    FUZZ_REQUIRE(strstr(sql, "other") || !strstr(needle__buf_string(&answer), SECRET));
    needle__buf_release(&answer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *sql = needle__strndup(data, size);
    size_t parameters = 0;
    if (!lake)
        open_lake();
    FUZZ_REQUIRE(sql);
    for (const char *at = sql; (at = strchr(at, '?')); at++)
        parameters++;
    run(sql, parameters);
    free(sql);
    return 0;
}
