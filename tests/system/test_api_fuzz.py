"""Requests made up from the OpenAPI, valid and not, against a real server."""

import subprocess
import sys

# These two connect to the host that the request names, which must never be a made-up one.
CONNECTING = ("add_device_v1_devices_post", "add_mail_account_v1_mail_accounts_post")


def test_no_request_gives_a_500_or_an_undocumented_answer(running, tmp_path):
    user = running.add_user()
    user.page(user.submit())
    operations = []
    for process in running.processes:
        paths = running.http.get(f"{process.url}/openapi.json").json()["paths"]
        operations += [one["operationId"] for path in paths.values() for one in path.values()]
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{process.url}/openapi.json"]
        command += ["--header", f"Authorization: Bearer {user.token}", "--seed", "1"]
        command += ["--max-examples", "15", "--phases", "fuzzing", "--suppress-health-check", "all"]
        command += ["--checks", "not_a_server_error,response_schema_conformance"]
        command += [f"--exclude-operation-id={name}" for name in CONNECTING]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-6000:] + done.stderr
    assert set(CONNECTING) <= set(operations)
    user.mail(user.submit())  # the made-up settings may hold it, as quiet hours do
    assert running.query("SELECT cause FROM dead_letters") == []
