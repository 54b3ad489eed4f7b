#include "query/spelling.h"

#include "base/memory.h"

enum { SHOWN_BYTES = 200 };

static needle_status check_part(const needle__field *field, needle_text text, needle_error *err)
{
    if (needle__field_is_text(field))
        return NEEDLE_OK;
    needle__buf key = {0}, printed = {0};
    needle__bytes given = {(const uint8_t *)text.data, text.size};
    needle_status st = needle__key_parse(&field, 1, text, &key, err);
    if (st == NEEDLE_OK)
        st = needle__key_format(&field, 1, needle__buf_bytes(&key), &printed, err);
    if (st == NEEDLE_OK && needle__bytes_compare(needle__buf_bytes(&printed), given) != 0)
        st = needle__fail(
            err, NEEDLE_EINVAL,
            "\"%.*s\" is another spelling of \"%.*s\" in column \"%s\", and a namespace has only one",
            (int)NEEDLE__MIN(text.size, SHOWN_BYTES), text.data, (int)NEEDLE__MIN(printed.size, SHOWN_BYTES),
            printed.size ? (char *)printed.data : "", field->name);
    needle__buf_release(&key);
    needle__buf_release(&printed);
    return st;
}

needle_status needle__key_parse_exact(const needle__field *const *parts, size_t part_count, needle_text text,
                                      needle__buf *out, needle_error *err)
{
    needle_text texts[NEEDLE__MAX_KEY_PARTS];
    NEEDLE__TRY(needle__key_parse(parts, part_count, text, out, err));
    NEEDLE__TRY(needle__key_split(text, part_count, texts, err));
    for (size_t i = 0; i < part_count; i++)
        NEEDLE__TRY(check_part(parts[i], texts[i], err));
    return NEEDLE_OK;
}
