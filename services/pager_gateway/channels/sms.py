"""SMS through Twilio, in both directions."""

import base64
import hmac
from urllib.parse import urlencode, urlsplit

from emailvalet.runtime.settings import Settings
from emailvalet.schemas.api import Page
from emailvalet.services.pager_gateway.channels.base import Line, Undelivered

PATH = "/v1/twilio"
OPTED_OUT = 21610


async def send(line: Line, page_id: str, page: Page) -> None:
    settings = line.settings
    if not (settings.twilio_account and settings.twilio_token and settings.twilio_number):
        raise Undelivered("SMS needs EMAILVALET_TWILIO_ACCOUNT, _TWILIO_TOKEN and _TWILIO_NUMBER")
    login = f"{settings.twilio_account}:{settings.twilio_token.get_secret_value()}"
    form = {"To": line.secrets.target, "From": settings.twilio_number, "Body": page.text}
    try:
        await line.post(
            f"{settings.twilio_api}2010-04-01/Accounts/{settings.twilio_account}/Messages.json",
            urlencode(form).encode(),
            {
                "Content-Type": "application/x-www-form-urlencoded",
                "Authorization": f"Basic {base64.b64encode(login.encode()).decode()}",
            },
        )
    except Undelivered as failure:
        if failure.code == OPTED_OUT:
            raise Undelivered(
                "the number has texted STOP, and must text START", is_gone=True
            ) from None
        raise


def is_signed(settings: Settings, form: list[tuple[str, str]], signature: str) -> bool:
    """Twilio signs the public URL, with or without its port, and every field, blank ones too."""
    if not (settings.twilio_token and settings.public_url):
        return False
    key = settings.twilio_token.get_secret_value().encode()
    url = urlsplit(str(settings.public_url).rstrip("/") + PATH)
    fields = "".join(name + value for name, value in sorted(set(form)))
    hosts = (url.hostname, f"{url.hostname}:{settings.public_url.port}")
    signed = (f"{url.scheme}://{host}{url.path}{fields}".encode() for host in hosts)
    return any(
        hmac.compare_digest(base64.b64encode(hmac.digest(key, text, "sha1")), signature.encode())
        for text in signed
    )
