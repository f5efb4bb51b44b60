"""Encrypting a decision for the one call that waits for it.

An injected value may hold a credential, which the call must get as it was typed. So it cannot be masked, and yet it
travels through the database, whose log and backups outlast the row.
"""

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

_KEY_BYTES = 32
# Each message has a key of its own, so no nonce is used twice with one.
_NONCE = bytes(12)


class KeyPair:
    """Its private half never leaves this process's memory."""

    def __init__(self) -> None:
        self._private = X25519PrivateKey.generate()
        self.public = self._private.public_key().public_bytes_raw()

    def unseal(self, sealed: bytes) -> bytes:
        return self.cipher_shared_with(sealed[:_KEY_BYTES]).decrypt(_NONCE, sealed[_KEY_BYTES:], None)

    def cipher_shared_with(self, public_key: bytes) -> ChaCha20Poly1305:
        secret = self._private.exchange(X25519PublicKey.from_public_bytes(public_key))
        return ChaCha20Poly1305(HKDF(SHA256(), _KEY_BYTES, salt=None, info=b"graphmind decision").derive(secret))


def seal(message: bytes, public_key: bytes) -> bytes:
    """Returns the message in a form that only the owner of this key can read."""
    sender = KeyPair()
    return sender.public + sender.cipher_shared_with(public_key).encrypt(_NONCE, message, None)
