"""SHA-256 without loading OpenSSL, which would be a tenth of a hook's time."""

TYPE_CHECKING = False  # `typing` would cost every hook 3 ms.
if TYPE_CHECKING:
    from hashlib import sha256
else:
    try:
        from _sha2 import sha256
    except ImportError:
        # Some distributions build Python without its own hashes.
        from hashlib import sha256

__all__ = ["sha256"]
