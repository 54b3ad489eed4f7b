#include "store/remote/s3/config_file.h"

#include <stdio.h>

#include "base/env.h"
#include "store/local/local.h"
#include "store/remote/client/secret_text.h"
#include "store/remote/s3/shell_words.h"

enum { LARGEST_FILE = 16 << 20 };

#define BLANKS " \t\r"
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

typedef struct {
    const char *kind, *name;
    needle__config_section *wanted;
    needle__config_section shared; /* [DEFAULT], whose settings every section inherits */
    needle__config_section *open;  /* one of those two, or NULL */
    const char *header;            /* of the wanted section, as it was last written */
    const char *key;               /* the section's last, which deeper lines continue */
    size_t key_indent;
    bool nests; /* that key has no value, so deeper lines are settings */
} parser;

/* Returns how much of `text` it has replaced. */
static size_t expand_variable(const char *text, needle__buf *out)
{
    char name[128];
    bool braced = text[1] == '{';
    const char *start = text + 1 + braced;
    size_t size = strspn(start, NAME_LETTERS);
    snprintf(name, sizeof name, "%.*s", (int)size, start);
    const char *value = getenv(name);
    if (!value || (braced && start[size] != '}'))
        return 0;
    needle__buf_text(out, value);
    return size + (braced ? 3 : 1);
}

void needle__config_path(const char *given, needle__buf *out)
{
    const char *home = needle__env("HOME");
    if (home && strncmp(given, "~/", 2) == 0) {
        needle__buf_text(out, home);
        given++;
    }
    while (*given) {
        size_t replaced = *given == '$' ? expand_variable(given, out) : 0;
        if (!replaced)
            needle__buf_byte(out, (uint8_t)*given++);
        given += replaced;
    }
}

static char *trim(char *text)
{
    text += strspn(text, BLANKS);
    for (size_t size = strlen(text); size > 0 && strchr(BLANKS, text[size - 1]);)
        text[--size] = '\0';
    return text;
}

/* botocore keeps a comment after a value, which spoils any value but a command. */
static char *clean_value(const char *key, char *value)
{
    for (char *p = value; *p && strcasecmp(key, "credential_process") != 0; p++) {
        if ((*p == '#' || *p == ';') && p > value && strchr(BLANKS, p[-1])) {
            *p = '\0';
            break;
        }
    }
    return trim(value);
}

static needle_status is_wanted(const parser *p, char *header, bool *out, needle_error *err)
{
    *out = strcmp(header, p->name) == 0;
    if (!p->kind || strcmp(header, "default") == 0) {
        *out = *out && (!p->kind || strcmp(p->kind, "profile") == 0);
        return NEEDLE_OK;
    }
    needle__buf words = {0};
    size_t count;
    *out = strncmp(header, p->kind, strlen(p->kind)) == 0 && needle__shell_words(header, &words, &count) &&
           count == 2 && !words.failed &&
           strcmp((char *)words.data + strlen((char *)words.data) + 1, p->name) == 0;
    needle_status st = needle__buf_status(&words, err);
    needle__buf_release(&words);
    return st;
}

static needle_status open_section(parser *p, char *line, needle_error *err)
{
    char *header = line + 1;
    header[strcspn(header, "]")] = '\0';
    bool padded = header[0] && (strchr(BLANKS, header[0]) || strchr(BLANKS, header[strlen(header) - 1]));
    header = trim(header);
    p->key = NULL;
    p->open = strcmp(header, "DEFAULT") == 0 ? &p->shared : NULL;
    bool wanted;
    NEEDLE__TRY(is_wanted(p, header, &wanted, err));
    if (!wanted || p->open)
        return NEEDLE_OK;
    bool is_tolerated = p->kind && header == line + 1 && strcmp(header, "default") != 0;
    if (padded && !is_tolerated)
        return needle__fail(err, NEEDLE_EINVAL,
                            "AWS's tools ignore [%s] because of the blanks inside its brackets; remove them",
                            header);
    if (p->header && strcmp(p->header, header) == 0)
        return needle__fail(err, NEEDLE_EINVAL, "[%s] appears twice; keep one", header);
    p->header = header;
    p->open = p->wanted;
    p->open->found = true;
    p->open->pairs.size = 0; /* [profile default] replaces an earlier [default] */
    return NEEDLE_OK;
}

