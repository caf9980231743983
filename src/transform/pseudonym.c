#include "transform/pseudonym.h"

#include <openssl/hmac.h>
#include <openssl/sha.h>

#include "base/text.h"

struct slice pseudonym_of(struct arena *arena, struct slice key, struct slice bytes)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];

    if ((key.len > 0
             ? HMAC(EVP_sha256(), key.data, (int)key.len, bytes.data, bytes.len, digest, NULL)
             : SHA256(bytes.data, bytes.len, digest)) == NULL) {
        arena_fail(arena, STATUS_NO_MEMORY);
        return SLICE("");
    }
    return hex_text(arena, slice_of(digest, sizeof digest));
}
