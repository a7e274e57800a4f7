"""SHA-256 without loading OpenSSL, which would be a tenth of a hook's time."""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from hashlib import sha256
else:
    try:
        sha256 = __import__("_sha2" if sys.version_info >= (3, 12) else "_sha256").sha256
    except ImportError:
        # Some distributions build Python without its own hashes.
        from hashlib import sha256

__all__ = ["sha256"]
