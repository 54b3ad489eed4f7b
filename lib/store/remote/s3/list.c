/* Lists a bucket with ListObjectsV2. A page is parsed whole before any of its objects is reported, because
 * the request may still be retried, and because a page says how its keys are encoded only after the keys. */
#include "base/hash.h"
#include "base/memory.h"
#include "store/remote/s3/protocol.h"
#include "store/remote/transport/xml.h"
#include "store/uri.h"

enum { PAGE_LIMIT = 64 << 20 };

typedef struct {
    size_t key_at; /* in the page's `keys`, plus 1; 0: it has none */
    bool sized;
    needle__identity identity;
} item;

typedef struct {
    needle__buf body, keys, token;
    item *items;
    size_t count, capacity;
    item next;
    bool has_generations, is_listing, truncated, url_encoded, incomplete, out_of_memory;
} page;

static void read_item_field(page *p, const char *field, const char *text)
{
    needle__identity *identity = &p->next.identity;
    if (strcmp(field, "Key") == 0) {
        p->next.key_at = p->keys.size + 1;
        needle__buf_append(&p->keys, text, strlen(text) + 1);
    } else if (strcmp(field, "Size") == 0) {
        p->next.sized = needle__parse_count(&text, &identity->size) && !*text;
    } else if (strcmp(field, "LastModified") == 0) {
        identity->mtime_ns = (int64_t)((uint64_t)needle__parse_iso_time(text) * 1000000);
    } else if (strcmp(field, "ETag") == 0 && !needle__tag_is_generation(identity->tag)) {
        needle__etag_normalize(text, identity->tag);
    } else if (strcmp(field, "Generation") == 0 && p->has_generations) {
        size_t size = strspn(text, "0123456789");
        if (size > 0 && size < sizeof identity->tag && !text[size])
            memcpy(identity->tag, text, size + 1);
    }
}

static void read_element(void *context, const char *path, const char *text)
{
    page *p = context;
    const char *field = strchr(path, '/');
    if (!field) {
        p->is_listing = strcmp(path, "ListBucketResult") == 0;
    } else if (strncmp(field, "/Contents/", 10) == 0) {
        read_item_field(p, field + 10, text);
    } else if (strcmp(field, "/Contents") == 0) {
        p->incomplete = p->incomplete || !p->next.key_at || !p->next.sized;
        if (NEEDLE__GROW(p->items, p->capacity, p->count + 1))
            p->items[p->count++] = p->next;
        else
            p->out_of_memory = true;
        p->next = (item){0};
    } else if (strcmp(field, "/IsTruncated") == 0) {
        p->truncated = strcasestr(text, "true") != NULL;
    } else if (strcmp(field, "/NextContinuationToken") == 0) {
        needle__buf_text(&p->token, text);
    } else if (strcasecmp(field, "/EncodingType") == 0 || strcasecmp(field, "/Encoding-Type") == 0) {
        p->url_encoded = strcmp(text, "url") == 0;
    }
}

static needle_status accept_page(needle__api_call *call, const needle__reply *reply, needle__bytes error_body,
                                 needle_error *err)
{
    page *p = call->context;
    if (reply->status != 200) {
        needle_status st = needle__api_call_refused(call, reply, error_body, err);
        return st == NEEDLE_ENOTFOUND ? needle__error_prefix(err, NEEDLE_EIO, "cannot list the bucket") : st;
    }
    *p = (page){p->body,
                p->keys,
                p->token,
                p->items,
                .capacity = p->capacity,
                .has_generations = call->service->has_generations};
    p->keys.size = p->token.size = 0;
    needle_status st = needle__xml_walk(needle__buf_bytes(&p->body), read_element, p);
    if (st == NEEDLE_ENOMEM || p->out_of_memory || p->keys.failed || p->token.failed)
        return needle__no_memory(err);
    if (st != NEEDLE_OK || !p->is_listing || p->incomplete)
        return needle__fail(err, NEEDLE_EUNAVAILABLE,
                            "the reply is not a whole listing; is the endpoint an S3 API?");
    return NEEDLE_OK;
}

typedef struct {
    const char *uri;
    const char *after;
    needle__list_fn visit;
    void *context;
    needle__buf prefix, query;
    needle__buf tokens; /* the hash of each one so far */
    page page;
} listing;

