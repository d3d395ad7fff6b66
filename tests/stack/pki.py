"""A private certificate authority, and its certificate for a server on loopback."""

import ipaddress
import ssl
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


class Pki:
    """The files `ca`, `certificate` and `key` in a directory. They are made if they are not there."""

    def __init__(self, directory, *, name="localhost", key_usage=True):
        self.ca, self.certificate, self.key = directory / "ca.crt", directory / "tls.crt", directory / "tls.key"
        if not self.key.exists():
            directory.mkdir(parents=True, exist_ok=True)
            self._issue(name, key_usage)

    def client_context(self):
        return ssl.create_default_context(cafile=self.ca)

    def server_context(self):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificate, self.key)
        return context

    def _issue(self, host, key_usage):
        ca_key, key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())
        now = datetime.now(UTC)

        def certificate(name, public_key, *extensions):
            builder = x509.CertificateBuilder(
                issuer_name=x509.Name.from_rfc4514_string("CN=Local stack CA"),
                subject_name=x509.Name.from_rfc4514_string(f"CN={name}"),
                public_key=public_key,
                serial_number=x509.random_serial_number(),
                not_valid_before=now - timedelta(days=1),
                not_valid_after=now + timedelta(days=3650),
            )
            for extension in (
                x509.SubjectKeyIdentifier.from_public_key(public_key),
                x509.AuthorityKeyIdentifier.from_issuer_public_key(ca_key.public_key()),
                *extensions,
            ):
                builder = builder.add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
            return builder.sign(ca_key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)

        signs_certificates = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
        loopback = [x509.DNSName(host), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]
        authority = [x509.BasicConstraints(True, 0), *([signs_certificates] if key_usage else [])]
        self.ca.write_bytes(certificate("Local stack CA", ca_key.public_key(), *authority))
        self.certificate.write_bytes(certificate(host, key.public_key(), x509.SubjectAlternativeName(loopback)))
        self.key.touch(0o600)
        self.key.write_bytes(
            key.private_bytes(
                serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
            )
        )
