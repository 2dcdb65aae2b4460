import json
import math
import re
import subprocess
from contextlib import closing

import pytest
import yaml
from kafka import KafkaProducer

from tests.deploy.compose import DEPLOY, program
from tests.deploy.stack import Prometheus, is_healthy
from tests.support.devices import Receiver
from tests.support.servers import ROOT
from tests.support.waiting import until

DASHBOARD = json.loads((DEPLOY / "grafana/dashboards/emailvalet.json").read_text())
PANELS = [panel for panel in DASHBOARD["panels"] if panel["type"] != "row"]
TARGETS = [target for panel in PANELS for target in panel["targets"]]
RULES = yaml.safe_load((DEPLOY / "prometheus/alerts.yml").read_text())["groups"][0]["rules"]
CASES = ROOT / "tests/deploy/alerts.yml"


def as_grafana_sends(target):
    return target["expr"].replace("$__rate_interval", "1m")


def targets_without_data(prometheus):
    def has_data(target):
        return any(math.isfinite(value) for _, value in prometheus.query(as_grafana_sends(target)))

    return [target["expr"] for target in TARGETS if not has_data(target)]


@pytest.fixture(scope="module")
def prometheus(stack):
    with Prometheus(stack) as server:
        yield server


@pytest.fixture(scope="module")
def users(stack, prometheus):
    """Two users, after a little of everything that the dashboard shows has happened."""
    with closing(KafkaProducer(bootstrap_servers=stack.kafka.address)) as producer:
        producer.send("mail", b"not an event").get(30)
    stack.http.get(stack.url("/v1/pages"))
    with Receiver() as working, Receiver() as broken:
        broken.status = 500
        user, unlucky = (stack.add_user("--webhook", one.url) for one in (working, broken))
        unlucky.submit()
        user.say(f"A {user.page(user.submit())['code']} on my way")

        def is_all_shown():
            for sender, wanted in (("boss@example.net", True), ("shop@example.com", False)):
                message = user.submit(sender=sender, subject=sender)
                user.decision(message)
                label = {"id": message, "wanted": wanted}
                user.call("POST", "/v1/feedback", json=label).raise_for_status()
            missing[:] = targets_without_data(prometheus)
            return not missing

        missing = ["any data"]
        until(is_all_shown, 120, what=missing)
        yield user, unlucky


def test_every_dashboard_query_returns_data_with_the_labels_of_its_legend(prometheus, users):
    assert targets_without_data(prometheus) == []
    for target in TARGETS:
        legend = set(re.findall(r"\{\{(\w+)\}\}", target["legendFormat"]))
        for labels, _ in prometheus.query(as_grafana_sends(target)):
            assert set(labels) == legend, target


def test_every_replica_is_scraped_under_its_services_name(stack, prometheus):
    def scraped():
        return {(one["job"], one["instance"]) for one, _ in prometheus.query("up == 1")}

    assert len(stack.addresses_of("classifier")) == 3
    until(lambda: scraped() == {(one.only, f"{one.host}:8000") for one in stack.processes}, 60)
    assert is_healthy(stack.containers["prometheus"], {"9090": prometheus.port})


def test_a_poison_event_fires_its_alert(prometheus, users):
    firing = 'ALERTS{alertstate="firing", alertname="DeadLetters"}'
    assert [one["severity"] for one, _ in until(lambda: prometheus.query(firing))] == ["warning"]


def test_every_series_that_an_alert_reads_exists(prometheus, users):
    for rule in RULES:
        selectors = re.findall(r"\b(?:up|process_\w+|emailvalet_\w+)(?:\{.*?\})?", rule["expr"])
        assert selectors
        for selector in selectors:
            assert prometheus.query(selector), selector


def test_no_label_carries_a_user_or_an_address(stack, prometheus, users):
    labels = json.dumps([labels for labels, _ in prometheus.query('{job!=""}')])
    ids = [id for (id,) in stack.query("SELECT id FROM users")]
    for private in ("@", *ids, *(one.name for one in users), *(one.device for one in users)):
        assert private not in labels


def test_grafana_is_given_the_dashboard_and_the_data_source_that_it_names(stack):
    grafana = stack.containers["grafana"]
    mounts = {mount["target"]: ROOT / mount["source"] for mount in grafana["volumes"]}

    def provisioned(kind):
        (file,) = mounts[f"/etc/grafana/provisioning/{kind}"].glob("*.yml")
        return yaml.safe_load(file.read_text())

    (source,) = provisioned("datasources")["datasources"]
    assert {panel["datasource"]["uid"] for panel in PANELS} == {source["uid"]}
    (provider,) = provisioned("dashboards")["providers"]
    home = grafana["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]
    folder, _, name = home.rpartition("/")
    assert folder == provider["options"]["path"]
    assert json.loads((mounts[folder] / name).read_text()) == DASHBOARD


def test_alerts_fire_when_they_should():
    promtool = program("promtool", "install Prometheus: apt install prometheus")
    done = subprocess.run([promtool, "test", "rules", CASES], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_each_alert_has_a_case_that_fires_and_a_section_of_the_runbook():
    cases = yaml.safe_load(CASES.read_text())["tests"]
    checks = [check for case in cases for check in case["alert_rule_test"]]
    fired = {check["alertname"] for check in checks if "exp_alerts" in check}
    sections = set(re.findall(r"^## (\w+)$", (ROOT / "docs/runbook.md").read_text(), re.M))
    assert fired == sections == {rule["alert"] for rule in RULES}
