"""`diff`, and its gate for CI."""

import json
import random
from collections import Counter
from itertools import pairwise

import pytest

from support import DATA, build, encode, run
from support.builder import TIME, Builder
from support.environment import SHARED

FLEET = SHARED / "captures/fleet"
MS = 10**6
PERIOD = 512 * 1024


def folded(counts, scale=1):
    return "".join(f"main;f{i} {count * scale}\n" for i, count in enumerate(counts)).encode()


def otlp(counts, *types, period=None):
    """One scope with a Profile for each of `types`, which are pairs of a name and a scale."""
    builder = Builder()
    for name, scale in types:
        samples = [{"stack": [f"f{i}"], "values": [n * scale]} for i, n in enumerate(counts)]
        profile = builder.profile(*samples, sample_type=name)
        if period:
            profile.period_type.unit_strindex = builder.string(period[1])
            profile.period = period[0]
    first, *others = builder.request.resource_profiles
    for other in others:
        first.scope_profiles[0].profiles.extend(other.scope_profiles[0].profiles)
    del builder.request.resource_profiles[1:]
    return encode(builder.request)


def events(*lists):
    samples = [
        {"stack": [f"f{i}"], "values": values, "timestamps": [TIME] * len(values)}
        for i, values in enumerate(lists)
        if values
    ]
    return encode(build(*samples, sample_type="off_cpu/nanoseconds"))


def speedscope(counts):
    samples = [[i] for i, count in enumerate(counts) for _ in range(count)]
    profile = {"type": "sampled", "unit": "seconds", "samples": samples}
    frames = [{"name": f"f{i}"} for i in range(len(counts))]
    document = {"shared": {"frames": frames}, "profiles": [profile]}
    profile["weights"] = [0.01] * len(samples)
    return json.dumps(document).encode()


SPELLINGS = {
    "counts": folded,
    "period": lambda n: otlp(n, ("cpu/nanoseconds", 10 * MS), period=(10, "ms")),
    "counted": lambda n: otlp(n, ("cpu/nanoseconds", 10 * MS), ("samples/count", 1)),
    "cycles": lambda n: otlp(n, ("cycles/count", 4000), ("samples/count", 1)),
    "delay": lambda n: otlp(n, ("delay/nanoseconds", 777), ("contentions/count", 1)),
    "bytes": lambda n: otlp(n, ("inuse_space/bytes", PERIOD), period=(PERIOD, "bytes")),
    "objects": lambda n: otlp(
        n, ("alloc_objects/count", 4096), ("alloc_space/bytes", PERIOD), period=(PERIOD, "bytes")
    ),
    "events": lambda n: events(*([MS] * count for count in n)),
    "speedscope": speedscope,
}


@pytest.fixture
def gate(tmp_path):
    def compare(base, new, *flags, points=3):
        (tmp_path / "base").write_bytes(base)
        (tmp_path / "new").write_bytes(new)
        paths = tmp_path / "base", tmp_path / "new"
        result = run("diff", *paths, f"--fail-above={points}", "--json", *flags, status=None)
        assert result.stdout, result.stderr
        report = json.loads(result.stdout)
        assert result.returncode == (report["verdict"] == "regression")
        return report

    return compare


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_the_gate_goes_by_the_samples_behind_a_weight(gate, spelling):
    write = SPELLINGS[spelling]
    report = gate(write([5000, 5000]), write([5000, 7000]))
    assert (report["base"]["samples"], report["new"]["samples"]) == (10_000, 12_000)
    assert [(row["name"], row["regression"]) for row in report["functions"]] == [
        ("f1", True),
        ("f0", False),
    ]
    assert report["functions"][0]["change"] == pytest.approx(100 * 7 / 12 - 50)
    assert gate(write([5000, 5000]), write([15_000, 15_000]))["verdict"] == "pass"
    assert gate(write([10, 10]), write([8, 12]))["verdict"] == "too_few_samples"


