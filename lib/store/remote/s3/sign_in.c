#include "store/remote/s3/sign_in.h"

#include <fcntl.h>
#include <limits.h>
#include <mbedtls/md.h>
#include <unistd.h>

#include "base/date.h"
#include "base/json.h"
#include "base/json_load.h"
#include "base/memory.h"
#include "base/system.h"
#include "store/local/local.h"
#include "store/remote/client/secret_text.h"
#include "store/remote/s3/config_file.h"
#include "store/remote/transport/plain_request.h"

enum { DAY_SECONDS = 86400 };

needle_status needle__sign_in_load(const char *folder, const char *name, bool by_sha1, needle__sign_in *out,
                                   needle_error *err)
{
    const mbedtls_md_info_t *hash = mbedtls_md_info_from_type(by_sha1 ? MBEDTLS_MD_SHA1 : MBEDTLS_MD_SHA256);
    uint8_t digest[NEEDLE__SHA256_SIZE] = {0};
    char hex[2 * sizeof digest + 1];
    mbedtls_md(hash, (const uint8_t *)name, strlen(name), digest);
    needle__hex(digest, mbedtls_md_get_size(hash), hex);
    *out = (needle__sign_in){0};
    needle__config_path(folder, &out->path);
    needle__buf_printf(&out->path, "/%s.json", hex);
    NEEDLE__TRY(needle__buf_status(&out->path, err));
    needle_status st = needle__secret_file_json(needle__buf_string(&out->path), &out->token, err);
    return st == NEEDLE_ENOTFOUND ? needle__fail(err, NEEDLE_ESTOREACCESS, "nobody has signed in") : st;
}

void needle__sign_in_save(needle__sign_in *sign_in, const needle__control *control)
{
    const char *path = needle__buf_string(&sign_in->path);
    char aside[PATH_MAX];
    bool fits = snprintf(aside, sizeof aside, "%s.XXXXXX", path) < (int)sizeof aside;
    int fd = fits ? mkostemp(aside, O_CLOEXEC) : -1;
    bool saved =
        fd >= 0 && json_dumpfd(sign_in->token, fd, 0) == 0 && fsync(fd) == 0 && rename(aside, path) == 0;
    if (fd >= 0 && !saved)
        unlink(aside);
    if (fd >= 0)
        close(fd);
    if (!saved)
        needle__control_log(control, NEEDLE_LOG_WARNING,
                            "%s: cannot store the refreshed token, so you may have to sign in again", path);
}

void needle__sign_in_release(needle__sign_in *sign_in)
{
    needle__buf_release(&sign_in->path);
    json_decref(sign_in->token);
}

bool needle__sign_in_set(json_t *object, const char *name, const char *text)
{
    return json_object_set_new(object, name, json_string(text)) == 0;
}

bool needle__sign_in_set_expiry(json_t *object, const json_t *reply)
{
    json_int_t life = json_integer_value(json_object_get(reply, "expiresIn"));
    int64_t seconds = needle__wall_ms() / 1000 + NEEDLE__MIN(NEEDLE__MAX(life, 0), INT32_MAX);
    needle__date date = needle__date_of(seconds / DAY_SECONDS);
    int clock = (int)(seconds % DAY_SECONDS);
    char text[80];
    snprintf(text, sizeof text, "%04d-%02d-%02dT%02d:%02d:%02dZ", (int)date.year, (int)date.month,
             (int)date.day, clock / 3600, clock / 60 % 60, clock % 60);
    return needle__sign_in_set(object, "expiresAt", text);
}

int64_t needle__sign_in_time(const json_t *object, const char *name)
{
    const char *text = needle__secret_member(object, name);
    return text ? needle__parse_iso_time(text) : 0;
}

static void write_refresh(const json_t *token, needle__buf *body)
{
    static const char *const names[] = {"clientId", "clientSecret", "refreshToken"};
    needle__json_open(body, NULL, '{');
    needle__json_text(body, "grantType", "refresh_token");
    for (size_t i = 0; i < NEEDLE__COUNT(names); i++) {
        if (needle__secret_member(token, names[i]))
            needle__json_text(body, names[i], needle__secret_member(token, names[i]));
    }
    needle__json_close(body, '}');
}

needle_status needle__sign_in_call(const needle__key_search *search, needle__buf *url, needle__buf *header,
                                   const json_t *token, json_t **reply, needle_error *err)
{
    const char *headers[] = {"content-type: application/json", header ? needle__buf_string(header) : NULL};
    needle__buf body = {0}, text = {0};
    if (token)
        write_refresh(token, &body);
    needle__plain_request plain = {.request = {token ? "POST" : "GET", needle__buf_string(url), headers,
                                               header ? 2 : 1, needle__buf_bytes(&body),
                                               .reply_limit = NEEDLE__SECRET_TEXT_LIMIT},
                                   .limits = search->limits,
                                   .ca_file = search->settings->s3.ca_file};
    long status = 0;
    *reply = NULL;
    needle_status st = url->failed || body.failed || (header && header->failed)
                           ? needle__no_memory(err)
                           : needle__plain_request_send(&plain, &status, &text, search->control, err);
    if (st == NEEDLE_OK)
        st = needle__json_load(text.data, text.size, 0, reply, NULL, err);
    if (st == NEEDLE_OK && status != 200) {
        const char *code = needle__secret_unless_quoted(needle__secret_member(*reply, "error"),
                                                        token ? needle__buf_string(&body) : headers[1]);
        st = needle__fail(err, NEEDLE_ESTOREACCESS, "AWS refused the sign-in (HTTP %ld%s%.40s)", status,
                          code[0] ? " " : "", code);
    }
    needle__secret_release(&body);
    needle__secret_release(&text);
    return st;
}
