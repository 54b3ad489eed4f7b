#include "http/params.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "support/words.h"

/* Adds to a value's items, and takes the reference. */
static bool keep(request *req, param_value *value, json_t *string)
{
    if (!value->items)
        value->items = json_array();
    return json_array_append_new(value->items, string) == 0 || reply_no_memory(req);
}

/* A new reference to a string as it is, or to an integer's digits. NULL for anything else. */
static json_t *as_string(json_t *given)
{
    if (json_is_integer(given))
        return json_sprintf("%" JSON_INTEGER_FORMAT, json_integer_value(given));
    return json_is_string(given) ? json_incref(given) : NULL;
}

/* NULL unless it is a string without NUL. */
static const char *plain_text(const json_t *given)
{
    const char *text = json_string_value(given);
    return text && strlen(text) == json_string_length(given) ? text : NULL;
}

static bool add_key(request *req, param_value *value, json_t *given)
{
    if (!json_is_string(given) && !json_is_integer(given))
        return reply_bad_request(req, "a key must be a string or an integer");
    return keep(req, value, as_string(given));
}

static bool add_keys(request *req, param_value *value, const json_t *given)
{
    if (!json_is_array(given))
        return reply_bad_request(req, "\"%s\" must be an array in a JSON body; in a URL, repeat \"key\"",
                                 value->name);
    for (size_t i = 0; i < json_array_size(given); i++) {
        if (!add_key(req, value, json_array_get(given, i)))
            return false;
    }
    return true;
}

static bool add_names(request *req, param_value *value, const json_t *given)
{
    needle_text name;
    bool valid = true;
    for (const char *cursor = plain_text(given); valid && next_item(&cursor, ',', &name);)
        valid = name.size > 0 && keep(req, value, json_stringn(name.data, name.size));
    for (size_t i = 0; valid && i < json_array_size(given); i++) {
        json_t *item = json_array_get(given, i);
        valid = plain_text(item) && keep(req, value, json_incref(item));
    }
    return (valid && value->items) ||
           reply_bad_request(req, "\"%s\" must list one name or more", value->name);
}

static bool set_scalar(request *req, param_kind kind, param_value *value, json_t *given)
{
    if (kind == PARAM_FLAG && json_is_boolean(given)) {
        value->count = json_is_true(given);
        return true;
    }
    /* Some languages write every number with a point. Up to 2^53, that loses no digit. */
    double real = json_real_value(given);
    bool whole = json_is_real(given) && real > -0x1p53 && real < 0x1p53 && real == (double)(int64_t)real;
    if ((whole || json_is_string(given) || json_is_integer(given)) &&
        !keep(req, value, whole ? json_sprintf("%" PRId64, (int64_t)real) : as_string(given)))
        return false;
    const char *text = value->text = plain_text(json_array_get(value->items, 0));

    bool flag = true;
    uint64_t size;
    switch (kind) {
    case PARAM_COUNT:
        return (text && parse_count(text, &value->count)) ||
               reply_bad_request(req, "\"%s\" must be a whole number, 0 or more", value->name);
    case PARAM_INTEGER:
        if (!text || !parse_count(text + (*text == '-'), &size) || size > INT64_MAX)
            return reply_bad_request(req, "\"%s\" must be a 64-bit integer", value->name);
        /* With a sign, eight digits cannot be taken for a date. */
        if (!keep(req, value, json_sprintf("%c%" PRIu64, *text == '-' ? '-' : '+', size)))
            return false;
        value->text = plain_text(json_array_get(value->items, 1));
        return true;
    case PARAM_FLAG:
        if (!text || (*text && !parse_flag(text, &flag)))
            return reply_bad_request(req, "\"%s\" must be true, false, 1 or 0", value->name);
        value->count = flag;
        return true;
    default:
        return text || reply_bad_request(req, "\"%s\" must be text without NUL", value->name);
    }
}

static bool add_bounds(request *req, param_value *value, const json_t *given)
{
    value->count = 1;
    for (size_t i = 0; i < json_array_size(given); i++) {
        json_t *item = json_array_get(given, i);
        if (!json_is_integer(item) && !json_is_null(item) && !plain_text(item))
            return reply_bad_request(req, "item %zu of \"%s\" must be a time as text, milliseconds or null",
                                     i, value->name);
        /* With a sign, eight digits cannot be taken for a date. */
        json_t *kept = json_is_integer(item)
                           ? json_sprintf("%+" JSON_INTEGER_FORMAT, json_integer_value(item))
                           : json_incref(item);
        if (!keep(req, value, kept))
            return false;
    }
    return true;
}

static bool set_json(request *req, param_value *value, json_t *given)
{
    char *text = json_is_string(given) ? NULL : json_dumps(given, JSON_COMPACT | JSON_ENCODE_ANY);
    json_t *string = json_is_string(given) ? json_incref(given) : json_string(text); /* NULL for NULL */
    bool set = string ? set_scalar(req, PARAM_TEXT, value, string) : reply_no_memory(req);
    json_decref(string);
    free(text);
    return set;
}

static bool refuse_unknown(request *req, const param *specs, const char *name)
{
    char known[320] = "none";
    size_t used = 0;
    for (const param *spec = specs; spec->name && used < sizeof known; spec++)
        used += (size_t)snprintf(known + used, sizeof known - used, "%s%s", used ? ", " : "", spec->name);
    return reply_bad_request(req, "unknown parameter \"%.100s\"; this route takes: %s", name, known);
}

