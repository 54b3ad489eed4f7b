/* Reads byte ranges of remote objects. Each read is served by the disk cache, by an identical read that
 * another thread has in flight, or by one request. The requests are sent together, as one wave. Every
 * reply is checked to hold the version and the bytes that were asked for. */
#include <inttypes.h>

#include "base/counters.h"
#include "base/memory.h"
#include "store/remote/client/api_call.h"
#include "store/remote/client/operations.h"
#include "store/uri.h"

/* Larger reads are scans, which would only push the chunks of lookups out of the disk cache. */
enum { LARGEST_CACHED_READ = 4 << 20 };

typedef struct {
    const needle__read *wanted;
    needle__read span;    /* with a disk cache, the whole chunks around `wanted`, in a buffer of our own */
    needle__read missing; /* what to ask the store for */
    needle__shared_read shared;
    bool requested;
} job;

static bool has_time(const needle__identity *identity)
{
    return identity->mtime_ns != 0 && identity->mtime_ns != NEEDLE__ANY_TIME;
}

static needle_status fail_stale(needle__api_call *call, const needle__identity *found, needle_error *err)
{
    call->transfer.named = true;
    return needle__fail_stale(call->transfer.uri, call->match, found, err);
}

/* Compares all that the reply tells of the object; the request's condition vouches for the rest. */
static needle_status check_version(needle__api_call *call, const needle__reply *reply, needle_error *err)
{
    const needle__identity *expect = call->match;
    uint64_t size = needle__reply_object_size(reply);
    if (!expect)
        return NEEDLE_OK;
    const char *tag = needle__tag_is_generation(expect->tag) ? reply->generation : reply->etag;
    bool same = size == NEEDLE__UNKNOWN_SIZE || size == expect->size;
    if (expect->tag[0])
        same = same && (!tag[0] || strcmp(tag, expect->tag) == 0);
    else if (reply->modified[0] && has_time(expect))
        same = same && needle__parse_http_time(reply->modified) * 1000000 == expect->mtime_ns;
    if (same)
        return NEEDLE_OK;
    return fail_stale(call, &(needle__identity){.size = size == NEEDLE__UNKNOWN_SIZE ? expect->size : size},
                      err);
}

static needle_status check_bytes(needle__api_call *call, const needle__reply *reply, needle_error *err)
{
    const needle__read *range = call->transfer.range;
    uint64_t size = needle__reply_object_size(reply), end = range->offset + range->size;
    uint64_t first = reply->status == 206 ? reply->first : 0;
    if (size == NEEDLE__UNKNOWN_SIZE && reply->status == 416)
        size = range->offset;
    if (end > size) {
        call->transfer.named = true;
        return needle__fail_past_end(range, size, err);
    }
    if (reply->status == 416 || (reply->status == 206 && (!reply->has_range || first > range->offset)))
        return needle__fail(err, NEEDLE_EIO,
                            "the server answered a Range request with other bytes than those asked");
    if (range->offset >= first + NEEDLE__SLICE_LIMIT)
        return needle__fail(
            err, NEEDLE_EUNSUPPORTED,
            "the server ignores Range requests; serve large files from one that supports them");
    bool as_announced =
        reply->status == 200 || reply->last + 1 > end || reply->received == reply->last - first + 1;
    if (first + reply->received < end || !as_announced || (reply->status == 206 && reply->last + 1 < end))
        return needle__fail(err, NEEDLE_EUNAVAILABLE, "the server sent %" PRIu64 " bytes for a range of %zu",
                            reply->received, range->size);
    /* A store's checksum is that of the whole object, whatever the range. */
    if (range->size == size)
        return needle__api_call_verify(reply, (needle__bytes){range->buffer, range->size}, err);
    if (reply->status == 200 && !atomic_exchange(&call->client->session->warned_of_slicing, true))
        needle__control_log(
            call->client->control, NEEDLE_LOG_WARNING,
            "%s: the server ignores Range requests, so each read starts at the file's first byte",
            needle__uri_show(range->uri).text);
    return NEEDLE_OK;
}

static needle_status accept_range(needle__api_call *call, const needle__reply *reply,
                                  needle__bytes error_body, needle_error *err)
{
    job *j = call->context;
    if (reply->status != 206 && reply->status != 200 && reply->status != 416) {
        needle_status st = needle__api_call_refused(call, reply, error_body, err);
        if (call->match && (st == NEEDLE_ECONFLICT || st == NEEDLE_ENOTFOUND))
            return fail_stale(call, st == NEEDLE_ECONFLICT ? call->match : NULL, err);
        return st;
    }
    if (reply->status == 416 && call->match && j->missing.offset < call->match->size)
        return fail_stale(call, call->match, err); /* it has shrunk */
    NEEDLE__TRY(needle__api_call_require_plain(reply, err));
    if (reply->status != 416)
        NEEDLE__TRY(check_version(call, reply, err));
    NEEDLE__TRY(check_bytes(call, reply, err));
    if (j->shared.state == NEEDLE__SHARED_READ_LEADING)
        needle__singleflight_complete(&call->client->session->in_flight, &j->shared);
    j->shared.state = NEEDLE__SHARED_READ_FILLED;
    return NEEDLE_OK;
}

static bool is_cacheable(const needle__read *r)
{
    return r->expect && (r->expect->tag[0] || has_time(r->expect)) && r->size < LARGEST_CACHED_READ &&
           r->offset + r->size <= r->expect->size;
}

