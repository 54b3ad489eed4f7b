#include "store/remote/client/listing.h"

#include "base/hash.h"
#include "base/memory.h"
#include "store/uri.h"

enum { PAGE_LIMIT = 64 << 20 };

typedef struct {
    const needle__listing_protocol *protocol;
    const char *uri;
    const char *after;
    needle__list_fn visit;
    void *context;
    needle__buf prefix, query;
    needle__buf tokens; /* the hash of each one so far */
    needle__listing_page page;
} listing;

void needle__listing_page_set_key(needle__listing_page *page, const char *key)
{
    page->next.key_at = page->keys.size + 1;
    needle__buf_terminated(&page->keys, key);
}

void needle__listing_page_set_size(needle__listing_page *page, const char *digits)
{
    page->next.sized = needle__parse_count(&digits, &page->next.identity.size) && !*digits;
}

void needle__listing_page_add(needle__listing_page *page)
{
    needle__listed_object object = page->next;
    page->next = (needle__listed_object){0};
    if (object.left_out)
        return;
    page->incomplete = page->incomplete || !object.key_at || !object.sized;
    if (NEEDLE__GROW(page->items, page->capacity, page->count + 1))
        page->items[page->count++] = object;
    else
        page->out_of_memory = true;
}

static needle_status accept_page(needle__api_call *call, const needle__reply *reply, needle__bytes error_body,
                                 needle_error *err)
{
    listing *l = call->context;
    needle__listing_page *p = &l->page;
    if (reply->status != 200) {
        needle_status st = needle__api_call_refused(call, reply, error_body, err);
        return st == NEEDLE_ENOTFOUND ? needle__error_prefix(err, NEEDLE_EIO, "cannot list the bucket") : st;
    }
    *p = (needle__listing_page){p->body,
                                p->keys,
                                p->token,
                                p->items,
                                .capacity = p->capacity,
                                .has_generations = call->service->has_generations};
    p->keys.size = p->token.size = 0;
    needle_status st = needle__xml_walk(needle__buf_bytes(&p->body), l->protocol->read_element, p);
    if (st == NEEDLE_ENOMEM || p->out_of_memory || p->keys.failed || p->token.failed)
        return needle__no_memory(err);
    if (st != NEEDLE_OK || !p->is_listing || p->incomplete)
        return needle__fail(err, NEEDLE_EUNAVAILABLE, "the reply is not a whole listing; is the endpoint %s?",
                            l->protocol->api);
    return NEEDLE_OK;
}

static needle_status report_page(listing *l, needle_error *err)
{
    const needle__listing_page *p = &l->page;
    for (const needle__listed_object *it = p->items; it < p->items + p->count; it++) {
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
    needle__listing_page *p = &l->page;
    l->query.size = p->body.size = 0;
    l->protocol->write_query(&l->query, needle__buf_string(&l->prefix), l->after,
                             needle__buf_bytes(&p->token));
    needle__api_call call = {.transfer = {.uri = l->uri, .sink = &p->body, .sink_limit = PAGE_LIMIT},
                             .query = needle__buf_string(&l->query),
                             .of_bucket = true,
                             .accept = accept_page,
                             .context = l};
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

needle_status needle__list_pages(const needle__listing_protocol *protocol, needle_store *store,
                                 const char *uri, const char *after, needle__list_fn visit, void *context,
                                 const needle__control *control, needle_error *err)
{
    needle__client client;
    listing l = {.protocol = protocol, .uri = uri, .after = after, .visit = visit, .context = context};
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
