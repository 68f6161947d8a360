"""`deploy` to Docker and Kubernetes pools of a real server. No container is ever started."""

import asyncio
import http.server
import json
import threading
from importlib.resources import files
from typing import Any

import pytest
from prefect.settings import PREFECT_API_AUTH_STRING, PREFECT_API_URL, temporary_settings
from prefect.workers.base import BaseJobConfiguration
from pydantic import ConfigDict

from nightbench.deployments.job_templates import DockerTemplate, GpuRequest, KubernetesTemplate
from nightbench.deployments.pools import ContainerRequest
from nightbench.errors import InputError
from nightbench.server.connection import server_fault
from tests.support import servers

VIEWS = files("prefect") / "server/api/collections_data/views"
S3 = "s3://results/team"


def prefect_template(kind):
    """The base job template that Prefect's server gives a new pool of this type."""
    workers = json.loads((VIEWS / "aggregate-worker-metadata.json").read_text())
    return workers[f"prefect-{kind}"][kind]["default_base_job_configuration"]


def container_of(job):
    return job["job_manifest"]["spec"]["template"]["spec"]["containers"][0]


class AnyJob(BaseJobConfiguration):
    """Filled by the code that every worker uses, with the fields of any type of pool."""

    model_config = ConfigDict(extra="allow")
    env: Any = None


class Server:
    def __init__(self, api):
        self.api, self.warnings = api, []

    def add_pool(self, name, kind):
        body = {"name": name, "type": kind, "base_job_template": prefect_template(kind)}
        self.api.call("/work_pools/", body)

    def deploy(self, *pools, images=(), gpus=(), store=None):
        from nightbench.deployments.register import DeployOptions, deploy

        self.warnings.clear()
        request = ContainerRequest.of_flags(images, gpus, store, self.warnings.append)
        deploy(DeployOptions(pools, containers=request))

    def variables(self, name):
        return self.api.get(f"/deployments/name/{name}")["job_variables"]

    def edit(self, name, **changes):
        found = self.api.get(f"/deployments/name/{name}")
        body = {"job_variables": {**found["job_variables"], **changes}}
        self.api.call(f"/deployments/{found['id']}", body, "PATCH")

    def job(self, name):
        found = self.api.get(f"/deployments/name/{name}")
        template = self.api.get(f"/work_pools/{found['work_pool_name']}")["base_job_template"]
        filled = AnyJob.from_template_and_values(template, found["job_variables"])
        return asyncio.run(filled).model_dump()

    def state(self):
        pools = {p["name"]: p["base_job_template"] for p in self.api.call("/work_pools/filter")}
        return pools, {d["id"]: d["job_variables"] for d in self.api.call("/deployments/filter")}


@pytest.mark.slow
def test_pools_of_containers_on_a_real_server(tmp_path, cli):
    # A server of its own, since its deployments would fire in other tests'.
    with (
        servers.prefect_server(tmp_path) as api,
        temporary_settings({PREFECT_API_URL: api.url}),
    ):
        server = Server(api)
        server.add_pool("pods", "kubernetes")
        server.add_pool("boxes", "docker")
        what_is_refused_changes_nothing(server)
        the_command_line_reaches_the_pod(server, cli)
        edits_outlast_another_deploy(server)
        a_fleet_has_a_request_for_each_pool(server)
        a_pool_of_processes_keeps_its_edits_too(server)


def what_is_refused_changes_nothing(server):
    before, whole = server.state(), {"images": ["team/bench:1"], "gpus": ["1"]}
    for pools, flags, words in [
        (["pods"], {}, "the kubernetes pool pods: .*lacks nightbench; give --image"),
        (["boxes"], {"images": ["team/bench:1"]}, "the docker pool boxes: .*no GPU; give --gpus"),
        (["pods"], whole | {"store": "/srv/results"}, "/srv/results would end with each run"),
        (["pods", "boxes"], whole | {"gpus": ["amd:2"]}, "boxes: .* say amd:all"),
        (["new"], whole, "--image is for the Docker and Kubernetes pools"),
        (["pods"], whole | {"gpus": ["1", "pod=2"]}, "pod is not among them"),
    ]:
        with pytest.raises(InputError, match=words):
            server.deploy(*pools, **flags)
    assert server.state() == before


def the_command_line_reaches_the_pod(server, cli):
    refused = cli("worker", "--pool", "pods", PREFECT_API_URL=server.api.url)
    assert refused.code == 2 and "the pool pods is of type kubernetes" in refused.err
    flags = ("--pool", "pods", "--image", "team/bench:1", "--gpus", "nvidia:2")
    result = cli("deploy", *flags, PREFECT_API_URL=server.api.url)
    assert result.code == 0 and "no store is set for the pool pods" in result.err
    for name in ("nightly/nightly", "nightly/manual", "ab/manual", "bisect/manual"):
        container = container_of(server.job(name))
        assert container["image"] == "team/bench:1"
        assert container["resources"]["limits"] == {"nvidia.com/gpu": 2}
        assert container["env"]["NIGHTBENCH_EPHEMERAL"] == "1"


def edits_outlast_another_deploy(server):
    env = {"PREFECT_FLOWS_HEARTBEAT_FREQUENCY": "45", "HF_HUB_OFFLINE": "1"}
    server.edit("nightly/nightly", namespace="gpu", memory_limit="64Gi", env=env)
    server.deploy("pods", images=["team/bench:2"], store=S3)
    job = server.job("nightly/nightly")
    assert not server.warnings and job["namespace"] == "gpu"
    assert job["env"] == {**env, "NIGHTBENCH_STORE": S3, "NIGHTBENCH_EPHEMERAL": "1"}
    assert container_of(job)["image"] == "team/bench:2"
    assert container_of(job)["resources"]["limits"] == {"memory": "64Gi", "nvidia.com/gpu": 2}
    server.deploy("pods", gpus=["0"])
    before = server.state()
    server.deploy("pods")
    assert server.state() == before
    assert container_of(server.job("ab/manual"))["resources"]["limits"] == {}


