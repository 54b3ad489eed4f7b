/* Escapes for terminals and for JSON. */
#include "support/text.h"

/* Decodes the character at the start of `text`. Returns its length, or 0 if it is not UTF-8 (RFC 3629). */
static size_t decode(const char *text, size_t size, uint32_t *code)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;
    *code = bytes[0];
    if (*code < 0x80)
        return 1;
    size_t length = *code >= 0xf0 ? 4 : *code >= 0xe0 ? 3 : 2;
    if (*code < 0xc0 || *code >= 0xf8 || length > size)
        return 0;
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3f);
    }
    bool surrogate = *code >= 0xd800 && *code < 0xe000;
    return *code < smallest[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

bool cli_is_utf8(const char *text, size_t size)
{
    uint32_t code;
    for (size_t at = 0, length; at < size; at += length)
        if ((length = decode(text + at, size - at, &code)) == 0)
            return false;
    return true;
}

/* C0 and C1 controls, line separators, and the marks that reorder text on screen. */
static bool acts_on_terminal(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

size_t cli_put_escaped(FILE *out, const char *text, size_t size)
{
    size_t width = 0;
    for (size_t at = 0; at < size;) {
        char escape[12];
        int escaped = 0;
        uint32_t code;
        size_t length = decode(text + at, size - at, &code);
        if (length == 0)
            escaped = snprintf(escape, sizeof escape, "\\x%02x", (uint8_t)text[at]);
        else if (code == '\n' || code == '\r' || code == '\t')
            escaped = snprintf(escape, sizeof escape, "\\%c", code == '\n' ? 'n' : code == '\r' ? 'r' : 't');
        else if (acts_on_terminal(code))
            escaped = snprintf(escape, sizeof escape, code < 0x80 ? "\\x%02x" : "\\u%04x", code);
        if (out)
            fwrite(escaped ? escape : text + at, 1, escaped ? (size_t)escaped : length, out);
        width += escaped ? (size_t)escaped : 1;
        at += length ? length : 1;
    }
    return width;
}

void cli_put_json_string(FILE *out, const char *text, size_t size)
{
    fputc('"', out);
    for (size_t at = 0; at < size;) {
        uint32_t code;
        size_t length = decode(text + at, size - at, &code);
        if (length == 0 || acts_on_terminal(code))
            fprintf(out, "\\u%04x", length ? code : 0xfffd);
        else if (code == '"' || code == '\\')
            fprintf(out, "\\%c", (int)code);
        else
            fwrite(text + at, 1, length, out);
        at += length ? length : 1;
    }
    fputc('"', out);
}

cli_size cli_format_size(double bytes)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB", "PB", "EB"};
    cli_size size;
    size_t unit = 0;
    for (; bytes >= 999.95 && unit + 1 < sizeof units / sizeof units[0]; unit++)
        bytes /= 1000;
    snprintf(size.text, sizeof size.text, "%.*f %s", unit > 0, bytes, units[unit]);
    return size;
}
