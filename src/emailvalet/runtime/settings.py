"""What an operator configures. Each field is an option and an EMAILVALET_* variable."""

import os
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import (
    AnyUrl,
    Field,
    FilePath,
    HttpUrl,
    SecretStr,
    UrlConstraints,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from emailvalet.failure import Failure, explain

ServiceName = Literal["ingest", "classifier", "pager-gateway", "feedback"]


class RelayUrl(AnyUrl):
    _constraints = UrlConstraints(allowed_schemes=["smtp", "smtps"], host_required=True)


def default_folder() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share").expanduser() / "emailvalet"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="EMAILVALET_", env_ignore_empty=True)

    data: Path = Field(default_factory=default_folder)
    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    only: ServiceName | None = None
    database: SecretStr | None = None
    kafka: str | None = None
    kafka_prefix: str = Field("", pattern=r"^[\w.-]*$")
    kafka_partitions: int = Field(12, ge=1)
    kafka_replicas: int | None = Field(None, ge=1)
    kafka_security: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    kafka_ca_file: FilePath | None = None
    kafka_cert_file: FilePath | None = None
    kafka_key_file: FilePath | None = None
    kafka_sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "SCRAM-SHA-512"
    kafka_username: str | None = None
    kafka_password: SecretStr | None = None
    secret_key: SecretStr | None = Field(None, min_length=32)
    retention_days: float = Field(30, gt=0)
    rate_limit: float | None = Field(None, gt=0)
    smtp_relay: RelayUrl | None = Field(None, repr=False)
    smtp_port: int | None = Field(None, ge=1, le=65535)
    lmtp_port: int | None = Field(None, ge=1, le=65535)
    smtp_host: str = "127.0.0.1"
    public_url: HttpUrl | None = None
    twilio_account: str | None = Field(None, pattern=r"^\w+$")
    twilio_token: SecretStr | None = None
    twilio_number: str | None = None
    twilio_api: HttpUrl = HttpUrl("https://api.twilio.com")

    @classmethod
    def load(cls, **options: Any) -> Self:
        """Options that were given win over the environment."""
        try:
            return cls(**{name: value for name, value in options.items() if value is not None})
        except ValidationError as error:
            raise Failure(explain(error.errors())) from None

    @field_validator("data")
    @classmethod
    def _expand(cls, folder: Path) -> Path:
        return folder.expanduser()

    @model_validator(mode="after")
    def _name_one_backend(self) -> Self:
        if self.kafka and not self.database:
            raise ValueError("Kafka needs PostgreSQL too: set EMAILVALET_DATABASE")
        if self.only and not self.kafka:
            raise ValueError("--only needs EMAILVALET_KAFKA and EMAILVALET_DATABASE")
        return self