def a_fleet_has_a_request_for_each_pool(server):
    images, gpus = ["team/bench:rocm", "boxes=team/bench:cuda"], ["pods=amd:8", "boxes=all"]
    server.deploy("pods", "boxes", images=images, gpus=gpus, store=S3)
    pod, box = container_of(server.job("nightly/on-pods")), server.job("nightly/on-boxes")
    assert (pod["image"], pod["resources"]["limits"]) == ("team/bench:rocm", {"amd.com/gpu": 8})
    assert box["image"] == "team/bench:cuda"
    assert box["container_create_kwargs"]["device_requests"] == [
        {"count": -1, "capabilities": [["gpu"]]}
    ]
    assert box["volumes"] == ["/tmp/nightbench-locks:/tmp/nightbench-locks"]
    fleet = container_of(server.job("fleet/fleet"))
    assert (fleet["resources"]["limits"], fleet["env"]["NIGHTBENCH_STORE"]) == ({}, S3)


def a_pool_of_processes_keeps_its_edits_too(server):
    server.deploy("hosts")
    assert any("nightly/nightly moves to hosts" in w and "namespace" in w for w in server.warnings)
    (env,) = server.variables("nightly/nightly").values()
    assert env["HF_HUB_OFFLINE"] == "1" and "NIGHTBENCH_EPHEMERAL" not in env
    server.edit("nightly/nightly", working_dir="/srv/work")
    server.deploy("hosts")
    assert server.variables("nightly/nightly") == {"env": env, "working_dir": "/srv/work"}


def test_a_kubernetes_template_that_was_edited_by_hand():
    body, two = prefect_template("kubernetes"), GpuRequest("nvidia.com/gpu", 2)
    container = container_of(body["job_configuration"])
    container["resources"]["limits"]["nvidia.com/gpu"] = 8
    assert KubernetesTemplate(body).has_gpus({})
    with pytest.raises(InputError, match=r"fixes the GPUs \(nvidia.com/gpu: 8\)"):
        KubernetesTemplate(body).with_gpus({}, two)
    container["resources"]["limits"]["nvidia.com/gpu"] = "{{ cards }}"
    body["variables"]["properties"]["cards"] = {"type": "string", "default": "1"}
    assert KubernetesTemplate(body).with_gpus({}, two) == {"cards": "2"}
    amd = GpuRequest("amd.com/gpu", 4)
    assert KubernetesTemplate(body).with_gpus({}, amd) == {"cards": "0", "amd_com_gpu": 4}

    container["volumeMounts"] = [{"name": name, "mountPath": f"/{name}"} for name in ("a", "b")]
    pod = body["job_configuration"]["job_manifest"]["spec"]["template"]["spec"]
    pod["volumes"] = [{"name": "a", "emptyDir": {}}, {"name": "b", "persistentVolumeClaim": {}}]
    container["env"] = [{"name": "NIGHTBENCH_STORE", "valueFrom": {"secretKeyRef": {}}}]
    assert KubernetesTemplate(body).mounts({}) == ["/b"]
    assert KubernetesTemplate(body).env({"env.A": "1"}) == {"NIGHTBENCH_STORE": None, "A": "1"}


def test_a_docker_request_replaces_only_the_gpus():
    template = DockerTemplate(prefect_template("docker"))
    by_hand = {"volumes": ["/data:/data:ro"], "container_create_kwargs": {"ipc_mode": "host"}}
    nvidia = template.with_gpus(by_hand, GpuRequest("nvidia.com/gpu", 1))
    amd = template.with_gpus(nvidia, GpuRequest("amd.com/gpu", None))
    devices = ["/dev/kfd", "/dev/dri"]
    assert amd["container_create_kwargs"] == {"ipc_mode": "host", "devices": devices}
    assert template.mounts(amd) == ["/data", "/tmp/nightbench-locks"]
    none = template.with_gpus(amd, GpuRequest("nvidia.com/gpu", 0))
    assert list(map(template.has_gpus, (by_hand, nvidia, amd, none))) == [False, True, True, False]


@pytest.mark.parametrize(
    ("images", "gpus", "store", "words"),
    [
        (["team/bench 1"], [], None, "not the name of an image"),
        (["{{ image }}"], [], None, "not the name of an image"),
        (["a", "b"], [], None, "given twice for all pools"),
        ([], ["intel:1"], None, "--gpus: expected"),
        ([], ["-1"], None, "--gpus: expected"),
        ([], [], "results", "--store: expected s3://"),
    ],
)
def test_bad_flags(images, gpus, store, words):
    with pytest.raises(InputError, match=words):
        ContainerRequest.of_flags(images, gpus, store, print)


@pytest.mark.parametrize(
    ("password", "words"), [(None, "wants a PREFECT_API_KEY"), ("a:b", "is sent in its place")]
)
def test_a_workspace_that_refuses_wants_a_key(password, words):
    class Refusing(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.send_error(401)

        do_GET = do_POST

    with http.server.HTTPServer(("127.0.0.1", 0), Refusing) as cloud:
        threading.Thread(target=cloud.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{cloud.server_port}/api/accounts/1/workspaces/2"
        with temporary_settings({PREFECT_API_URL: url, PREFECT_API_AUTH_STRING: password}):
            fault = server_fault()
        cloud.shutdown()
    assert words in fault
