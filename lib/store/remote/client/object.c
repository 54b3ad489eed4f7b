/* Implements stat, get, put and remove, the operations on a whole remote object. */
#include "store/remote/client/api_call.h"
#include "store/remote/client/operations.h"
#include "store/uri.h"

enum { DOCUMENT_LIMIT = 1 << 20 };

/* The object's identity, and its reply for those who want more. */
typedef struct {
    needle__identity *identity;
    needle__reply *reply;
} found;

/* ADLS Gen2 answers for a directory as for an empty file. */
static needle_status require_object(const needle__reply *reply, needle_error *err)
{
    if (reply->is_folder)
        return needle__fail(err, NEEDLE_ENOTFOUND, "no such object; it is a folder");
    return needle__api_call_require_plain(reply, err);
}

static needle_status accept_stat(needle__api_call *call, const needle__reply *reply, needle__bytes error_body,
                                 needle_error *err)
{
    const found *out = call->context;
    bool empty = reply->status == 416; /* it has no first byte */
    *out->reply = *reply;
    if (reply->status != 200 && reply->status != 206 && !empty)
        return needle__api_call_refused(call, reply, error_body, err);
    NEEDLE__TRY(require_object(reply, err));
    needle__reply_identity(reply, call->service->has_generations, out->identity);
    if (empty)
        out->identity->size = 0;
    if (out->identity->size == NEEDLE__UNKNOWN_SIZE)
        return needle__fail(err, NEEDLE_EUNSUPPORTED, "the server does not tell the file's size");
    return NEEDLE_OK;
}

/* An error reply to HEAD has no body to name its cause, and a signed URL allows only GET. So after most
 * failures, this asks for the first byte instead. */
needle_status needle__client_head(needle__client *client, const char *uri, needle__identity *identity,
                                  needle__reply *reply, needle_error *err)
{
    found out = {identity, reply};
    needle__api_call head = {.transfer.uri = uri, .method = "HEAD", .accept = accept_stat, .context = &out};
    needle_status st = needle__client_call(client, &head, err);
    if (head.transfer.sent == 0 ||
        (st != NEEDLE_ESTOREACCESS && st != NEEDLE_EIO && st != NEEDLE_EUNSUPPORTED))
        return st;
    uint8_t byte;
    needle__read first = {.uri = uri, .size = 1, .buffer = &byte};
    needle__api_call get = {
        .transfer = {.uri = uri, .range = &first}, .accept = accept_stat, .context = &out};
    return needle__client_call(client, &get, err);
}

needle_status needle__remote_stat(needle_store *store, const char *uri, needle__identity *out,
                                  const needle__control *control, needle_error *err)
{
    needle__client client;
    needle__reply reply;
    needle_status st = needle__client_open(&client, store, control, err);
    if (st == NEEDLE_OK)
        st = needle__client_head(&client, uri, out, &reply, err);
    needle__client_close(&client);
    return st;
}

static needle_status accept_get(needle__api_call *call, const needle__reply *reply, needle__bytes error_body,
                                needle_error *err)
{
    needle__transfer *t = &call->transfer;
    needle__identity *identity = call->context;
    if (reply->status != 200)
        return needle__api_call_refused(call, reply, error_body, err);
    NEEDLE__TRY(require_object(reply, err));
    /* A body that only the closing connection ends looks the same when it is cut short. */
    if (reply->length == NEEDLE__UNKNOWN_SIZE && !reply->chunked && call->service->has_buckets)
        return needle__fail(err, NEEDLE_EUNAVAILABLE, "the store's reply has no length");
    if (!needle__buf_reserve(t->sink, 0))
        return needle__no_memory(err);
    needle__reply_identity(reply, call->service->has_generations, identity);
    identity->size = reply->received;
    return needle__api_call_verify(reply, (needle__bytes){t->sink->data + t->sink_start, reply->received},
                                   err);
}

needle_status needle__remote_get(needle_store *store, const char *uri, size_t limit, needle__buf *out,
                                 needle__identity *identity, const needle__control *control,
                                 needle_error *err)
{
    needle__client client;
    needle__api_call call = {.transfer = {.uri = uri, .sink = out, .sink_limit = limit},
                             .accept = accept_get,
                             .context = identity};
    size_t start = out->size;
    needle_status st = needle__client_open(&client, store, control, err);
    if (st == NEEDLE_OK)
        st = needle__client_call(&client, &call, err);
    if (st != NEEDLE_OK)
        out->size = start;
    needle__client_close(&client);
    return st;
}