static needle_status report_page(listing *l, needle_error *err)
{
    const page *p = &l->page;
    for (const item *it = p->items; it < p->items + p->count; it++) {
        char *key = (char *)p->keys.data + it->key_at - 1;
        for (char *plus = key; p->url_encoded && (plus = strchr(plus, '+'));)
            *plus = ' ';
        if (p->url_encoded && !needle__uri_decode(key))
            return needle__fail(err, NEEDLE_EUNSUPPORTED, "%s: the key of an object holds a NUL", l->uri);
        if (strncmp(key, needle__buf_string(&l->prefix), l->prefix.size) != 0)
            return needle__fail(err, NEEDLE_EIO, "%s: the store listed %s, which lies elsewhere", l->uri,
                                key);
        const char *name = key + l->prefix.size;
        if (name[0] && name[strlen(name) - 1] != '/') /* tools mark folders with such empty objects */
            NEEDLE__TRY(l->visit(l->context, name, &it->identity, err));
    }
    return NEEDLE_OK;
}

static needle_status check_token(listing *l, needle_error *err)
{
    const needle__buf *token = &l->page.token;
    if (token->size == 0)
        return needle__fail(err, NEEDLE_EIO,
                            "%s: the store cut its listing short and gave no continuation token", l->uri);
    uint64_t hash = needle__hash(token->data, token->size, 0);
    for (size_t at = 0; at < l->tokens.size; at += sizeof hash) {
        if (needle__load64(l->tokens.data + at) == hash)
            return needle__fail(err, NEEDLE_EIO, "%s: the store's listing repeats a continuation token",
                                l->uri);
    }
    needle__buf_append(&l->tokens, &hash, sizeof hash);
    return needle__buf_status(&l->tokens, err);
}

static needle_status fetch_page(needle__client *client, listing *l, needle_error *err)
{
    page *p = &l->page;
    l->query.size = p->body.size = 0;
    if (p->token.size > 0) {
        needle__buf_text(&l->query, "continuation-token=");
        needle__uri_encode(&l->query, (const char *)p->token.data, p->token.size, "");
        needle__buf_byte(&l->query, '&');
    }
    needle__buf_text(&l->query, "encoding-type=url&list-type=2&prefix=");
    needle__uri_encode(&l->query, needle__buf_string(&l->prefix), l->prefix.size, "");
    if (l->after[0] && p->token.size == 0) {
        needle__buf_text(&l->query, "&start-after=");
        needle__uri_encode(&l->query, needle__buf_string(&l->prefix), l->prefix.size, "");
        needle__uri_encode(&l->query, l->after, strlen(l->after), "");
    }
    needle__api_call call = {.transfer = {.uri = l->uri, .sink = &p->body, .sink_limit = PAGE_LIMIT},
                             .query = needle__buf_string(&l->query),
                             .of_bucket = true,
                             .accept = accept_page,
                             .context = p};
    if (l->query.failed || l->prefix.failed)
        return needle__no_memory(err);
    return needle__client_call(client, &call, err);
}

static needle_status list_pages(needle__client *client, listing *l, needle_error *err)
{
    for (;;) {
        NEEDLE__TRY(fetch_page(client, l, err));
        if (l->page.truncated)
            NEEDLE__TRY(check_token(l, err));
        NEEDLE__TRY(report_page(l, err));
        if (!l->page.truncated)
            return NEEDLE_OK;
    }
}

needle_status needle__s3_list(needle_store *store, const char *uri, const char *after, needle__list_fn visit,
                              void *context, const needle__control *control, needle_error *err)
{
    needle__client client;
    listing l = {.uri = uri, .after = after, .visit = visit, .context = context};
    if (needle__uri_key(uri)[0])
        needle__buf_printf(&l.prefix, "%s/", needle__uri_key(uri));
    needle_status st = needle__client_open(&client, store, control, err);
    if (st == NEEDLE_OK)
        st = list_pages(&client, &l, err);
    needle__client_close(&client);
    needle__buf *buffers[] = {&l.prefix, &l.query, &l.tokens, &l.page.body, &l.page.keys, &l.page.token};
    for (size_t i = 0; i < NEEDLE__COUNT(buffers); i++)
        needle__buf_release(buffers[i]);
    free(l.page.items);
    return st;
}
