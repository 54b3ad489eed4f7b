#include "store/remote/s3/profile.h"

#include <stdio.h>

#include "base/memory.h"
#include "store/local/local.h"
#include "store/remote/client/settings.h"

enum { LARGEST_FILE = 16 << 20 };

#define BLANKS " \t\r"

static char *trim(char *text)
{
    text += strspn(text, BLANKS);
    for (size_t size = strlen(text); size > 0 && strchr(BLANKS, text[size - 1]);)
        text[--size] = '\0';
    return text;
}

static void cut_comment(char *line)
{
    for (char *p = line; *p; p++) {
        if ((*p == '#' || *p == ';') && (p == line || strchr(BLANKS, p[-1]))) {
            *p = '\0';
            return;
        }
    }
}

/* A section of a file. The config file calls one "profile x" or "services x", except the default profile; the
 * credentials file calls it "x". */
typedef struct {
    const char *kind; /* NULL in the credentials file */
    const char *name;
} section;

static bool opens_section(char *header, section wanted)
{
    size_t kind_size = wanted.kind ? strlen(wanted.kind) : 0;
    header[strcspn(header, "]")] = '\0';
    header = trim(header + 1);
    if (wanted.kind && strncmp(header, wanted.kind, kind_size) == 0 && header[kind_size] &&
        strchr(BLANKS, header[kind_size]))
        header = trim(header + kind_size);
    else if (wanted.kind && (strcmp(wanted.kind, "profile") != 0 || strcmp(header, "default") != 0))
        return false;
    size_t size = strlen(header);
    if (size >= 2 && header[0] == '"' && header[size - 1] == '"') {
        header[size - 1] = '\0';
        header++;
    }
    return strcmp(header, wanted.name) == 0;
}

static void parse(char *text, section wanted, needle__profile *profile)
{
    bool inside = false;
    const char *parent = NULL; /* the last name without a value, whose settings are indented below it */
    size_t parent_indent = 0;
    for (char *line; (line = strsep(&text, "\r\n"));) {
        size_t indent = strspn(line, BLANKS);
        cut_comment(line);
        line = trim(line);
        char *value = strpbrk(line, "=:");
        if (line[0] == '[') {
            inside = opens_section(line, wanted);
            profile->found = profile->found || inside;
            parent = NULL;
        } else if (inside && value) {
            *value = '\0';
            value = trim(value + 1);
            if (parent && indent > parent_indent) {
                needle__buf_printf(&profile->pairs, "%s.", parent);
            } else {
                parent = value[0] ? NULL : trim(line);
                parent_indent = indent;
            }
            needle__buf_printf(&profile->pairs, "%s%c%s%c", trim(line), 0, value, 0);
        }
    }
}

static needle_status load_section(section wanted, needle__profile *profile, needle_error *err)
{
    const char *name = wanted.kind ? "config" : "credentials";
    const char *variable = wanted.kind ? "AWS_CONFIG_FILE" : "AWS_SHARED_CREDENTIALS_FILE";
    const char *given = needle__env(variable), *home = needle__env("HOME");
    if (!given && !home)
        return NEEDLE_OK;
    needle__buf path = {0}, text = {0};
    if (!given)
        needle__buf_printf(&path, "%s/.aws/%s", home, name);
    else if (home && strncmp(given, "~/", 2) == 0)
        needle__buf_printf(&path, "%s%s", home, given + 1);
    else
        needle__buf_text(&path, given);

    needle__identity identity;
    needle_status st = needle__buf_status(&path, err);
    if (st == NEEDLE_OK)
        st = needle__local_get(needle__buf_string(&path), LARGEST_FILE, &text, &identity, err);
    if (st == NEEDLE_OK) {
        char *start = (char *)needle__buf_string(&text);
        if (strlen(start) < text.size)
            st = needle__fail(err, NEEDLE_EINVAL, "%s: is not UTF-8 text", needle__buf_string(&path));
        else
            parse(start + (strncmp(start, "\xef\xbb\xbf", 3) == 0 ? 3 : 0), wanted, profile);
        explicit_bzero(text.data, text.size);
    } else if (st == NEEDLE_ENOTFOUND || st == NEEDLE_EINVAL || (st == NEEDLE_EIO && !given)) {
        st = NEEDLE_OK; /* as with /dev/null, or a service that runs under another user's HOME */
    }
    needle__buf_release(&path);
    needle__buf_release(&text);
    return st;
}

/* Without the endpoints of the section that a profile names, its requests would go to AWS. */
static needle_status load_services(needle__profile *profile, needle_error *err)
{
    const char *name = needle__profile_get(profile, "services");
    needle__profile services = {0};
    if (!name)
        return NEEDLE_OK;
    needle_status st = load_section((section){"services", name}, &services, err);
    if (st == NEEDLE_OK && !services.found)
        st = needle__fail(err, NEEDLE_EINVAL,
                          "the AWS profile \"%s\" names [services %s], which ~/.aws/config lacks",
                          profile->name, name);
    if (st == NEEDLE_OK)
        st = needle__buf_status(&services.pairs, err);
    if (st == NEEDLE_OK)
        needle__buf_append(&profile->pairs, services.pairs.data, services.pairs.size);
    needle__profile_release(&services);
    return st == NEEDLE_OK ? needle__buf_status(&profile->pairs, err) : st;
}

needle_status needle__profile_load(const char *name, needle__profile *out, needle_error *err)
{
    *out = (needle__profile){0};
    name = name ? name : needle__env("AWS_PROFILE");
    name = name ? name : needle__env("AWS_DEFAULT_PROFILE");
    snprintf(out->name, sizeof out->name, "%s", name ? name : "default");
    NEEDLE__TRY(load_section((section){"profile", out->name}, out, err));
    NEEDLE__TRY(load_section((section){NULL, out->name}, out, err));
    NEEDLE__TRY(needle__buf_status(&out->pairs, err));
    return load_services(out, err);
}

const char *needle__profile_get(const needle__profile *profile, const char *name)
{
    const char *found = NULL;
    for (size_t at = 0; at < profile->pairs.size;) {
        const char *key = (const char *)profile->pairs.data + at, *value = key + strlen(key) + 1;
        if (strcasecmp(key, name) == 0 && value[0])
            found = value;
        at += (size_t)(value - key) + strlen(value) + 1;
    }
    return found;
}

void needle__profile_release(needle__profile *profile)
{
    if (profile->pairs.data)
        explicit_bzero(profile->pairs.data, profile->pairs.size);
    needle__buf_release(&profile->pairs);
}
