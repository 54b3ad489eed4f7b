/* Lists a bucket page by page, for a service that answers in XML. A page is parsed whole before any of its
 * objects is reported, because the request may still be retried, and because a page may say how its keys are
 * encoded only after the keys. */
#ifndef NEEDLE_STORE_REMOTE_CLIENT_LISTING_H
#define NEEDLE_STORE_REMOTE_CLIENT_LISTING_H

#include "store/remote/client/api_call.h"
#include "store/remote/transport/xml.h"

typedef struct {
    size_t key_at; /* in the page's `keys`, plus 1; 0: it has none */
    bool sized;
    bool left_out; /* it is not to be reported */
    needle__identity identity;
} needle__listed_object;

typedef struct {
    needle__buf body, keys;
    needle__buf token; /* asks for the next page */
    needle__listed_object *items;
    size_t count, capacity;
    needle__listed_object next; /* the object that is being read */
    bool has_generations, is_listing, truncated, url_encoded, incomplete, out_of_memory;
} needle__listing_page;

/* These fill in the page's `next` object, and then add it to the page. */
void needle__listing_page_set_key(needle__listing_page *page, const char *key);
void needle__listing_page_set_size(needle__listing_page *page, const char *digits);
void needle__listing_page_add(needle__listing_page *page);

typedef struct {
    const char *api; /* for messages, such as "an S3 API" */
    /* Appends the query of a request. `token` is empty for the first page. */
    void (*write_query)(needle__buf *query, const char *prefix, const char *after, needle__bytes token);
    needle__xml_fn read_element; /* its context is a needle__listing_page */
} needle__listing_protocol;

/* Does what needle__store_list_after() does. */
needle_status needle__list_pages(const needle__listing_protocol *protocol, needle_store *store,
                                 const char *uri, const char *after, needle__list_fn visit, void *context,
                                 const needle__control *control, needle_error *err);

#endif
