"""A certificate authority that lasts for one test run."""

import tempfile
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import NameOID


class Identity(NamedTuple):
    """Paths of PEM files. `_asdict()` is a `tls` block."""

    cert_file: str
    key_file: str


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])


def _alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ip_address(host))
    except ValueError:
        return x509.DNSName(host)


class Authority:
    """Writes its certificate to `ca_file`, and each one that it issues beside that."""

    def __init__(self, directory: Path, name: str = "test authority") -> None:
        self._directory = directory
        self._name = _name(name)
        self._key = ec.generate_private_key(ec.SECP256R1())
        self.ca_file = self._certify(self._name, self._key, x509.BasicConstraints(True, None), 365)

    def issue(self, *hosts: str, days: float = 90) -> Identity:
        """For a server or a client; by default for loopback. Negative `days` have expired."""
        hosts = hosts or ("localhost", "127.0.0.1", "::1")
        key = ec.generate_private_key(ec.SECP256R1())
        names = x509.SubjectAlternativeName(map(_alternative_name, hosts))
        return Identity(
            self._certify(_name(hosts[0]), key, names, days),
            self._write(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())),
        )

    def _certify(
        self,
        subject: x509.Name,
        key: ec.EllipticCurvePrivateKey,
        extension: x509.ExtensionType,
        days: float,
    ) -> str:
        now = datetime.now(UTC)
        certificate = x509.CertificateBuilder(
            issuer_name=self._name,
            subject_name=subject,
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=now - timedelta(days=abs(days) + 1),
            not_valid_after=now + timedelta(days=days),
        ).add_extension(extension, critical=False)
        return self._write(certificate.sign(self._key, hashes.SHA256()).public_bytes(Encoding.PEM))

    def _write(self, pem: bytes) -> str:
        with tempfile.NamedTemporaryFile(dir=self._directory, suffix=".pem", delete=False) as file:
            file.write(pem)
        return file.name
