#include "sql/worker/utc.h"

#include "base/date.h"
#include "base/memory.h"
#include "column/scalar.h"

#define MINUTE_US INT64_C(60000000)
#define HOUR_US (60 * MINUTE_US)
#define DAY_US (24 * HOUR_US)

typedef enum { MINUTE, HOUR, DAY, MONTH } part;

static const struct {
    const char *name;
    part which;
} functions[] = {{"minute", MINUTE}, {"hour", HOUR}, {"day", DAY}, {"month", MONTH}};

static int64_t extract(part which, int64_t micros)
{
    uint64_t in_day;
    int64_t days = needle__floor_divide(micros, DAY_US, &in_day);
    switch (which) {
    case MINUTE:
        return (int64_t)in_day % HOUR_US / MINUTE_US;
    case HOUR:
        return (int64_t)in_day / HOUR_US;
    case DAY:
        return needle__date_of(days).day;
    default:
        return needle__date_of(days).month;
    }
}

/* An infinite time has no parts. */
static void extract_all(duck_call *info, duck_chunk *input, duck_vector *output)
{
    part which = *(const part *)needle__duck.scalar_function_get_extra_info(info);
    duck_vector *vector = needle__duck.data_chunk_get_vector(input, 0);
    const int64_t *times = needle__duck.vector_get_data(vector);
    const uint8_t *valid = (const uint8_t *)needle__duck.vector_get_validity(vector);
    int64_t *parts = needle__duck.vector_get_data(output);
    for (size_t row = 0, rows = needle__duck.data_chunk_get_size(input); row < rows; row++) {
        if ((!valid || needle__bit(valid, row)) && times[row] != INT64_MAX && times[row] != -INT64_MAX) {
            parts[row] = extract(which, times[row]);
            continue;
        }
        needle__duck.vector_ensure_validity_writable(output);
        needle__duck.vector_get_validity(output)[row / 64] &= ~(UINT64_C(1) << row % 64);
    }
}

void needle__duck_utc_register(duck_connection *connection)
{
    duck_type *argument = needle__duck.create_logical_type(DUCK_TIMESTAMP_TZ);
    duck_type *result = needle__duck.create_logical_type(DUCK_BIGINT);
    for (size_t i = 0; i < NEEDLE__COUNT(functions); i++) {
        duck_scalar *function = needle__duck.create_scalar_function();
        needle__duck.scalar_function_set_name(function, functions[i].name);
        needle__duck.scalar_function_add_parameter(function, argument);
        needle__duck.scalar_function_set_return_type(function, result);
        needle__duck.scalar_function_set_extra_info(function, (void *)&functions[i].which, NULL);
        needle__duck.scalar_function_set_function(function, extract_all);
        needle__duck.register_scalar_function(connection, function);
        needle__duck.destroy_scalar_function(&function);
    }
    needle__duck.destroy_logical_type(&result);
    needle__duck.destroy_logical_type(&argument);
}
