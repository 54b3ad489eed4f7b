#include "store/remote/http/url_secrets.h"

#include "base/memory.h"
#include "store/local/local.h"
#include "store/remote/client/secret_text.h"
#include "store/url_secrets.h"

enum { LARGEST_FILE = 256 << 20 };

/* These say which file is meant, or how to send it. */
#define PUBLIC_PARAMETERS                                                                                 \
    "alt,dl,download,export,file,filename,format,generation,id,name,path,raw,ref,rev,revision,v,version," \
    "versionId"

typedef struct {
    const char *start, *user, *host, *path; /* each part ends where the next starts; `user` includes its @ */
    const char *path_end;
    const char *query; /* without its question mark; "" if there is none */
} url_parts;

static bool is_http(const char *uri)
{
    return strncmp(uri, "http://", 7) == 0 || strncmp(uri, "https://", 8) == 0;
}

static url_parts split(const char *url)
{
    url_parts p = {.start = url, .user = strstr(url, "://") + 3};
    p.path = p.user + strcspn(p.user, "/?");
    const char *at = memrchr(p.user, '@', (size_t)(p.path - p.user));
    p.host = at ? at + 1 : p.user;
    p.path_end = p.path + strcspn(p.path, "?");
    p.query = p.path_end + (*p.path_end == '?');
    return p;
}

static void append_span(needle__buf *out, const char *start, const char *end)
{
    needle__buf_append(out, start, (size_t)(end - start));
}

/* Appends the URL without its user and its query. */
static void append_location(needle__buf *out, const url_parts *p)
{
    append_span(out, p->start, p->user);
    append_span(out, p->host, p->path_end);
}

/* Whether a list has this item. An item of the list ends at any of `ends`, and the next follows a `comma`. */
static bool has_item(const char *list, const char *comma, const char *ends, const char *item, size_t size)
{
    while (list && *list) {
        if (strcspn(list, ends) == size && strncmp(list, item, size) == 0)
            return true;
        list += strcspn(list, comma);
        list += strspn(list, comma);
    }
    return false;
}

static const char *next_parameter(const char *parameter)
{
    parameter += strcspn(parameter, "&");
    return parameter + (*parameter == '&');
}

static void write_public_form(const char *url, const char *also_public, needle__buf *out)
{
    url_parts p = split(url);
    append_location(out, &p);
    char separator = '?';
    for (const char *parameter = p.query; *parameter; parameter = next_parameter(parameter)) {
        size_t name = strcspn(parameter, "=&"), size = strcspn(parameter, "&");
        bool is_listed = has_item(PUBLIC_PARAMETERS, ",", ",", parameter, name) ||
                         has_item(also_public, ", ", ", ", parameter, name);
        if (is_listed && strcspn(parameter, ";#") >= size) { /* some servers part parameters by semicolons */
            needle__buf_printf(out, "%c%.*s", separator, (int)size, parameter);
            separator = '&';
        }
    }
}

static bool remember(json_t **given, const char *public_form, const char *url)
{
    if (!*given)
        *given = json_object();
    return json_object_set_new_nocheck(*given, public_form, json_string_nocheck(url)) == 0;
}

needle_status needle__store_withhold_secrets(needle_store *store, const char *uri, needle__buf *out,
                                             bool *withheld, needle_error *err)
{
    *withheld = false;
    if (!is_http(uri)) {
        needle__buf_text(out, uri);
        return needle__buf_status(out, err);
    }
    needle__session *session;
    NEEDLE__TRY(needle__session_of(store, &session, err));
    const char *also_public = session->store->options.http_public_parameters;
    size_t start = out->size;
    write_public_form(uri, also_public ? also_public : needle__env("NEEDLE_HTTP_PUBLIC_PARAMETERS"), out);
    while (out->size > start && out->data[out->size - 1] == '/' &&
           !memchr(out->data + start, '?', out->size - start))
        out->size--; /* as normalizing it again would */
    const char *public_form = needle__buf_string(out);
    NEEDLE__TRY(needle__buf_status(out, err));
    *withheld = strcmp(public_form + start, uri) != 0;
    pthread_mutex_lock(&session->lock);
    bool ok = !*withheld || remember(&session->urls.given, public_form + start, uri);
    pthread_mutex_unlock(&session->lock);
    return ok ? NEEDLE_OK : needle__no_memory(err);
}

static bool add_line(json_t *listed, const char *line)
{
    needle__buf key = {0};
    url_parts p = split(line);
    append_location(&key, &p);
    json_t *lines = json_object_get(listed, needle__buf_string(&key));
    bool ok = !key.failed;
    if (ok && !lines) {
        lines = json_array();
        ok = json_object_set_new_nocheck(listed, needle__buf_string(&key), lines) == 0;
    }
    needle__buf_release(&key);
    return ok && json_array_append_new(lines, json_string_nocheck(line)) == 0;
}

static needle_status parse_file(needle__buf *file, json_t *listed, needle_error *err)
{
    char *text = (char *)needle__buf_string(file);
    if (!listed || file->failed)
        return needle__no_memory(err);
    if (strlen(text) < file->size)
        return needle__fail(err, NEEDLE_EINVAL, "it is not UTF-8 text");
    text += strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    for (size_t number = 1; text; number++) {
        char *line = strsep(&text, "\n");
        line += strspn(line, " \t");
        for (size_t size = strlen(line); size > 0 && strchr(" \t\r", line[size - 1]);)
            line[--size] = '\0';
        if (!line[0] || line[0] == '#')
            continue;
        if (!is_http(line))
            return needle__fail(err, NEEDLE_EINVAL, "line %zu is not an http:// or https:// URL", number);
        if (!add_line(listed, line))
            return needle__no_memory(err);
    }
    return NEEDLE_OK;
}

