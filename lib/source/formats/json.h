/* Reading the JSON documents of table formats. Each function takes a NULL object, and treats null as missing.
 */
#ifndef NEEDLE_SOURCE_FORMATS_JSON_H
#define NEEDLE_SOURCE_FORMATS_JSON_H

#include <jansson.h>

#include "base/buf.h"
#include "base/json_load.h"

static inline const json_t *needle__doc_member(const json_t *object, const char *name)
{
    const json_t *value = json_object_get(object, name);
    return json_is_null(value) ? NULL : value;
}

/* NULL also for a string that holds a NUL. */
static inline const char *needle__doc_string(const json_t *value)
{
    const char *text = json_string_value(value);
    return text && strlen(text) == json_string_length(value) ? text : NULL;
}

static inline const char *needle__doc_text(const json_t *object, const char *name)
{
    return needle__doc_string(json_object_get(object, name));
}

static inline bool needle__doc_int64(const json_t *object, const char *name, int64_t *out)
{
    const json_t *value = json_object_get(object, name);
    if (json_is_integer(value))
        *out = json_integer_value(value);
    return json_is_integer(value);
}

static inline bool needle__doc_int32(const json_t *object, const char *name, int32_t *out)
{
    int64_t value;
    if (!needle__doc_int64(object, name, &value) || value != (int32_t)value)
        return false;
    *out = (int32_t)value;
    return true;
}

/* The caller drops *out. The error gives a position but no content, which may be secret. */
static inline needle_status needle__doc_parse(needle__bytes text, json_t **out, needle_error *err)
{
    json_error_t problem;
    if (text.left >= 3 &&
        memcmp(text.next, "\xef\xbb\xbf", 3) == 0) /* Iceberg's Java reader allows the mark */
        text = (needle__bytes){text.next + 3, text.left - 3};
    NEEDLE__TRY(needle__json_load(text.next, text.left, JSON_ALLOW_NUL, out, &problem, err));
    if (*out)
        return NEEDLE_OK;
    if (json_error_code(&problem) == json_error_premature_end_of_input)
        return needle__fail(err, NEEDLE_ECORRUPT, "its JSON is cut short");
    if (json_error_code(&problem) == json_error_numeric_overflow)
        return needle__fail(
            err, NEEDLE_ECORRUPT,
            "the number that ends at byte %d is out of range: a snapshot id, like any of a table's "
            "integers, must fit in 64 bits with a sign",
            problem.position);
    return needle__fail(err, NEEDLE_ECORRUPT, "it is not valid JSON, at byte %d", problem.position);
}

#endif
