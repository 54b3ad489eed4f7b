#include "store/remote/client/secret_text.h"

#include "base/json_load.h"
#include "store/local/local.h"

enum { TELLTALE_SIZE = 12 };

void needle__secret_release(needle__buf *buf)
{
    if (buf->data)
        explicit_bzero(buf->data, buf->capacity);
    needle__buf_release(buf);
}

void needle__secret_trim(needle__buf *text)
{
    while (text->size > 0 && text->data[text->size - 1] <= ' ')
        text->size--;
}

static needle_status read_file(const char *path, needle__buf *out, needle_error *err)
{
    needle__identity identity;
    size_t start = out->size;
    NEEDLE__TRY(needle__local_get(path, NEEDLE__SECRET_TEXT_LIMIT, out, &identity, err));
    if (out->size - start >= 3 && memcmp(out->data + start, "\xef\xbb\xbf", 3) == 0) {
        out->size -= 3;
        memmove(out->data + start, out->data + start + 3, out->size - start);
    }
    needle__secret_trim(out);
    return NEEDLE_OK;
}

needle_status needle__secret_file_read(const char *path, needle__buf *out, needle_error *err)
{
    needle_status st = read_file(path, out, err);
    return st == NEEDLE_ENOTFOUND ? NEEDLE_ESTOREACCESS : st;
}

needle_status needle__secret_file_json(const char *path, json_t **out, needle_error *err)
{
    needle__buf text = {0};
    *out = NULL;
    needle_status st = read_file(path, &text, err);
    if (st == NEEDLE_OK)
        st = needle__json_load(text.data, text.size, 0, out, NULL, err);
    needle__secret_release(&text);
    if (st != NEEDLE_OK || json_is_object(*out))
        return st;
    json_decref(*out);
    *out = NULL;
    return needle__fail(err, NEEDLE_ESTOREACCESS, "%s: is not a JSON object in UTF-8", path);
}

const char *needle__secret_member(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    return text && text[0] ? text : NULL;
}

const char *needle__secret_unless_quoted(const char *said, const char *secret)
{
    if (!said)
        return "";
    size_t size = secret ? strlen(secret) : 0, window = secret ? strnlen(secret, TELLTALE_SIZE) : 0;
    for (size_t at = 0; window > 0 && strnlen(said + at, window) == window; at++) {
        if (memmem(secret, size, said + at, window))
            return "";
    }
    return said;
}
