"""Verifies a server's certificate as kubectl and the API server do, whichever Python runs the bridge."""

import ssl
from pathlib import Path


def client_context(ca_file: Path | str | None) -> ssl.SSLContext:
    """Trusts that file alone, or else the system's roots."""
    context = ssl.create_default_context(cafile=ca_file)
    # Before 3.13, Python wants a root in the file. From 3.13, it refuses an authority made by `openssl req -x509`.
    context.verify_flags = (context.verify_flags | ssl.VERIFY_X509_PARTIAL_CHAIN) & ~ssl.VERIFY_X509_STRICT
    return context


def distrust(error: BaseException | None) -> str:
    """What is wrong with the certificate, if that is what led to this error."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return error.verify_message.rstrip(".")
    return distrust(error.__cause__ or error.__context__) if error else ""
