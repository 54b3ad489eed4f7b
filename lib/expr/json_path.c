/* Parses the paths of json_extract: '$.a[0]', a JSON Pointer such as '/a/0' (RFC 6901), a bare name, or an
 * index. */
#include "expr/term.h"
#include "expr/text_cursor.h"

static bool take_index(needle__bytes *in, needle__json_step *step)
{
    bool from_end = needle__take_any(in, "#");
    if (from_end && needle__take_any(in, "]"))
        return true; /* the place after the last item, where there is none */
    bool negative = needle__take_any(in, "-");
    step->has_index = (negative || !from_end) && needle__take_digits(in, 18, &step->index);
    step->index = negative ? -step->index : step->index;
    return step->has_index && needle__take_any(in, "]");
}

/* Names are unescaped into *room. */
static bool take_name(needle__bytes *in, uint8_t **room, needle__json_step *step)
{
    bool quoted = needle__take_any(in, "\"");
    uint8_t *start = *room;
    while (in->left > 0 && !strchr(quoted ? "\"" : ".[", *in->next)) {
        uint8_t byte = needle__next_byte(in),
                escaped = quoted && byte == '\\' ? needle__take_any(in, "\"\\") : 0;
        *(*room)++ = escaped ? escaped : byte;
    }
    step->name = (needle__bytes){start, (size_t)(*room - start)};
    return step->name.left > 0 && (quoted ? needle__take_any(in, "\"") != 0 : *start != '*');
}

static void take_token(needle__bytes *in, uint8_t **room, needle__json_step *step)
{
    uint8_t *start = *room;
    bool valid = true;
    while (in->left > 0 && *in->next != '/') {
        uint8_t byte = needle__next_byte(in), code = byte == '~' ? needle__take_any(in, "01") : 0;
        valid &= byte != '~' || code;
        *(*room)++ = code == '1' ? '/' : byte;
    }
    needle__bytes digits = {start, (size_t)(*room - start)};
    step->name = valid ? digits : (needle__bytes){0};
    step->has_index = (digits.left == 1 || *start != '0') && needle__take_digits(&digits, 18, &step->index) &&
                      digits.left == 0;
}

needle_status needle__json_path(needle__arena *arena, const needle__term *path, needle__term *node,
                                needle_error *err)
{
    bool indexed = path->type.type == NEEDLE__INT;
    needle__bytes in = indexed ? (needle__bytes){0} : path->value.bytes;
    needle__json_step *steps = needle__arena_alloc(arena, in.left + 1, sizeof *steps);
    uint8_t *room = needle__arena_alloc(arena, in.left + 1, 1);
    if (!steps || !room)
        return needle__no_memory(err);
    node->steps = steps;
    if (indexed)
        steps[node->step_count++] =
            (needle__json_step){.index = (int64_t)path->value.exact, .has_index = true};
    while (needle__take_any(&in, "/"))
        take_token(&in, &room, &steps[node->step_count++]);
    if (in.left > 0 && !needle__take_any(&in, "$")) {
        steps[node->step_count++].name = in;
        return NEEDLE_OK;
    }
    while (in.left > 0) {
        needle__json_step *step = &steps[node->step_count++];
        uint8_t marker = needle__take_any(&in, ".[");
        if (!marker || !(marker == '.' ? take_name(&in, &room, step) : take_index(&in, step)))
            return needle__fail(err, NEEDLE_EINVAL,
                                "'%.100s' is not a JSON path to one value, such as '$.a.\"b c\"[0]'",
                                (const char *)path->value.bytes.next);
    }
    return NEEDLE_OK;
}
