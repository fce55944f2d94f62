"""Certificate authorities that last for one lab."""
import ipaddress
import ssl
import threading
from datetime import datetime, timedelta, timezone

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID


def key_pem(key):
    return key.private_bytes(serialization.Encoding.PEM,
                             serialization.PrivateFormat.TraditionalOpenSSL,
                             serialization.NoEncryption())


def alternative_name(host):
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def subject(common_name):
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


class Authority:
    def __init__(self, folder, name):
        folder.mkdir()
        self.folder = folder
        self.name = subject(name)
        self.key = ec.generate_private_key(ec.SECP256R1())
        self.pem = self.sign(self.name, self.key, x509.BasicConstraints(True, None))
        self.path = folder / "ca.crt"
        self.path.write_bytes(self.pem)
        self.key_path = folder / "ca.key"
        self.key_path.write_bytes(key_pem(self.key))
        self.lock = threading.Lock()

    def sign(self, name, key, extension):
        now = datetime.now(timezone.utc)
        certificate = (
            x509.CertificateBuilder().subject_name(name).issuer_name(self.name)
            .public_key(key.public_key()).serial_number(x509.random_serial_number())
            .not_valid_before(now - timedelta(days=1)).not_valid_after(now + timedelta(days=365))
            .add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
            .sign(self.key, hashes.SHA256()))
        return certificate.public_bytes(serialization.Encoding.PEM)

    def issue(self, *hosts, user="lab"):
        """The path of one PEM file with a certificate for these hosts and its key."""
        path = self.folder / f"{hosts[0]}.pem"
        with self.lock:
            if not path.exists():
                key = ec.generate_private_key(ec.SECP256R1())
                names = x509.SubjectAlternativeName(map(alternative_name, hosts))
                path.write_bytes(self.sign(subject(user), key, names) + key_pem(key))
        return path

    def server_context(self, host):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.issue(host))
        return context
