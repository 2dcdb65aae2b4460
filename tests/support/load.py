"""Submit much mail at once, to loopback."""

import asyncio

import aiohttp


def submit_all(user, mail, connections=16):
    """Return the id of each (folder, bytes), or None where it was not accepted."""
    url = user.installation.url("/v1/messages")
    headers = user.authorization | {"Content-Type": "message/rfc822"}
    ids = [None] * len(mail)
    queue = iter(enumerate(mail))

    async def work(session):
        for number, (folder, raw) in queue:
            try:
                async with session.post(url, params={"folder": folder}, data=raw) as response:
                    ids[number] = (await response.json()).get("id")
            except aiohttp.ClientError:
                return

    async def main():
        async with aiohttp.ClientSession(headers=headers) as session:
            await asyncio.gather(*(work(session) for _ in range(connections)))

    asyncio.run(main())
    return ids


def invented(number, to="me@example.org", **headers):
    fields = {
        "From": f"Sender {number % 17} <sender{number % 17}@example.net>",
        "To": to,
        "Subject": f"Invented message {number}",
        "Message-ID": f"<{number}@example.net>",
    } | {name.replace("_", "-"): value for name, value in headers.items()}
    head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    return f"{head}\r\nThis is invented message number {number}.\r\n".encode()
