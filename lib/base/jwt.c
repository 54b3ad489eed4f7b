#include "base/jwt.h"

needle_status needle__jwt_sign(const needle__signing_key *key, needle_text secret, const needle__buf *header,
                               const needle__buf *claims, needle__buf *out, needle_error *err)
{
    size_t start = out->size;
    needle__buf_base64(out, header->data, header->size, NEEDLE__BASE64_URL);
    needle__buf_byte(out, '.');
    needle__buf_base64(out, claims->data, claims->size, NEEDLE__BASE64_URL);
    if (header->failed || claims->failed || out->failed)
        return needle__no_memory(err);

    uint8_t digest[NEEDLE__SHA256_SIZE];
    needle__buf signature = {0};
    needle_status st;
    if (key->pem) {
        needle__sha256(out->data + start, out->size - start, digest);
        st = needle__signature_make(key, digest, &signature, err);
    } else {
        needle__hmac_sha256(secret.data, secret.size, out->data + start, out->size - start, digest);
        needle__buf_append(&signature, digest, sizeof digest);
        st = needle__buf_status(&signature, err);
    }
    needle__buf_byte(out, '.');
    needle__buf_base64(out, signature.data, signature.size, NEEDLE__BASE64_URL);
    needle__buf_release(&signature);
    return st == NEEDLE_OK ? needle__buf_status(out, err) : st;
}
