"""Real Kafka, PostgreSQL and Dovecot on loopback, each in a folder of its own."""

import base64
import getpass
import os
import pwd
import secrets
import shutil
import signal
import ssl
import subprocess
import tempfile
from pathlib import Path

import psycopg
import trustme
from imapclient import IMAPClient

from tests.support.waiting import free_port, is_listening, require, until

ROOT = Path(__file__).parents[2]


class Server:
    stop_signal = signal.SIGTERM
    user = None

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="emailvalet-test-"))
        self.port = free_port()
        self.process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                self.command, stdout=log, stderr=log, user=self.user, cwd=self.folder
            )
        until(lambda: self.process.poll() is not None or self.is_up(), 90, type(self).__name__)
        assert self.process.poll() is None, (self.folder / "log").read_text()[-3000:]

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait(60)

    def is_up(self):
        return is_listening(self.port)


class Kafka(Server):
    def __init__(self, extra=""):
        jars = ROOT / ".servers/kafka"
        require(jars.is_dir() and shutil.which("java"), "install Java 17 and Maven; `make kafka`")
        super().__init__()
        self.address = f"127.0.0.1:{self.port}"
        self.controller = f"127.0.0.1:{free_port()}"
        self.secure_port = free_port()
        settings = self.folder / "server.properties"
        settings.write_text(self.properties(extra))
        java = ["java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        java += ["-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", f"{jars}/*"]
        cluster = base64.urlsafe_b64encode(b"\0" + secrets.token_bytes(15)).decode().rstrip("=")
        formatting = [*java, "kafka.tools.StorageTool", "format", "-t", cluster, "-c", settings]
        subprocess.run(formatting, check=True, capture_output=True)
        self.command = [*java, "kafka.Kafka", settings]

    def properties(self, extra):
        secure = f",SECURE://localhost:{self.secure_port}" if extra else ""
        return f"""
            process.roles=broker,controller
            node.id=1
            controller.quorum.voters=1@{self.controller}
            listeners=PLAINTEXT://{self.address},CONTROLLER://{self.controller}{secure}
            controller.listener.names=CONTROLLER
            log.dirs={self.folder}/data
            auto.create.topics.enable=false
            offsets.topic.replication.factor=1
            offsets.topic.num.partitions=1
            group.initial.rebalance.delay.ms=0
            log.cleaner.dedupe.buffer.size=4000000
            {extra}
        """


class PostgreSQL(Server):
    stop_signal = signal.SIGINT  # SIGTERM would wait for every client to leave

    def __init__(self):
        found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), shutil.which("initdb")]
        programs = Path(require(found[0], "install PostgreSQL: apt install postgresql")).parent
        super().__init__()
        if os.geteuid() == 0:  # it refuses to run as root
            self.user = "postgres"
            shutil.chown(self.folder, self.user)
        data = self.folder / "data"
        creating = [programs / "initdb", data, "-U", "valet", "-A", "trust", "-E", "UTF8", "-N"]
        subprocess.run(creating, check=True, capture_output=True, user=self.user, cwd=self.folder)
        self.command = [programs / "postgres", "-D", data, "-p", str(self.port), "-k", self.folder]
        self.command += ["-h", "127.0.0.1", "-c", "max_connections=200"]

    def url(self, database="postgres"):
        return f"postgresql://valet@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        name = f"valet_{secrets.token_hex(4)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def is_up(self):
        try:
            psycopg.connect(self.url()).close()
        except psycopg.OperationalError:
            return False
        return True


class Dovecot(Server):
    """Any user name exists, with the one password, which also serves as its OAuth token."""

    password = "correct-horse"

    def __init__(self):
        program = shutil.which("dovecot", path=f"{os.environ['PATH']}:/usr/sbin")
        require(program, "install Dovecot: apt install dovecot-imapd")
        super().__init__()
        self.starttls_port = free_port()
        self.authority = trustme.CA()
        self.ca_file = self.folder / "ca.pem"
        self.authority.cert_pem.write_to_path(self.ca_file)
        certificate = self.authority.issue_cert("localhost").private_key_and_cert_chain_pem
        certificate.write_to_path(self.folder / "server.pem")
        is_root = os.geteuid() == 0
        owner = pwd.getpwnam("nobody" if is_root else getpass.getuser())
        self.folder.chmod(0o755)
        (self.folder / "mail").mkdir()
        os.chown(self.folder / "mail", owner.pw_uid, owner.pw_gid)
        unprivileged = f"""
            default_internal_user = {owner.pw_name}
            default_login_user = {owner.pw_name}
            default_internal_group = {owner.pw_gid}
        """
        (self.folder / "dovecot.conf").write_text(f"""
            {"" if is_root else unprivileged}
            base_dir = {self.folder}/run
            state_dir = {self.folder}/state
            log_path = /dev/stderr
            protocols = imap
            listen = 127.0.0.1
            ssl_cert = <{self.folder}/server.pem
            ssl_key = <{self.folder}/server.pem
            auth_mechanisms = plain xoauth2
            auth_failure_delay = 0
            mail_location = maildir:~/Maildir
            mail_fsync = never
            first_valid_uid = 1
            passdb {{
              driver = static
              args = password={self.password}
            }}
            userdb {{
              driver = static
              args = uid={owner.pw_uid} gid={owner.pw_gid} home={self.folder}/mail/%u
            }}
            namespace inbox {{
              inbox = yes
              mailbox Gesendet {{
                special_use = \\Sent
                auto = create
              }}
            }}
            service anvil {{
              chroot =
              unix_listener anvil-auth-penalty {{
                mode = 0
              }}
            }}
            service imap-login {{
              chroot =
              service_count = 0
              inet_listener imap {{
                port = {self.starttls_port}
              }}
              inet_listener imaps {{
                port = {self.port}
              }}
            }}
        """)
        self.command = [program, "-F", "-c", self.folder / "dovecot.conf"]

    def client(self, name):
        """As the user's usual mail program."""
        tls = ssl.create_default_context(cafile=self.ca_file)
        client = IMAPClient("localhost", self.port, ssl_context=tls)
        client.login(name, self.password)
        return client

    def maildir(self, name):
        return self.folder / "mail" / name / "Maildir"
