/* A request's parameters, from its query string and from the JSON object in its body. A route lists the
 * parameters that it takes. An unknown, repeated or malformed parameter is refused, since ignoring it would
 * change the answer in silence. */
#ifndef NEEDLE_DAEMON_HTTP_PARAMS_H
#define NEEDLE_DAEMON_HTTP_PARAMS_H

#include <string.h>

#include "http/request.h"

typedef enum {
    PARAM_TEXT,    /* without NUL */
    PARAM_WHOSE,   /* a namespace or a key that narrows the request: text or an integer, and never null */
    PARAM_COUNT,   /* 0 or more */
    PARAM_INTEGER, /* checked, and kept as text */
    PARAM_FLAG,    /* `count` is 0 or 1; a bare name is true */
    PARAM_NAMES,   /* `items`: an array, or text with commas */
    PARAM_KEY,     /* adds one to `items`, and may be repeated; any text, or an integer */
    PARAM_KEYS,    /* the same, from an array */
    PARAM_BOUNDS,  /* a time as `text`; or an array of times, as `items` with JSON nulls, and `count` 1 */
    PARAM_JSON     /* an array or an object, as `text`; in a URL, that text itself */
} param_kind;

/* Describes one parameter. A table of parameters ends with an empty entry. Two names with one slot are two
 * spellings of a parameter. */
typedef struct {
    const char *name;
    param_kind kind;
    unsigned slot;
} param;

/* The value of one parameter. {0} means that it was not given. */
typedef struct {
    const char *name; /* as given */
    const char *text;
    uint64_t count;
    json_t *items; /* an array of strings; it also holds `text` */
} param_value;

/* Returns a parameter's text. Its `data` is NULL if the parameter was not given. */
static inline needle_text param_text(const param_value *value)
{
    return (needle_text){value->text, value->text ? strlen(value->text) : 0};
}

/* Fills the zeroed `values`, or makes the reply an error. Release them either way. */
bool params_read(request *req, const param *specs, param_value *values);
bool params_read_url(request *req, const param *specs, param_value *values); /* leaves the body alone */
void params_release(param_value *values, size_t count);

/* The namespace that a request names, ahead of reading its parameters: a new reference to a string, or NULL.
 */
json_t *params_namespace_in_url(request *req);
json_t *params_namespace_in_body(const request *req);

#endif