static needle_status plan_job(job *j, const needle__read *wanted, const needle__disk_cache *cache,
                              needle_error *err)
{
    if (wanted->offset > INT64_MAX || wanted->size > INT64_MAX - wanted->offset)
        return needle__fail_past_end(wanted, INT64_MAX, err);
    j->wanted = wanted;
    j->missing = *wanted;
    if (cache->folder && wanted->caching != NEEDLE__READ_UNCACHED && is_cacheable(wanted)) {
        uint64_t end = wanted->offset + wanted->size + NEEDLE__CHUNK_SIZE - 1;
        j->span = *wanted;
        j->span.offset -= wanted->offset % NEEDLE__CHUNK_SIZE;
        j->span.size = NEEDLE__MIN(end - end % NEEDLE__CHUNK_SIZE, wanted->expect->size) - j->span.offset;
        j->span.buffer = needle__malloc(j->span.size);
        if (!j->span.buffer)
            return needle__no_memory(err);
        j->missing =
            wanted->caching == NEEDLE__READ_CACHED ? needle__disk_cache_load(cache, &j->span) : j->span;
    }
    if (wanted->expect)
        j->shared.key = needle__cache_key_of(wanted->uri, wanted->expect);
    j->shared.key.offset = j->missing.offset;
    j->shared.size = j->missing.size;
    j->shared.buffer = j->missing.buffer;
    j->shared.state = j->missing.size == 0 ? NEEDLE__SHARED_READ_FILLED : NEEDLE__SHARED_READ_IDLE;
    return NEEDLE_OK;
}

/* Requests what no other thread has in flight. A read of any version joins none: it might get an old one. */
static needle_status fetch(needle__client *client, job *jobs, size_t count, needle__api_call *calls,
                           needle__traffic *traffic, needle_error *err)
{
    size_t call_count = 0;
    for (job *j = jobs; j < jobs + count; j++) {
        if (j->shared.state != NEEDLE__SHARED_READ_IDLE ||
            (j->wanted->expect && !needle__singleflight_join(&client->session->in_flight, &j->shared)))
            continue;
        j->requested = true;
        calls[call_count++] = (needle__api_call){.transfer = {.uri = j->missing.uri, .range = &j->missing},
                                                 .match = j->missing.expect,
                                                 .accept = accept_range,
                                                 .context = j};
    }
    return needle__client_run(client, calls, call_count, sizeof *calls, traffic, err);
}

static needle_status fill(needle__client *client, job *jobs, size_t count, needle__traffic *traffic,
                          needle_error *err)
{
    needle__singleflight *table = &client->session->in_flight;
    needle__api_call *calls = needle__calloc(count, sizeof *calls);
    needle_status st = calls ? NEEDLE_OK : needle__no_memory(err);
    for (bool filled = false; st == NEEDLE_OK && !filled;) {
        st = fetch(client, jobs, count, calls, traffic, err);
        filled = true;
        for (job *j = jobs; j < jobs + count && st == NEEDLE_OK; j++) {
            st = needle__singleflight_await(table, &j->shared, client->control, err);
            filled = filled && j->shared.state == NEEDLE__SHARED_READ_FILLED;
        }
    }
    for (job *j = jobs; j < jobs + count && st != NEEDLE_OK; j++)
        needle__singleflight_leave(table, &j->shared);
    free(calls);
    return st;
}

static void deliver(const job *j, const needle__disk_cache *cache)
{
    memcpy(j->wanted->buffer, (char *)j->span.buffer + (j->wanted->offset - j->span.offset), j->wanted->size);
    if (j->requested)
        needle__disk_cache_keep(cache, &j->missing);
}

needle_status needle__remote_read(needle_store *store, const needle__read *reads, size_t count,
                                  needle__traffic *traffic, const needle__control *control, needle_error *err)
{
    needle__client client;
    needle_status st = needle__client_open(&client, store, control, err);
    const needle__disk_cache *cache = st == NEEDLE_OK ? &client.session->disk_cache : NULL;
    job *jobs = needle__calloc(count, sizeof *jobs);
    size_t job_count = 0;
    if (st == NEEDLE_OK && !jobs)
        st = needle__no_memory(err);
    for (size_t i = 0; i < count && st == NEEDLE_OK; i++) {
        if (!needle__uri_is_local(reads[i].uri) && reads[i].size > 0)
            st = plan_job(&jobs[job_count++], &reads[i], cache, err);
    }
    if (st == NEEDLE_OK)
        st = fill(&client, jobs, job_count, traffic, err);
    needle__traffic cached = {0};
    for (size_t i = 0; i < job_count; i++) {
        if (st == NEEDLE_OK && jobs[i].span.buffer) {
            deliver(&jobs[i], cache);
            cached.cache_hits += jobs[i].missing.size == 0;
        }
        free(jobs[i].span.buffer);
    }
    needle__client_count(&client, traffic, &cached);
    needle__counter_add(NEEDLE__COUNT_DISK_CACHE_HITS, cached.cache_hits);
    free(jobs);
    needle__client_close(&client);
    return st;
}

needle_status needle__store_cache_object(needle_store *store, const char *uri,
                                         const needle__identity *identity, needle__bytes data,
                                         needle_error *err)
{
    needle__session *session;
    if (needle__uri_is_local(uri))
        return NEEDLE_OK;
    if (data.left != identity->size)
        return needle__fail(err, NEEDLE_EINVAL, "%s: only a whole object can be cached",
                            needle__uri_show(uri).text);
    NEEDLE__TRY(needle__session_of(store, &session, err));
    needle__read whole = {.uri = uri, .expect = identity, .size = data.left, .buffer = (void *)data.next};
    if (session->disk_cache.folder)
        needle__disk_cache_keep(&session->disk_cache, &whole);
    return NEEDLE_OK;
}
