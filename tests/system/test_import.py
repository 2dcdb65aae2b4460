from datetime import UTC, datetime, timedelta

from tests.support.load import invented

START = datetime.now(UTC) - timedelta(days=30)  # some of the model's cues count only recent mail


def mbox(path, mail):
    times = (START + timedelta(days=day, hours=hour) for day, hour, _ in mail)
    stamps = (f"From x {at.ctime()}\n".encode() for at in times)
    path.write_bytes(b"".join(s + raw + b"\n" for s, (*_, raw) in zip(stamps, mail, strict=True)))
    return path


def test_history_teaches_a_running_server_and_pages_nothing(running, tmp_path):
    user = running.add_user()
    received, sent = [(1, 8, b"not mail\n")], []
    for day in range(1, 29):
        for hour, name in enumerate(("friend", "bore"), 10):
            raw = invented(day * 100 + hour, user.address, From=f"{name}@example.net")
            received.append((day, hour, raw))
        thread = {"In_Reply_To": f"<{day * 100 + 10}@example.net>", "From": user.address}
        sent.append((day, 12, invented(day, "friend@example.net", **thread)))
    boxes = (mbox(tmp_path / "in", received), "--sent", mbox(tmp_path / "out", sent))
    user.page(user.submit())  # so that the server has this user's model in memory

    counts = running.command("import", *boxes, "--user", user.name, "--json")
    assert counts == {"received": 56, "sent": 28, "replies": 28, "unreadable": 1}
    friend, bore = (
        user.decision(user.submit(invented(n, user.address, From=f"{name}@example.net")))
        for n, name in enumerate(("friend", "bore"), 9000)
    )
    assert friend["score"] > 2 * bore["score"]
    user.page(bore["id"])
    assert len(user.pages()) == 3
    assert running.command("import", *boxes, "--user", user.name, "--json")["received"] == 0