static bool has_parameters(const char *query, const char *wanted)
{
    for (; *wanted; wanted = next_parameter(wanted)) {
        if (!has_item(query, "&", "&", wanted, strcspn(wanted, "&")))
            return false;
    }
    return true;
}

/* The last line that has all the parameters of the URL, or NULL. */
static const char *find_line(const json_t *lines, const char *query)
{
    for (size_t i = json_array_size(lines); i-- > 0;) {
        const char *line = json_string_value(json_array_get(lines, i));
        if (has_parameters(split(line).query, query))
            return line;
    }
    return NULL;
}

/* The line of the nearest folder above `location`, which is cut short on the way; or NULL. */
static const char *find_folder(const json_t *listed, needle__buf *location, size_t least_size)
{
    const char *line = NULL;
    while (!line && location->size > least_size) {
        location->size--;
        if (location->data[location->size - 1] == '/')
            line = find_line(json_object_get(listed, needle__buf_string(location)), "");
    }
    return line;
}

/* What the URL has itself outranks what its folder has. */
static void join(const url_parts *url, const url_parts *folder, needle__buf *out)
{
    const url_parts *user = url->user < url->host ? url : folder;
    append_span(out, url->start, url->user);
    append_span(out, user->user, user->host);
    needle__buf_text(out, url->host);
    char separator = *url->path_end ? '&' : '?';
    for (const char *parameter = folder->query; *parameter; parameter = next_parameter(parameter)) {
        if (!has_item(url->query, "&", "=&", parameter, strcspn(parameter, "=&"))) {
            needle__buf_printf(out, "%c%.*s", separator, (int)strcspn(parameter, "&"), parameter);
            separator = '&';
        }
    }
}

static void complete_from_file(const json_t *listed, const char *uri, needle__buf *out)
{
    needle__buf location = {0};
    url_parts url = split(uri);
    append_location(&location, &url);
    const char *own = url.user < url.host
                          ? NULL
                          : find_line(json_object_get(listed, needle__buf_string(&location)), url.query);
    size_t origin_size = (size_t)(url.user - url.start) + (size_t)(url.path - url.host);
    const char *above = own || location.failed ? NULL : find_folder(listed, &location, origin_size);
    if (above) {
        url_parts folder = split(above);
        join(&url, &folder, out);
    } else {
        needle__buf_text(out, own ? own : uri);
    }
    out->failed |= location.failed;
    needle__buf_release(&location);
}

/* A file that has just changed is newer than the URLs that were given. */
static void forget_superseded(json_t *given, const json_t *listed)
{
    const char *public_form;
    json_t *url;
    void *next;
    json_object_foreach_safe(given, next, public_form, url)
    {
        needle__buf completed = {0};
        complete_from_file(listed, public_form, &completed);
        if (completed.size > strlen(public_form))
            json_object_del(given, public_form);
        needle__secret_release(&completed);
    }
}

/* Signatures expire, so the file is read again whenever it has changed. */
static needle_status refresh(needle__known_urls *urls, const char *path, needle_error *err)
{
    needle__identity identity;
    NEEDLE__TRY(needle__local_stat(path, &identity, err));
    if (urls->listed && needle__identity_equal(&identity, &urls->file))
        return NEEDLE_OK;
    needle__buf text = {0};
    json_t *listed = json_object();
    needle_status st = needle__local_get(path, LARGEST_FILE, &text, &identity, err);
    if (st == NEEDLE_OK)
        st = parse_file(&text, listed, err);
    needle__secret_release(&text);
    if (st != NEEDLE_OK) {
        json_decref(listed);
        return st;
    }
    if (urls->listed)
        forget_superseded(urls->given, listed);
    json_decref(urls->listed);
    urls->listed = listed;
    urls->file = identity;
    return NEEDLE_OK;
}

static needle_status complete(needle__known_urls *urls, const char *path, const char *uri, needle__buf *out,
                              needle_error *err)
{
    needle_status st = path ? refresh(urls, path, err) : NEEDLE_OK;
    if (st != NEEDLE_OK)
        return needle__error_prefix(err, st == NEEDLE_ENOMEM ? st : NEEDLE_ESTOREACCESS,
                                    "the HTTP credentials file (NEEDLE_HTTP_CREDENTIALS_FILE)");
    const char *given = json_string_value(json_object_get(urls->given, uri));
    if (given)
        needle__buf_text(out, given);
    else
        complete_from_file(urls->listed, uri, out);
    return needle__buf_status(out, err);
}

needle_status needle__url_with_secrets(needle__session *session, const char *uri, needle__buf *out,
                                       needle_error *err)
{
    const char *path = session->store->options.http_credentials_file;
    path = path ? path : needle__env("NEEDLE_HTTP_CREDENTIALS_FILE");
    pthread_mutex_lock(&session->lock);
    needle_status st = complete(&session->urls, path, uri, out, err);
    pthread_mutex_unlock(&session->lock);
    return st;
}
