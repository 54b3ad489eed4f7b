#include "base/escape.h"

#include <stdio.h>

#include "base/memory.h"
#include "base/utf8.h"

typedef struct {
    uint32_t first, last;
} range;

/* Controls, line separators, and what reorders or hides the text around it. */
static const range unsafe[] = {{0x0000, 0x001f}, {0x007f, 0x009f}, {0x061c, 0x061c},
                               {0x200b, 0x200b}, {0x200e, 0x200f}, {0x2028, 0x202e},
                               {0x2060, 0x206f}, {0xfeff, 0xfeff}, {0xfff9, 0xfffb}};

/* The main blocks of combining marks and of wide characters; wcwidth() would depend on the locale. */
static const range combining[] = {{0x0300, 0x036f},  {0x0483, 0x0489}, {0x0591, 0x05bd}, {0x0610, 0x061a},
                                  {0x064b, 0x065f},  {0x0e31, 0x0e31}, {0x0e34, 0x0e3a}, {0x0e47, 0x0e4e},
                                  {0x1160, 0x11ff},  {0x1ab0, 0x1aff}, {0x1dc0, 0x1dff}, {0x200c, 0x200d},
                                  {0x20d0, 0x20ff},  {0x3099, 0x309a}, {0xfe00, 0xfe0f}, {0xfe20, 0xfe2f},
                                  {0xe0000, 0xe01ef}};
static const range wide[] = {{0x1100, 0x115f},   {0x231a, 0x231b},   {0x2614, 0x2615},   {0x26a1, 0x26a1},
                             {0x2705, 0x2705},   {0x2728, 0x2728},   {0x274c, 0x274c},   {0x2b50, 0x2b50},
                             {0x2e80, 0x303e},   {0x3041, 0x4dbf},   {0x4e00, 0xa4cf},   {0xa960, 0xa97f},
                             {0xac00, 0xd7a3},   {0xf900, 0xfaff},   {0xfe30, 0xfe6f},   {0xff01, 0xff60},
                             {0xffe0, 0xffe6},   {0x1f300, 0x1f64f}, {0x1f680, 0x1f6ff}, {0x1f7e0, 0x1f7eb},
                             {0x1f900, 0x1f9ff}, {0x1fa70, 0x1faff}, {0x20000, 0x3fffd}};

static bool within(uint32_t code, const range *ranges, size_t count)
{
    for (size_t i = 0; i < count && ranges[i].first <= code; i++) {
        if (code <= ranges[i].last)
            return true;
    }
    return false;
}

static size_t cells_of(uint32_t code)
{
    if (within(code, combining, NEEDLE__COUNT(combining)))
        return 0;
    return within(code, wide, NEEDLE__COUNT(wide)) ? 2 : 1;
}

/* `code` is a code point if `is_character`, and otherwise a byte that is not UTF-8. */
static int put_escape(uint32_t code, bool is_character, char out[NEEDLE__ESCAPE_SIZE])
{
    static const char letters[] = {['\t'] = 't', ['\n'] = 'n', ['\r'] = 'r'};
    if (code < sizeof letters && letters[code])
        return snprintf(out, NEEDLE__ESCAPE_SIZE, "\\%c", letters[code]);
    if (is_character && code >= 0x80)
        return snprintf(out, NEEDLE__ESCAPE_SIZE, "\\u%04x", code);
    return snprintf(out, NEEDLE__ESCAPE_SIZE, "\\x%02x", code);
}

static needle__bytes consume(needle__bytes *text, size_t size)
{
    needle__bytes taken = {text->next, size};
    text->next += size;
    text->left -= size;
    return taken;
}

needle__bytes needle__escape_next(needle__bytes *text, char scratch[NEEDLE__ESCAPE_SIZE], size_t *width)
{
    size_t size = 0;
    while (size < text->left && text->next[size] >= ' ' && text->next[size] < 0x7f)
        size++;
    if (size > 0) {
        *width += size;
        return consume(text, size);
    }
    uint32_t code;
    size = needle__utf8_next(text->next, text->left, &code);
    bool is_character = size > 0;
    if (is_character && !within(code, unsafe, NEEDLE__COUNT(unsafe))) {
        *width += cells_of(code);
        return consume(text, size);
    }
    size_t escaped = (size_t)put_escape(is_character ? code : *text->next, is_character, scratch);
    consume(text, is_character ? size : 1);
    *width += escaped;
    return (needle__bytes){(const uint8_t *)scratch, escaped};
}