static needle_status accept_document(needle__api_call *call, const needle__reply *reply,
                                     needle__bytes error_body, needle_error *err)
{
    return reply->status == 200 ? NEEDLE_OK : needle__api_call_refused(call, reply, error_body, err);
}

needle_status needle__client_get_document(needle__client *client, needle__api_call *call, needle__buf *body,
                                          needle_error *err)
{
    call->transfer.sink = body;
    call->transfer.sink_limit = DOCUMENT_LIMIT;
    call->accept = accept_document;
    return needle__client_call(client, call, err);
}

static needle_status accept_put(needle__api_call *call, const needle__reply *reply, needle__bytes error_body,
                                needle_error *err)
{
    needle__identity *identity = call->context;
    if (reply->status / 100 != 2) {
        needle_status st = needle__api_call_refused(call, reply, error_body, err);
        return st == NEEDLE_ENOTFOUND && call->match ? NEEDLE_ECONFLICT : st;
    }
    if (identity) {
        needle__reply_identity(reply, call->service->has_generations, identity);
        identity->size = call->body.left;
    }
    return NEEDLE_OK;
}

needle_status needle__client_put(needle__client *client, const char *uri, needle__bytes data,
                                 needle__identity *identity, needle_error *err)
{
    needle__api_call call = {
        .transfer.uri = uri, .method = "PUT", .body = data, .accept = accept_put, .context = identity};
    return needle__client_call(client, &call, err);
}

/* A retry's condition also fails when our own first attempt landed unseen. If the object now holds other
 * bytes, another writer has won, though perhaps by building on ours. */
static needle_status settle_doubt(const needle__client *client, const char *uri, needle__bytes ours,
                                  needle_error *err)
{
    needle__buf stored = {0};
    needle__identity identity;
    needle_status st =
        needle__remote_get(client->store, uri, ours.left, &stored, &identity, client->control, err);
    bool same = st == NEEDLE_OK && needle__bytes_compare(needle__buf_bytes(&stored), ours) == 0;
    needle__buf_release(&stored);
    if (same || (st != NEEDLE_OK && st != NEEDLE_ELIMIT && st != NEEDLE_ENOTFOUND))
        return st;
    return needle__fail(
        err, NEEDLE_ECONFLICT,
        "%s: the reply to our write was lost and another writer has written it too, so ours may "
        "or may not have landed; try again",
        uri);
}

needle_status needle__remote_put(needle_store *store, const char *uri, needle__bytes data,
                                 needle__put_mode mode, const needle__identity *match,
                                 const needle__control *control, needle_error *err)
{
    NEEDLE__TRY(needle__require_bucket(uri, "write", err));
    needle__client client;
    needle__api_call call = {.transfer.uri = uri,
                             .method = "PUT",
                             .body = data,
                             .match = mode == NEEDLE__PUT_IF_MATCH ? match : NULL,
                             .if_absent = mode == NEEDLE__PUT_IF_ABSENT,
                             .accept = accept_put};
    needle_status st = needle__client_open(&client, store, control, err);
    if (st == NEEDLE_OK)
        st = needle__client_call(&client, &call, err);
    if (st == NEEDLE_ECONFLICT)
        st = needle__api_call_in_doubt(&call) ? settle_doubt(&client, uri, data, err)
                                              : needle__fail_conflict(uri, err);
    needle__client_close(&client);
    return st;
}

static needle_status accept_remove(needle__api_call *call, const needle__reply *reply,
                                   needle__bytes error_body, needle_error *err)
{
    needle_status st =
        reply->status / 100 == 2 ? NEEDLE_OK : needle__api_call_refused(call, reply, error_body, err);
    return st == NEEDLE_ENOTFOUND ? NEEDLE_OK : st;
}

needle_status needle__remote_remove(needle_store *store, const char *uri, const needle__control *control,
                                    needle_error *err)
{
    NEEDLE__TRY(needle__require_bucket(uri, "delete", err));
    needle__client client;
    needle__api_call call = {.transfer.uri = uri, .method = "DELETE", .accept = accept_remove};
    needle_status st = needle__client_open(&client, store, control, err);
    if (st == NEEDLE_OK)
        st = needle__client_call(&client, &call, err);
    needle__client_close(&client);
    return st == NEEDLE_OK ? needle__store_uncache(store, uri, err) : st;
}