static bool assign(request *req, const param *specs, param_value *values, const char *name, json_t *given)
{
    const param *spec = specs;
    while (spec->name && strcmp(spec->name, name) != 0)
        spec++;
    if (!spec->name)
        return refuse_unknown(req, specs, name);
    if (spec->kind == PARAM_WHOSE && !json_is_string(given) && !json_is_integer(given))
        return reply_bad_request(req, "\"%s\" must be a string or an integer%s", name,
                                 json_is_null(given) ? ", not null; to restrict nothing, leave it out" : "");
    if (json_is_null(given) && spec->kind != PARAM_KEY)
        return true;

    param_value *value = &values[spec->slot];
    if (value->name && spec->kind != PARAM_KEY && spec->kind != PARAM_KEYS)
        return value->name == spec->name
                   ? reply_bad_request(req, "\"%s\" is given twice", name)
                   : reply_bad_request(req, "give \"%s\" or \"%s\", not both", value->name, name);
    value->name = spec->name;
    switch (spec->kind) {
    case PARAM_KEY:
        return add_key(req, value, given);
    case PARAM_KEYS:
        return add_keys(req, value, given);
    case PARAM_BOUNDS:
        return json_is_array(given) ? add_bounds(req, value, given)
                                    : set_scalar(req, PARAM_TEXT, value, given);
    case PARAM_JSON:
        return set_json(req, value, given);
    case PARAM_NAMES:
        return add_names(req, value, given);
    default:
        return set_scalar(req, spec->kind, value, given);
    }
}

static int hex_digit(char c)
{
    return c <= '9' ? c - '0' : (c | ' ') - 'a' + 10;
}

/* Decodes one name or value of a query string, in place, into a new JSON string. */
static json_t *decode(request *req, char *text)
{
    size_t size = 0;
    for (const char *in = text; *in; in++) {
        if (*in != '%') {
            text[size++] = (char)(*in == '+' ? ' ' : *in);
        } else if (isxdigit((unsigned char)in[1]) && isxdigit((unsigned char)in[2])) {
            text[size++] = (char)(hex_digit(in[1]) << 4 | hex_digit(in[2]));
            in += 2;
        } else {
            reply_bad_request(req, "the URL has a bad percent-escape; write a percent sign as %%25");
            return NULL;
        }
    }
    json_t *string = json_stringn(text, size);
    if (!string)
        reply_bad_request(req, "the URL is not valid UTF-8");
    return string;
}

bool params_read_url(request *req, const param *specs, param_value *values)
{
    for (char *pair; !req->error && (pair = strsep(&req->query, "&"));) {
        if (!*pair)
            continue;
        char *equals = strchrnul(pair, '='), *rest = equals + (*equals != '\0');
        *equals = '\0';
        json_t *name = decode(req, pair), *given = decode(req, rest);
        if (name && !plain_text(name))
            reply_bad_request(req, "a parameter's name holds NUL");
        else if (name && given)
            assign(req, specs, values, json_string_value(name), given);
        json_decref(name);
        json_decref(given);
    }
    return !req->error;
}

static json_t *load_body(const request *req, json_error_t *problem)
{
    static const char mark[] = "\xef\xbb\xbf";
    bool marked = req->body.size >= strlen(mark) && memcmp(req->body.data, mark, strlen(mark)) == 0;
    size_t skip = marked ? strlen(mark) : 0;
    return json_loadb((const char *)req->body.data + skip, req->body.size - skip,
                      JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_ANY, problem);
}

static bool read_body(request *req, const param *specs, param_value *values)
{
    json_error_t problem;
    json_t *object = load_body(req, &problem);
    if (!object && json_error_code(&problem) == json_error_numeric_overflow)
        return reply_bad_request(req, "a number in the body is too large; send it as a string");
    if (!object)
        return reply_bad_request(req, "the body is not JSON in UTF-8: line %d, column %d: %s", problem.line,
                                 problem.column, problem.text);
    if (!json_is_object(object))
        reply_bad_request(req, "the body must be a JSON object");

    const char *name;
    json_t *given;
    json_object_foreach(object, name, given)
    {
        if (!assign(req, specs, values, name, given))
            break;
    }
    json_decref(object);
    return !req->error;
}

bool params_read(request *req, const param *specs, param_value *values)
{
    return params_read_url(req, specs, values) && (req->body.size == 0 || read_body(req, specs, values));
}

static const char *const namespace_names[] = {"namespace", "namespace_id"};

json_t *params_namespace_in_url(request *req)
{
    needle_text pair;
    for (const char *cursor = req->query; next_item(&cursor, '&', &pair);) {
        for (size_t i = 0; i < NEEDLE__COUNT(namespace_names); i++) {
            size_t size = strlen(namespace_names[i]);
            if (pair.size <= size || pair.data[size] != '=' ||
                strncmp(pair.data, namespace_names[i], size) != 0)
                continue;
            char *copy = strndup(pair.data + size + 1, pair.size - size - 1);
            json_t *named = copy ? decode(req, copy) : NULL;
            free(copy);
            return named;
        }
    }
    return NULL;
}

json_t *params_namespace_in_body(const request *req)
{
    if (req->body.size == 0 ||
        !memmem(req->body.data, req->body.size, namespace_names[0], strlen(namespace_names[0])))
        return NULL;
    json_t *object = load_body(req, NULL), *named = NULL;
    for (size_t i = 0; !named && i < NEEDLE__COUNT(namespace_names); i++)
        named = as_string(json_object_get(object, namespace_names[i]));
    json_decref(object);
    return named;
}

void params_release(param_value *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        json_decref(values[i].items);
}
