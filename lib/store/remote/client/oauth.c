#include "store/remote/client/oauth.h"

#include "base/json_load.h"
#include "base/system.h"
#include "store/remote/client/secret_text.h"
#include "store/remote/transport/plain_request.h"
#include "store/uri.h"

enum { METADATA_CONNECT_MS = 500, METADATA_STALL_MS = 2000, METADATA_ATTEMPTS = 3, ASSUMED_LIFE_S = 600 };

void needle__form_add(needle__buf *form, const char *name, const char *value)
{
    if (!value)
        return;
    bool first = form->size == 0 || form->data[form->size - 1] == '?';
    needle__buf_printf(form, "%s%s=", first ? "" : "&", name);
    needle__uri_encode(form, value, strlen(value), "");
}

needle__transport_limits needle__metadata_limits(const needle__key_search *search)
{
    needle__transport_limits limits = *search->limits;
    limits.connect_timeout_ms = METADATA_CONNECT_MS;
    limits.stall_timeout_ms = METADATA_STALL_MS;
    limits.max_attempts = METADATA_ATTEMPTS;
    return limits;
}

/* Some services write numbers as strings. Gives 0 for anything but a plausible count of seconds. */
static int64_t seconds_of(const json_t *reply, const char *name)
{
    const char *digits = needle__secret_member(reply, name);
    double seconds = json_number_value(json_object_get(reply, name));
    uint64_t count;
    if (digits && needle__parse_count(&digits, &count) && !*digits)
        seconds = (double)count;
    return seconds > 0 && seconds < 1e12 ? (int64_t)seconds : 0;
}

static int64_t expiry_of(const json_t *reply)
{
    int64_t life = seconds_of(reply, "expires_in"), end = seconds_of(reply, "expires_on");
    if (!life && end)
        return end * 1000;
    return needle__wall_ms() + (life ? life : ASSUMED_LIFE_S) * 1000;
}

static needle_status read_reply(const needle__token_request *request, long status, const json_t *reply,
                                needle__access_keys *out, needle_error *err)
{
    if (status != 200) {
        const char *code =
            needle__secret_unless_quoted(needle__secret_member(reply, "error"), request->secret);
        const char *reason =
            needle__secret_unless_quoted(needle__secret_member(reply, "error_description"), request->secret);
        int size = (int)strcspn(reason, "\r\n");
        return needle__fail(err, NEEDLE_ESTOREACCESS, "the token service refused (HTTP %ld%s%.40s%s%.*s)",
                            status, code[0] ? " " : "", code, size ? ": " : "", size < 160 ? size : 160,
                            reason);
    }
    const char *token = needle__secret_member(reply, "access_token");
    if (!token)
        return needle__fail(err, NEEDLE_ESTOREACCESS, "the reply of the token service holds no access_token");
    NEEDLE__TRY(needle__access_keys_set(out, NULL, NULL, NULL, token, err));
    out->secrets.expires_ms = expiry_of(reply);
    return NEEDLE_OK;
}

needle_status needle__oauth_fetch(const needle__key_search *search, const needle__token_request *request,
                                  needle__access_keys *out, long *status, needle_error *err)
{
    const char *headers[2];
    needle__transport_limits limits =
        request->is_metadata ? needle__metadata_limits(search) : *search->limits;
    needle__plain_request plain = {
        .request = {.url = request->url, .headers = headers, .reply_limit = NEEDLE__SECRET_TEXT_LIMIT},
        .limits = &limits,
        .direct = request->is_metadata};
    if (request->header)
        headers[plain.request.header_count++] = request->header;
    if (request->form) {
        NEEDLE__TRY(needle__buf_status(request->form, err));
        headers[plain.request.header_count++] = "content-type: application/x-www-form-urlencoded";
        plain.request.method = "POST";
        plain.request.body = needle__buf_bytes(request->form);
    }
    needle__buf text = {0};
    json_t *reply = NULL;
    long answered;
    needle_status st = needle__plain_request_send(&plain, &answered, &text, search->control, err);
    if (st == NEEDLE_OK)
        st = needle__json_load(text.data, text.size, 0, &reply, NULL, err);
    if (st == NEEDLE_OK)
        st = read_reply(request, answered, reply, out, err);
    if (status)
        *status = answered;
    json_decref(reply);
    needle__secret_release(&text);
    return st;
}
