"""The configurations that the project ships, in whatever file they stand."""

import re
import shlex
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from .environment import ROOT, address

MANIFESTS = ROOT / "docker" / "kubernetes"
IMAGE = "profrelay:local"


class Launch(NamedTuple):
    """What a relay is started with."""

    name: str
    args: list[str]
    env: dict[str, str]


def manifests() -> list[dict[str, Any]]:
    """Every Kubernetes object, with the namespace first."""
    listed = yaml.safe_load((MANIFESTS / "kustomization.yaml").read_text())["resources"]
    others = {file.name for file in MANIFESTS.glob("*.yaml")} - {*listed, "kustomization.yaml"}
    texts = [(MANIFESTS / name).read_text() for name in (*listed, *sorted(others))]
    return [item for text in texts for item in yaml.safe_load_all(text)]


def image_environment() -> dict[str, str]:
    lines = re.findall(r"^ENV (.*)", (ROOT / "docker" / "Dockerfile").read_text(), re.MULTILINE)
    return dict(pair.split("=", 1) for pair in shlex.split(" ".join(lines)))


def _mounted_files(pod: dict[str, Any], container: dict[str, Any]) -> dict[str, str]:
    data = {m["metadata"]["name"]: m["data"] for m in manifests() if m["kind"] == "ConfigMap"}
    volumes = {v["name"]: v["configMap"] for v in pod.get("volumes", ()) if "configMap" in v}
    return {
        f"{mount['mountPath']}/{name}": f"yaml:{text}"
        for mount in container.get("volumeMounts", ())
        if mount["name"] in volumes
        for name, text in data[volumes[mount["name"]]["name"]].items()
    }


def workloads() -> dict[str, Launch]:
    """The relay of each Kubernetes workload, with a mounted file's text in place of its path."""
    found = {}
    for item in manifests():
        name = item["metadata"]["name"]
        pod = item.get("spec", {}).get("template", {}).get("spec", {})
        for container in (*pod.get("initContainers", ()), *pod.get("containers", ())):
            if container["image"] == IMAGE:
                files = _mounted_files(pod, container)
                env = {v["name"]: v.get("value", "from-the-pod") for v in container["env"]}
                args = [files.get(arg, arg) for arg in container["args"]]
                found[name] = Launch(name, args, image_environment() | env)
    return found


def _on_loopback(name: str, endpoint: str) -> dict[str, Any]:
    config = dict(yaml.safe_load(workloads()[name].args[-1].removeprefix("yaml:")))
    protocols = config["receivers"]["otlp"]["protocols"]
    protocols["grpc"]["endpoint"], protocols["http"]["endpoint"] = endpoint, address()
    config["extensions"]["health_check"]["endpoint"] = address()
    del config["service"]["telemetry"]["metrics"]
    return config


def gateway(endpoint: str, backend: str) -> dict[str, Any]:
    """The manifest's configuration, with other addresses."""
    config = _on_loopback("profrelay-gateway", endpoint)
    config["exporters"]["otlp_http"]["endpoint"] = backend
    return config


def agent(endpoint: str, gateways: str, account_folder: Path | None = None) -> dict[str, Any]:
    """Likewise. Without a service account's files, it lacks the components that need them."""
    config = _on_loopback("profrelay-agent", endpoint)
    config["exporters"]["otlp_grpc"]["endpoint"] = gateways
    if account_folder is not None:
        config["processors"]["k8sattributes"]["service_account_dir"] = str(account_folder)
    else:
        del config["processors"]["k8sattributes"], config["receivers"]["pprof"]
        config["service"]["pipelines"]["profiles"]["receivers"].remove("pprof")
        config["service"]["pipelines"]["profiles"]["processors"].remove("k8sattributes")
    return config


def compose_relay() -> Launch:
    relay = yaml.safe_load((ROOT / "docker" / "compose.yaml").read_text())["services"]["relay"]
    return Launch("compose", relay["command"], image_environment() | relay["environment"])


def launches() -> list[Launch]:
    files = sorted((ROOT / "config").glob("*.yaml"))
    return [
        Launch("image", [], image_environment()),
        compose_relay(),
        *workloads().values(),
        *(Launch(file.name, ["--config", str(file)], {}) for file in files),
    ]
