#include "base/utf8.h"

#include "base/bytes.h"

size_t needle__utf8_next(const uint8_t *text, size_t size, uint32_t *code)
{
    static const uint32_t lowest[] = {0, 0, 0x80, 0x800, 0x10000};
    *code = text[0];
    if (text[0] < 0x80)
        return 1;
    size_t width = (size_t)__builtin_clz(~((uint32_t)text[0] << 24));
    if (width < 2 || width > 4 || width > size)
        return 0;
    uint32_t value = text[0] & (0x7fU >> width);
    for (size_t i = 1; i < width; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (text[i] & 0x3f);
    }
    if (value < lowest[width] || value > 0x10ffff || (value >= 0xd800 && value < 0xe000))
        return 0;
    *code = value;
    return width;
}

bool needle__utf8_valid(const void *text, size_t size)
{
    const uint8_t *p = text;
    while (size > 0) {
        uint32_t code;
        bool ascii = size >= 8 && !(needle__load64(p) & 0x8080808080808080ULL);
        size_t width = ascii ? 8 : needle__utf8_next(p, size, &code);
        if (width == 0)
            return false;
        p += width;
        size -= width;
    }
    return true;
}

size_t needle__utf8_put(uint32_t code, uint8_t out[4])
{
    static const uint8_t leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t width = 1U + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    for (size_t i = width - 1; i > 0; i--, code >>= 6)
        out[i] = (uint8_t)(0x80 | (code & 0x3f));
    out[0] = (uint8_t)(leads[width] | code);
    return width;
}
