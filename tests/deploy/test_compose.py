import re

import pytest

from emailvalet.runtime.settings import Settings
from tests.deploy.compose import DEPLOY, config, containers, new_env
from tests.deploy.stack import is_healthy
from tests.support.installation import SERVICES
from tests.support.servers import ROOT
from tests.support.waiting import free_port

SECRETS = ("EMAILVALET_SECRET_KEY", "POSTGRES_PASSWORD", "GRAFANA_PASSWORD")
MANUAL = ROOT / "docs/deploy.md"


@pytest.fixture(scope="module")
def defaults(tmp_path_factory):
    return containers(tmp_path_factory.mktemp("defaults"))


def test_a_new_env_is_private_random_and_never_overwritten(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    new_env(first), new_env(second)
    written = first.read_text()
    assert len(set(re.findall(r"=(\w{48})\n", written + second.read_text()))) == 2 * len(SECRETS)
    assert first.stat().st_mode & 0o777 == 0o600
    assert new_env(first).returncode == 1
    assert first.read_text() == written


@pytest.mark.parametrize("missing", SECRETS)
def test_no_secret_has_a_default(missing, tmp_path):
    (file := tmp_path / ".env").write_text("".join(f"{n}=x\n" for n in SECRETS if n != missing))
    done = config(file)
    assert done.returncode != 0
    assert missing in done.stderr and "new-env.sh" in done.stderr


def test_only_the_front_door_and_grafana_are_published_and_on_loopback(defaults):
    published = {
        (name, port.get("host_ip"), port["published"])
        for name, container in defaults.items()
        for port in container.get("ports", ())
    }
    assert published == {("front-door", "127.0.0.1", "8000"), ("grafana", "127.0.0.1", "3000")}


def test_every_image_is_pinned_or_built_here(defaults):
    base = re.match(r"FROM (\S+)", (DEPLOY / "Dockerfile").read_text())[1]
    others = [one["image"] for name, one in defaults.items() if name not in SERVICES]
    assert all(re.search(r":v?\d+\.\d+", image) for image in (base, *others))
    ours = {(defaults[name]["image"], defaults[name]["pull_policy"]) for name in SERVICES}
    assert ours == {(defaults["ingest"]["image"], "never")}


def test_every_container_has_a_health_check_and_the_files_that_it_mounts(defaults):
    for container in defaults.values():
        assert container["healthcheck"]["test"]
        for mount in container.get("volumes", ()):
            if mount["type"] == "bind":
                assert (ROOT / mount["source"]).exists() and mount["read_only"]


def test_each_documented_setting_reaches_every_service(tmp_path):
    names = set(re.findall(r"EMAILVALET_\w+", MANUAL.read_text().split("## Settings")[1]))
    names -= {"EMAILVALET_SMTP_PORT", "EMAILVALET_SMTP_HOST"}  # for ingest alone, by an override
    given = {name: f"my {name}" for name in names}
    found = containers(tmp_path, **given)
    for service in SERVICES:
        assert found[service]["environment"] == given | {"EMAILVALET_HOST": "0.0.0.0"}
    assert {name.removeprefix("EMAILVALET_").lower() for name in names} < set(Settings.model_fields)


def test_the_manuals_overrides_are_accepted(tmp_path):
    files = []
    for number, text in enumerate(re.findall(r"```yaml\n(.*?)```", MANUAL.read_text(), re.S)):
        files.append(tmp_path / f"{number}.yaml")
        files[-1].write_text(text)
    found = containers(tmp_path, *files)
    assert "kafka" not in found and "postgres" not in found
    assert all(found[service]["volumes"][0]["target"] == "/certificates" for service in SERVICES)
    assert found["ingest"]["ports"][0]["target"] == 2525


@pytest.mark.parametrize("name", [*SERVICES, "front-door", "kafka", "postgres"])
def test_a_health_check_tells_a_running_server_from_none(stack, name):
    if name in SERVICES:
        old, up, down = "127.0.0.1", stack.process(name).host, stack.new_address()
    else:
        old = {"front-door": "8080", "kafka": "9092", "postgres": "5432"}[name]
        up, down = getattr(stack, name.replace("-", "_")).port, free_port()
    assert is_healthy(stack.containers[name], {old: up})
    assert not is_healthy(stack.containers[name], {old: down})


def test_the_services_and_a_backup_need_no_writable_home(stack, tmp_path):
    user = stack.add_user()
    user.page(user.submit())
    stack.command("backup", tmp_path / "backup")
    assert (tmp_path / "backup/emailvalet.db").exists()
    assert not (stack.folder / "home").exists()
