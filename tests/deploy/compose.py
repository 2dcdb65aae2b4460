"""compose.yaml as Compose itself reads it."""

import json
import os
import shutil
import subprocess

from tests.support.servers import ROOT
from tests.support.waiting import require

DEPLOY = ROOT / "deploy"


def program(name, remedy):
    places = (os.environ["PATH"], "/usr/sbin", ROOT / ".servers/compose/bin")
    return require(shutil.which(name, path=os.pathsep.join(map(str, places))), remedy)


def new_env(file):
    return subprocess.run([DEPLOY / "new-env.sh", file], capture_output=True, text=True)


def config(env_file, *overrides):
    """Nothing of the developer's own .env, variables or override file gets in."""
    compose = program("docker-compose", "put docker-compose on PATH or in .servers/compose/bin")
    files = [f"--file={file}" for file in (ROOT / "compose.yaml", *overrides)]
    command = [compose, *files, "--env-file", env_file, "config", "--format", "json"]
    return subprocess.run(command, env={}, capture_output=True, text=True)


def containers(folder, *overrides, **variables):
    """What Compose would run, given a new .env with these variables added."""
    new_env(file := folder / ".env").check_returncode()
    with file.open("a") as out:
        out.writelines(f"{name}='{value}'\n" for name, value in variables.items())
    done = config(file, *overrides)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]