static void continue_setting(parser *p, char *line)
{
    needle__buf *pairs = &p->open->pairs;
    char *value = strchr(line, '=');
    if (p->nests && value) {
        *value++ = '\0';
        needle__buf_printf(pairs, "%s.%s%c%s%c", p->key, trim(line), 0, clean_value(line, value), 0);
    } else if (!p->nests && !pairs->failed) {
        pairs->size--;
        needle__buf_printf(pairs, "\n%s%c", line, 0);
    }
}

static needle_status add_setting(parser *p, char *line, size_t indent, needle_error *err)
{
    char *value = strpbrk(line, "=:");
    if (!value)
        return p->open ? needle__fail(err, NEEDLE_EINVAL, "is not of the form name = value") : NEEDLE_OK;
    *value++ = '\0';
    p->key = trim(line);
    p->key_indent = indent;
    value = clean_value(p->key, value);
    p->nests = !value[0];
    if (!p->open)
        return NEEDLE_OK;
    if (needle__config_section_get(p->open, p->key))
        return needle__fail(err, NEEDLE_EINVAL, "%s is set twice; keep one", p->key);
    needle__buf_printf(&p->open->pairs, "%s%c%s%c", p->key, 0, value, 0);
    return needle__buf_status(&p->open->pairs, err);
}

static needle_status parse_line(parser *p, char *line, needle_error *err)
{
    size_t indent = strspn(line, BLANKS);
    line = trim(line);
    if (!line[0] || line[0] == '#' || line[0] == ';')
        return NEEDLE_OK;
    if (!p->key || indent <= p->key_indent)
        return line[0] == '[' ? open_section(p, line, err) : add_setting(p, line, indent, err);
    if (!p->open)
        return NEEDLE_OK;
    continue_setting(p, line);
    return needle__buf_status(&p->open->pairs, err);
}

static needle_status parse(parser *p, needle__buf *file, const char *path, needle_error *err)
{
    char *text = (char *)needle__buf_string(file);
    NEEDLE__TRY(needle__buf_status(file, err));
    if (strlen(text) < file->size)
        return needle__fail(err, NEEDLE_EINVAL, "%s: is not UTF-8 text", path);
    text += strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    for (size_t number = 1; text; number++) {
        char *end = strpbrk(text, "\r\n");
        bool is_crlf = end && end[0] == '\r' && end[1] == '\n';
        needle_status st = parse_line(p, strsep(&text, "\r\n"), err);
        if (st != NEEDLE_OK)
            return needle__error_prefix(err, st, "%s, line %zu", path, number);
        text = is_crlf ? end + 2 : text;
    }
    /* The first of a name counts, so these only fill gaps. */
    if (p->wanted->found)
        needle__buf_append(&p->wanted->pairs, p->shared.pairs.data, p->shared.pairs.size);
    return needle__buf_status(&p->wanted->pairs, err);
}

needle_status needle__config_section_load(const char *variable, const char *usual_path, const char *kind,
                                          const char *name, needle__config_section *out, needle_error *err)
{
    *out = (needle__config_section){0};
    const char *given = needle__env(variable);
    needle__buf path = {0}, text = {0};
    needle__identity identity;
    parser p = {.kind = kind, .name = name, .wanted = out};
    needle__config_path(given ? given : usual_path, &path);
    needle_status st = needle__buf_status(&path, err);
    if (st == NEEDLE_OK)
        st = needle__local_get(needle__buf_string(&path), LARGEST_FILE, &text, &identity, err);
    if (st == NEEDLE_OK)
        st = parse(&p, &text, needle__buf_string(&path), err);
    else if (st == NEEDLE_ENOTFOUND || st == NEEDLE_EINVAL || (st == NEEDLE_EIO && !given))
        st = NEEDLE_OK; /* as with /dev/null, or a service that runs under another user's HOME */
    needle__config_section_release(&p.shared);
    needle__buf_release(&path);
    needle__secret_release(&text);
    return st;
}

const char *needle__config_section_get(const needle__config_section *section, const char *name)
{
    for (size_t at = 0; at < section->pairs.size;) {
        const char *key = (const char *)section->pairs.data + at, *value = key + strlen(key) + 1;
        if (strcasecmp(key, name) == 0)
            return value;
        at += (size_t)(value - key) + strlen(value) + 1;
    }
    return NULL;
}

void needle__config_section_release(needle__config_section *section)
{
    needle__secret_release(&section->pairs);
}
