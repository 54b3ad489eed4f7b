/* A scalar's exact text is in its `valuestring`, which cJSON frees, and the size of that in its `valueint`.
 */
#include "support/json.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* Stands for U+0000 while cJSON parses. Reports are valid UTF-8, in which this byte never occurs. */
#define NUL_MARK '\xff'

static char *mark_nuls(const char *report)
{
    char *marked = calloc(strlen(report) + 1, 1), *out = marked;
    if (!marked)
        return NULL;
    while (*report) {
        if (report[0] == '\\' && strncmp(report, "\\u0000", 6) == 0) {
            *out++ = NUL_MARK;
            report += 6;
            continue;
        }
        if (report[0] == '\\' && report[1])
            *out++ = *report++;
        *out++ = *report++;
    }
    return marked;
}

/* The next number of a document that is known to be well formed. */
static const char *find_number(const char *at)
{
    for (bool quoted = false; quoted || !strchr("-0123456789", *at); at++) {
        if (*at == '\\')
            at++;
        else if (*at == '"')
            quoted = !quoted;
    }
    return at;
}

/* Visits the items in the order of the document, in which `*at` keeps step. */
static bool keep_exact_text(cJSON *item, const char **at)
{
    for (; item; item = item->next) {
        if (cJSON_IsNumber(item)) {
            *at = find_number(*at);
            size_t size = strspn(*at, "+-.0123456789eE");
            if (!(item->valuestring = strndup(*at, size)))
                return false;
            *at += size;
        }
        if (item->valuestring) {
            item->valueint = (int)strlen(item->valuestring);
            for (char *mark = item->valuestring; (mark = strchr(mark, NUL_MARK));)
                *mark++ = '\0';
        }
        if (!keep_exact_text(item->child, at))
            return false;
    }
    return true;
}

cJSON *cli_json_parse(const char *report)
{
    char *marked = mark_nuls(report);
    const char *at = marked;
    cJSON *root = marked ? cJSON_Parse(marked) : NULL;
    if (root && !keep_exact_text(root, &at)) {
        cJSON_Delete(root);
        root = NULL;
    }
    free(marked);
    return root;
}

const cJSON *cli_json_member(const cJSON *object, const char *name)
{
    return cJSON_GetObjectItemCaseSensitive(object, name);
}

needle_text cli_json_text(const cJSON *item)
{
    if (item && item->valuestring)
        return (needle_text){item->valuestring, (size_t)item->valueint};
    if (!cJSON_IsBool(item))
        return (needle_text){"", 0};
    const char *word = cJSON_IsTrue(item) ? "true" : "false";
    return (needle_text){word, strlen(word)};
}

uint64_t cli_json_count(const cJSON *object, const char *name)
{
    return strtoull(cli_json_text(cli_json_member(object, name)).data, NULL, 10);
}
