"""A listener that demands all there is: TLS, a client certificate and a SASL password."""

import secrets
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import trustme
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
)
from kafka import KafkaAdminClient
from kafka.admin import UserScramCredentialUpsertion

from emailvalet.failure import Failure
from emailvalet.runtime.kafka_log import KafkaLog
from emailvalet.runtime.settings import Settings
from emailvalet.runtime.store import Store
from tests.support.installation import Installation, Process
from tests.support.servers import Kafka

PASSWORD = secrets.token_hex()
SCRAM = ("SCRAM-SHA-256", "SCRAM-SHA-512")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("certificates"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    trustme.CA().cert_pem.write_to_path(folder / "stranger.pem")
    client = authority.issue_cert("valet.example.org")
    client.cert_chain_pems[0].write_to_path(folder / "client.pem")
    client.private_key_pem.write_to_path(folder / "client.key")
    broker = authority.issue_cert("localhost")
    key = load_pem_private_key(broker.private_key_pem.bytes(), None)
    pkcs8 = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())  # for Java
    (folder / "broker.pem").write_bytes(pkcs8 + broker.cert_chain_pems[0].bytes())
    return folder


@pytest.fixture(scope="module")
def broker(files):
    secure, modules = "listener.name.secure", "org.apache.kafka.common.security"
    scram = f"{modules}.scram.ScramLoginModule required;"
    plain = f'{modules}.plain.PlainLoginModule required user_valet="{PASSWORD}";'
    properties = f"""
        listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SECURE:SASL_SSL
        {secure}.ssl.keystore.type=PEM
        {secure}.ssl.keystore.location={files}/broker.pem
        {secure}.ssl.truststore.type=PEM
        {secure}.ssl.truststore.location={files}/ca.pem
        {secure}.ssl.client.auth=required
        {secure}.sasl.enabled.mechanisms=PLAIN,{",".join(SCRAM)}
        {secure}.plain.sasl.jaas.config={plain}
        {secure}.scram-sha-256.sasl.jaas.config={scram}
        {secure}.scram-sha-512.sasl.jaas.config={scram}
    """
    with Kafka(properties) as server:
        with closing(KafkaAdminClient(bootstrap_servers=server.address)) as admin:
            for mechanism in SCRAM:
                login = UserScramCredentialUpsertion("valet", mechanism, PASSWORD)
                assert admin.alter_user_scram_credentials([login]) == {"valet": None}
        yield server


@pytest.fixture(scope="module")
def settings(broker, files):
    return {
        "kafka": f"localhost:{broker.secure_port}",
        "kafka_security": "SASL_SSL",
        "kafka_ca_file": files / "ca.pem",
        "kafka_cert_file": files / "client.pem",
        "kafka_key_file": files / "client.key",
        "kafka_username": "valet",
        "kafka_password": PASSWORD,
        "kafka_partitions": 1,
        "kafka_replicas": 1,
    }


@pytest.fixture(scope="module")
def connect(settings, postgres):
    """Gives why a log with these changes to its settings can't be opened, or nothing."""
    right = settings | {"database": postgres.new_database(), "secret_key": PASSWORD}

    def attempt(changes):
        try:
            KafkaLog(store, Settings(**right | changes)).close()
        except Failure as failure:
            return str(failure)

    with closing(Store(Settings(**right))) as store:
        yield attempt


def test_mail_is_paged_through_it(broker, postgres, settings, tmp_path):
    with Installation(tmp_path, broker, postgres) as own:
        own.configure(**settings)
        own.processes = [Process(own, None)]
        user = own.start().add_user()
        assert "Roof" in user.page(user.submit(subject="Roof"))["text"]
        assert PASSWORD not in own.logs()


@pytest.mark.parametrize("mechanism", ["PLAIN", *SCRAM])
def test_each_mechanism_logs_in(connect, mechanism):
    assert connect({"kafka_sasl_mechanism": mechanism}) is None


def test_each_side_refuses_a_stranger(connect, broker, files):
    mistakes = [
        {"kafka_password": "wrong"},
        {"kafka_cert_file": None, "kafka_key_file": None},
        {"kafka_ca_file": files / "stranger.pem"},
        {"kafka": f"127.0.0.1:{broker.secure_port}"},  # not the name on its certificate
    ]
    with ThreadPoolExecutor(len(mistakes)) as threads:  # each is retried for ten seconds
        for mistake, failure in zip(mistakes, threads.map(connect, mistakes), strict=True):
            assert "Kafka" in (failure or ""), mistake


def test_the_replication_factor_reaches_the_broker(connect):
    assert "ReplicationFactor" in connect({"kafka_prefix": "three.", "kafka_replicas": 3})
