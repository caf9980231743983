"""The configuration's JSON Schema, in a stock validator and beside the loader."""

import json

import pytest
import yaml
from jsonschema import Draft7Validator

from support import ROOT, SHARED, run
from support.manual import blocks

DEFAULT = ("--config", ROOT / "config" / "default.yaml")
SHIPPED = sorted((ROOT / "config").glob("*.yaml"))
PUBLISHED = sorted([*SHARED.glob("collector-configs/*.yaml"), *SHARED.glob("pipelines/*.yaml")])
SECTIONS = {"receivers", "processors", "connectors", "exporters", "extensions", "service"}


@pytest.fixture(scope="module")
def schema():
    return json.loads(run("components", "--schema").stdout)


@pytest.fixture(scope="module")
def errors(schema):
    validator = Draft7Validator(schema)
    return lambda config: [f"{e.json_path}: {e.message}" for e in validator.iter_errors(config)]


def test_it_is_a_schema_with_every_component(schema):
    Draft7Validator.check_schema(schema)
    listed = yaml.safe_load(run("components").stdout)
    for section in SECTIONS - {"service"}:
        names = {component["name"] for component in listed[section]}
        assert names and names <= set(schema["properties"][section]["properties"])


@pytest.mark.parametrize("file", SHIPPED + PUBLISHED, ids=lambda file: file.name)
def test_a_real_configuration_passes(file, errors):
    assert errors(yaml.safe_load(file.read_text())) == []


def test_the_examples_of_the_manual_pass(errors):
    texts = [text for page in (ROOT / "docs").glob("*.md") for text in blocks(page, "yaml")]
    examples = [
        yaml.safe_load(text) for text in texts if "profiling:" not in text
    ]  # A Collector's.
    ours = [each for each in examples if isinstance(each, dict) and set(each) <= SECTIONS]
    assert len(ours) > 10 and [error for each in ours for error in errors(each)] == []


def test_every_default_passes_as_the_value_of_its_key(schema):
    def with_defaults(part):
        if isinstance(part, dict):
            yield from [part] if "default" in part and "description" in part else []
            for inner in part.values():
                yield from with_defaults(inner)

    keys = list(with_defaults(schema))
    assert len(keys) > 100
    assert [key for key in keys if not Draft7Validator(key).is_valid(key["default"])] == []


def misspellings(config):
    """A copy of the configuration for each of its keys, with a letter put before that key."""
    if isinstance(config, dict):
        for key, value in config.items():
            if "." in key:  # An attribute's name, which the user chooses.
                continue
            yield {f"x{name}" if name == key else name: each for name, each in config.items()}
            yield from ({**config, key: wrong} for wrong in misspellings(value))
    elif isinstance(config, list):
        for at, value in enumerate(config):
            yield from ([*config[:at], wrong, *config[at + 1 :]] for wrong in misspellings(value))


@pytest.mark.parametrize("file", SHIPPED, ids=lambda file: file.name)
def test_any_misspelt_key_fails(file, errors):
    wrong = list(misspellings(yaml.safe_load(file.read_text())))
    assert wrong and [config for config in wrong if not errors(config)] == []


def nested(path, value):
    for key in reversed(path.split(".")):
        value = {key: value}
    return value


GRPC = "exporters.otlp_grpc"
SPELLINGS = {
    f"{GRPC}.wait_for_ready": ([True, "TRUE", " false", None, "${env:U:-true}"], ["yes", 1, []]),
    f"{GRPC}.timeout": (
        ["1h2m3.5s", "+5µs", ".5s", "0", 5_000_000, None, "${env:U:-5}s"],
        ["5", "5 s", "-1s", -1, "1d", True],
    ),
    f"{GRPC}.sending_queue.queue_size": (
        [5, 5.5, "5", "1_000", "0x10", "0o17", "1e3", "${env:U:-5}"],
        [-1, "many", "5k", {}],
    ),
    f"{GRPC}.retry_on_failure.multiplier": ([2, "1.5"], ["twice"]),
    f"{GRPC}.user_agent": (["a", 7, True, None], [["a"], {"a": 1}]),
    f"{GRPC}.balancer_name": (["pick_first", "Pick_First", "", "${env:U:-}"], ["first", 1]),
    f"{GRPC}.tls.min_version": ([1.3, "1.3"], [1.4, "1x3"]),
    f"{GRPC}.tls": ([None, "${env:U:-{insecure: true}}"], ["on", True, [], {"insecur": True}]),
    f"{GRPC}.headers": (
        [{"a": 1}, [{"name": "a", "value": "b"}], [{"name": "a"}], None],
        ["a=b", [{"value": "b"}], [{"name": "a", "valu": "b"}], {"a": ["b"]}],
    ),
    f"{GRPC}.read_buffer_size": ([1, "any"], []),
    f"{GRPC}.middlewares": (
        [None, [], {}, "", False, 0, "0s", {"a": False}],
        [["a"], "a", {"a": 1}],
    ),
    GRPC: ([{"tls::insecure": True}], [{"tsl::insecure": True}, "a"]),
    "exporters": (
        [{"otlp/a:b/c": {"endpoint": "a:1"}}, {"nop/a": None}, {"debug/a::verbosity": "basic"}],
        [{"nop/": None}, {"nop/a b": None}, {"nop/a": {"a": 1}}, {"nopp": None}],
    ),
    "exporters.otlp_http": ([{"endpoint": "http://a", "max_idle_conns": 1}], []),
    "receivers.otlp.protocols.grpc.tls": ([{"enabled": False}], [{"enabled": "no"}]),
    "processors.transform.profile_statements": (
        [
            ['set(resource.attributes["a"], 1)'],
            [{"statements": ['set(resource.attributes["a"], 1)']}],
        ],
        [[{"statement": []}], "set()"],
    ),
    "processors.resource.attributes": (
        [[{"key": "a", "action": "INSERT", "value": {"b": [1]}}]],
        [[{"key": "a", "value": 1}]],
    ),
    "service.pipelines.logs/a": ([{"receivers": ["otlp"], "exporters": "${env:U:-[debug]}"}], []),
    "service.extensions": ([None, []], ["health_check"]),
}


@pytest.mark.parametrize("path", SPELLINGS)
def test_the_schema_and_the_loader_agree(path, errors):
    good, bad = SPELLINGS[path]
    for value, status in [*((each, 0) for each in good), *((each, 1) for each in bad)]:
        overlay = nested(path, value)
        text = json.dumps(overlay, ensure_ascii=False)
        run("validate", *DEFAULT, "--config", f"yaml:{text}", status=status)
        assert bool(errors(overlay)) == bool(status), value
