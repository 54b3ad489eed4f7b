/* Words those error replies of the Blob service that the client's common rules would misread. */
#include "base/system.h"
#include "store/remote/azure/protocol.h"
#include "store/remote/azure/sas.h"

static bool code_is(const needle__api_call *call, const char *code)
{
    return strcmp(call->code, code) == 0;
}

static needle_status deny_sas(const needle__api_call *call, const char *said, needle_error *err)
{
    const needle_status st = NEEDLE_ESTOREACCESS;
    const char *origin = call->client->keys.origin;
    char expiry[48];
    needle__sas_expiry(needle__azure_token(call), expiry, sizeof expiry);
    int64_t expires_ms = needle__parse_iso_time(expiry);
    if (expires_ms && expires_ms <= needle__wall_ms() + call->skew_ms)
        return needle__fail(err, st, "the SAS from %s expired at %s; make a new one (%s)", origin, expiry,
                            said);
    if (strstr(call->code, "Mismatch"))
        return needle__fail(
            err, st,
            "the SAS from %s lacks permission; make one that allows this, which for a lake is "
            "read and list, and to write also create, write and delete (%s)",
            origin, said);
    return needle__fail(
        err, st,
        "the SAS from %s is rejected; check that it is whole, current and for this container, "
        "and that the account's firewall admits this machine (%s)",
        origin, said);
}

static needle_status deny(const needle__api_call *call, const needle__reply *reply, const char *said,
                          needle_error *err)
{
    const needle_status st = NEEDLE_ESTOREACCESS;
    const char *origin = call->client->keys.origin, *token = needle__azure_token(call);
    if (needle__is_sas(token))
        return deny_sas(call, said, err);
    if (code_is(call, "KeyBasedAuthenticationNotPermitted"))
        return needle__fail(err, st,
                            "the account takes no keys; use an identity of Entra ID in place of %s (%s)",
                            origin, said);
    if (!token[0])
        return needle__fail(err, st,
                            "the account key from %s is rejected; check that it is current, and that the "
                            "account's firewall admits this machine (%s)",
                            origin, said);
    if (reply->status == 401 || code_is(call, "AuthenticationFailed"))
        return needle__fail(
            err, st,
            "the token from %s has expired or is not valid; renew it, and check that the account "
            "is in its tenant (%s)",
            origin, said);
    return needle__fail(
        err, st,
        "the identity from %s lacks permission; give it the role Storage Blob Data %s, and check "
        "the account's firewall (%s)",
        origin, call->method ? "Contributor" : "Reader", said);
}

needle_status needle__azure_explain(const needle__api_call *call, const needle__reply *reply,
                                    const char *said, needle_error *err)
{
    long status = reply->status;
    if (call->is_signed && (status == 401 || status == 403))
        return deny(call, reply, said, err);
    /* A private container answers a stranger as if nothing were there. */
    if (!call->is_signed && (code_is(call, "PublicAccessNotPermitted") || code_is(call, "ResourceNotFound")))
        return needle__fail(err, NEEDLE_ESTOREACCESS, "the container is not public (%s); give credentials",
                            said);
    if (code_is(call, "ContainerNotFound") || code_is(call, "FilesystemNotFound"))
        return needle__fail(err, NEEDLE_EIO, "no such container (%s); check its name and the account", said);
    if (call->if_absent && (code_is(call, "BlobAlreadyExists") || code_is(call, "PathAlreadyExists")))
        return needle__fail(err, NEEDLE_ECONFLICT, "the object exists (%s)", said);
    if (code_is(call, "Md5Mismatch"))
        return needle__fail(err, NEEDLE_EUNAVAILABLE, "the store answered %s", said);
    /* Such as an archived, immutable or leased blob. Neither waiting nor reading it again would help. */
    if (status == 409 || (status == 412 && strncmp(call->code, "Lease", strlen("Lease")) == 0))
        return needle__fail(err, NEEDLE_EIO, "the store refused the request (%s)", said);
    return NEEDLE_OK;
}