def test_a_lambda_of_another_run_is_the_same_function(gate):
    runs = (b"main;Shop$$Lambda$%d.0x7f0%d.run 5000\nmain 5000\n" % (n, n) for n in (1, 2))
    report = gate(*runs, "--total")
    assert report["verdict"] == "pass"
    assert {row["name"] for row in report["functions"]} == {"main", "Shop$$Lambda.run"}


def test_a_rise_must_be_more_than_the_limit(gate):
    base = folded([500_000, 500_000])
    assert gate(base, folded([470_000, 530_000]))["verdict"] == "pass"
    assert gate(base, folded([469_999, 530_001]))["verdict"] == "regression"


def test_more_functions_need_more_evidence(gate):
    def verdict(others):
        rest = [1000 // others] * others
        return gate(folded([100, *rest]), folded([160, *rest]))["verdict"]

    assert (verdict(1), verdict(1000)) == ("regression", "too_few_samples")


def test_equal_shares_of_few_samples_prove_nothing(gate):
    assert gate(folded([10, 10]), folded([10, 10]))["verdict"] == "too_few_samples"
    assert gate(folded([3]), folded([3]))["verdict"] == "too_few_samples"


def test_one_heavy_event_is_no_regression_but_many_are(gate):
    usual = [MS] * 5000
    assert gate(events(usual), events(usual, [1000 * MS]))["verdict"] == "too_few_samples"
    assert gate(events(usual), events(usual, [10 * MS] * 100))["verdict"] == "regression"


def test_a_coarse_side_keeps_its_noise_beside_a_fine_one(gate):
    coarse = otlp([12, 8], ("cpu/ns", 100 * MS), period=(100, "ms"))
    fine = otlp([50_000, 50_000], ("cpu/ns", MS), period=(1, "ms"))
    assert gate(coarse, fine)["verdict"] == gate(fine, coarse)["verdict"] == "too_few_samples"


@pytest.mark.parametrize("flags", [[], ["--type=cpu"]], ids=["unstated", "stated"])
def test_folded_nanoseconds_are_not_taken_for_samples(gate, flags):
    base, new = folded([1, 1, 2, 10, 10], 10 * MS), folded([1, 1, 2, 8, 12], 10 * MS)
    report = gate(base, new, *flags)
    assert (report["verdict"], report["base"]["samples"]) == ("too_few_samples", 24)


def test_total_shares_find_a_rise_that_is_spread_over_callees(gate):
    def side(each):
        lines = [f"main;encode;step{i} {each}" for i in range(20)]
        return "\n".join([*lines, "main;idle 40000"]).encode()

    assert gate(side(1000), side(1500))["verdict"] == "pass"
    rows = gate(side(1000), side(1500), "--total")["functions"]
    assert [row["name"] for row in rows if row["regression"]] == ["encode"]


def test_random_heavy_tailed_events_raise_no_alarm(gate):
    generator = random.Random(28)

    def draw():
        counts = Counter(generator.choices(range(6), [32, 16, 8, 4, 2, 1], k=300))
        return events(
            *(
                [int(generator.lognormvariate(14, 2)) + 1 for _ in range(counts[i])]
                for i in range(6)
            )
        )

    assert "regression" not in {gate(draw(), draw(), points=0)["verdict"] for _ in range(20)}


@pytest.mark.skipif(not FLEET.is_dir(), reason="../shared/captures is absent")
@pytest.mark.parametrize("jvm", "ab")
def test_neighbouring_windows_of_one_jvm_pass(jvm):
    windows = sorted(FLEET.glob(f"{jvm}-*.otlp"))
    assert len(windows) == 8
    for base, new in pairwise(windows):
        run("diff", base, new, "--fail-above", "3")


def test_the_text_names_every_regression_and_says_when_it_cannot_tell(tmp_path):
    base = tmp_path / "base"
    base.write_bytes(folded([9000, 500, 500]))
    flags = ["diff", base, "-", "--fail-above=3", "--limit=1"]
    text = run(*flags, input=folded([7000, 1600, 1400]).decode(), status=1).stdout
    assert "5.00%  16.00%  +11.00 * f1" in text and "Regression: f2 rose by 9.00 points" in text
    assert "too few samples" in run(*flags, input=folded([8, 1, 1]).decode()).stdout
    assert "-20.00 * f0" in run("diff", base, "-", input=folded([70, 16, 14], 100).decode()).stdout


def test_sides_are_selected_from_one_capture_or_are_folders(tmp_path):
    def request(version, slow):
        samples = {"stack": ["fast"], "values": [2500]}, {"stack": ["slow"], "values": [slow]}
        return encode(build(*samples, resource={"service.version": version}))

    for version, slow in (("1", 2500), ("2", 3500)):
        (tmp_path / version / "below").mkdir(parents=True)
        (tmp_path / version / "a").write_bytes(request(version, slow))
        (tmp_path / version / "below/b").write_bytes(request(version, slow))
    selection = "--base=service.version=1", "--new=service.version=2"
    capture = 2 * (request("1", 2500) + request("2", 3500))
    either = "--filter=service.version=1", "--filter=service.version=2"
    for sides in (
        [tmp_path / "1", tmp_path / "2"],
        [tmp_path, *selection],
        [tmp_path, *selection, *either],
        ["-", *selection],
    ):
        result = run("diff", *sides, "--json", input=capture, text=False)
        report = json.loads(result.stdout)
        assert (report["base"]["total"], report["new"]["total"]) == (10_000, 12_000)
        assert report["functions"][0]["name"] == "slow" and "verdict" not in report


def test_the_flame_graph_is_written_also_when_the_gate_fails(gate, tmp_path):
    page = tmp_path / "diff.html"
    for _ in range(2):
        gate(folded([5000, 5000, 9]), folded([5000, 7000]), "--html", page)
        assert '"f2"' in page.read_text() and str(tmp_path / "base") in page.read_text()


ERRORS = {
    "one side": (["a"], "needs BASE and NEW"),
    "three sides": (["a", "b", "a"], "unexpected argument"),
    "absent": (["a", "nothing"], "No such file"),
    "broken": (["a", "broken"], "gzip"),
    "broken in a folder": (["a", "."], "gzip"),
    "empty folder": (["a", "folder"], "has no profile"),
    "no weight": (["a", "zero"], "to compare"),
    "negative": (["a", "negative"], "negative"),
    "other types": (["a", "heap"], "a sample type of both sides"),
    "unknown type": (["heap", "heap", "--type=cpu"], "no sample type cpu"),
    "long type": (["long", "long"], "limit of 256 bytes"),
    "no match": (["a", "b", "--base=k=v"], "no sample has k=v"),
    "points": (["a", "b", "--fail-above=nan"], "percentage points"),
    "unset points": (["a", "b", "--fail-above="], "percentage points"),
    "flag": (["a", "b", "--fail-over=3"], "unknown flag"),
    "unwritable": (["a", "b", "--html=nothing/page"], "cannot create"),
    "html over an input": (["a", "b", "--html=b"], "may be a profile"),
}


@pytest.mark.parametrize("name", ERRORS)
def test_no_error_exits_as_a_regression_does(name, tmp_path):
    files = {
        "a": folded([5000, 5000]),
        "b": folded([5000, 7000]),
        "broken": (DATA / "go-cpu.pprof").read_bytes()[:500],
        "zero": folded([0]),
        "negative": otlp([5, -2], ("samples/count", 1)),
        "long": otlp([5], ("x" * 257 + "/", 1)),
        "heap": otlp([5], ("inuse_space/bytes", 1)),
    }
    for file, content in files.items():
        (tmp_path / file).write_bytes(content)
    (tmp_path / "folder").mkdir()
    flags, cause = ERRORS[name]
    assert cause in run("diff", "--fail-above=3", *flags, cwd=tmp_path, status=2).stderr
    assert (tmp_path / "b").read_bytes() == files["b"]
