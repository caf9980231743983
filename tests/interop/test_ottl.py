"""The same OTTL and the same requests give the same output from us and from the Collector."""

import itertools
import json
import re

import pytest

from support import ROOT, Builder, send_grpc
from support.ottl import meaning
from support.setups import forwarding, receiving

DIRECT = {"sending_queue": {"enabled": False}, "retry_on_failure": {"enabled": False}}
HEADERS = {"x-team": "red"}
ATTRIBUTES = {
    "s": "Hello wörld",
    "empty": "",
    "i": 42,
    "f": 2.5,
    "b": True,
    "bytes": b"\x01\xfe",
    "list": [1, "two", [3.0]],
    "map": {"z": 1, "a": {"k": "v"}, "<&>": b"\x00"},
}


def lines(text):
    """`@name` stands for that attribute of the resource, and `@@` for all of them. `~"text"` is
    not known at load, so that a function fails on it only later."""
    text = re.sub(r'~("[^"]*")', r'Concat([@empty, \1], "")', text)
    text = text.replace("@@", "resource.attributes")
    return re.sub(r"@(\w+)", r'resource.attributes["\1"]', text).strip().splitlines()


EVERY_KIND = lines("\n".join(f"@{name}" for name in [*ATTRIBUTES, "missing"]))
OPERANDS = EVERY_KIND + lines(r"""
nil
42.0
-7
0
false
"Hello"
0x01fe
0x02
[1, "two", [3.0]]
{"a": {"k": "v"}, "<&>": 0x00, "z": 1}
Duration("1s")
Duration("2m")
profile.time
profile.time + Duration("1ns")
""")

# Each of these is tried with a value of every kind.
CONVERTERS = lines(r"""
Concat([X, "b"], "-")
ConvertCase(X, "upper")
ToLowerCase(X)
ToUpperCase(X)
ExtractPatterns(X, "(?P<first>\\w+) (?P<none>x)?")
HasPrefix(X, "Hel")
Int(X)
IsMap(X)
IsMatch(X, "^(42|2\\.5|true|01fe|\\[1,|\\{|H)")
IsString(X)
Len(X)
Milliseconds(Duration(X))
ParseJSON(X)
SHA256(X)
Split(X, "l")
String(X)
Substring(X, 0, 2)
X["a"]
X[1]
""")

VALUES = lines(r"""
1 + 2 * 3 - 8 / 3
(1 + 2) * -3
-7 / 2
7 / 2.0
1 - 2 - 3
-@i
9223372036854775807 + 1
.5 + 1.5e2
"tab\t quote\" \u00e9 \x41 \101 \\ \U0001F600"
[@i, [@s, nil], {"k": @f}]
{"a": 1, "b": {"c": [@b]}}
@map["a"]["k"]
@map["no"]["k"]
@list[2][0]
@list[3]
@list[@i - 41]
@@[Concat(["m", "ap"], "")]
Split(@s, " ")[1]
Split(@s, "")
Split("a,,b,", ",")
Substring(@s, 6, 3)
Substring(@s, 6, 2, true)
Substring(@s, 8, 3, true)
Substring(@s, 3, 10)
Substring(@s, 0, @i - 42)
Concat([], "-")
Concat([1, 2.0, true, nil, 0xff], ", ")
Int("-12") + Int("+3") + Int(-2.9)
Int(~"1.5")
Int(~" 1")
Int(~"0x10")
String(0.1 + 0.2)
String(1.0e21)
String(1.0e20)
String(123456789.0e12)
String(0.000001)
String(0.00000012)
String(1200.0)
String(["a\"\n\t\r\x01\x7f/'", "\u2028é"])
String(Duration("1s"))
ConvertCase("ÀB Ωß", "lower")
ConvertCase("HTTPServer2go userID a-b.c_d", "snake")
ConvertCase(" HTTPServer2go userID a-b.c_d é1x", "camel")
ParseJSON("{\"a\": [1, 2.5, null, true, \"\\u00e9\"], \"b\": {}, \"a2\": 1700000000123456789}")
ParseJSON("{\"a\": 1, \"a\": 2}")["a"]
ParseJSON(~"3")
ParseJSON(~"{")
Milliseconds(Duration("1h2m3.5s"))
Milliseconds(Duration("-1500us"))
Milliseconds(Duration("1s") - Duration("3ms"))
Milliseconds(Duration(~"1d"))
Milliseconds(Time("2023-11-14 22:13:21", "%Y-%m-%d %H:%M:%S", "UTC") - profile.time)
Milliseconds(Time("2023-11-14T23:13:20.250+0100", "%Y-%m-%dT%H:%M:%S.%L%z") - profile.time)
Milliseconds(Time("2023-11-14T22:13:20.123456Z", "%FT%T.%fZ") - profile.time)
Milliseconds(Time("2023-11-14T22:13:20.5Z", "%Y-%m-%dT%H:%M:%SZ") - profile.time)
Milliseconds(Time("2023-11-14T22:13:20.123456789Z", "%Y-%m-%dT%H:%M:%S.%sZ") - profile.time)
Milliseconds(Time("2023-11-14T22:13:20-02:00", "%Y-%m-%dT%H:%M:%S%j") - profile.time)
Milliseconds(Time("Tue 14 Nov 23 10:13 PM", "%a %d %b %y %I:%M %p", "UTC") - profile.time)
Milliseconds(Time("November 14, 2023", "%B %g, %Y", "UTC") - profile.time)
Milliseconds(Time(~"2023-02-30", "%Y-%m-%d", "UTC") - profile.time)
Milliseconds(Time(~"2023-02-03 x", "%Y-%m-%d", "UTC") - profile.time)
IsMatch("a-b.c", "^[\\w-.]+$")
IsMatch("-", "[\\d-x]")
IsMatch("-", "[[:alpha:]-x]")
IsMatch("-", "[\\pL-x]")
IsMatch(":", "[:alpha:]")
IsMatch("[", "[[.]")
IsMatch("]", "[]]")
IsMatch("a\n", "a$")
IsMatch("a\n", "(?m)^$")
IsMatch("\n", "\\v")
IsMatch("a", "^*a\\b+")
IsMatch("É", "(?i)é")
IsMatch("é", "\\w")
IsMatch("[\\w-", "\\Q[\\w-\\E")
IsMatch("a{,2}", "^a{,2}$")
IsMatch(@s, Concat(["^H", "d$"], ".*"))
ExtractPatterns("b", "(?<x>a)|(?<x>b)")
ExtractPatterns("b", "(?P<x>a)")
resource.schema_url
resource.dropped_attributes_count
scope.name
instrumentation_scope.version
scope.attributes
scope.schema_url
profile.attributes
profile.attributes["engine"]
profile.sample_type.unit
profile.period_type.type
profile.period
profile.time_unix_nano
profile.duration_unix_nano
profile.duration
profile.profile_id.string
profile.original_payload_format
profile.dropped_attributes_count
Len(profile.attribute_indices)
otelcol.client.metadata["X-Team"]
otelcol.client.metadata["x-team"][0]
otelcol.client.metadata["x-none"]
otelcol.grpc.metadata["x-team"]
""")

# Statements that run in turn have a semicolon between them.
STATEMENTS = lines(r"""
set(@s, nil)
set(@new["a"]["b"], 1)
set(@new[2], 1)
set(@map["a"]["k2"], @list); set(@list[2][0], "changed")
set(profile.cache, @@); set(@i, 0); set(@copy, profile.cache)
set(@s["a"], 1)
set(@list[5], 1)
set(@@, {"only": 1})
set(@@, @s)
set(value = 1, target = @named)
set(profile.cache["a"], @s); set(@cached, profile.cache)
set(@x, 1) where true or false and false; set(@y, 1) where (true or false) and false
set(@x, 1) where not IsMap(@s) and not (@i == 1 or @i == 2) and (@i + 1) * 2 == 86
set(@x, 1) where true or Len(@i) == 1; set(@y, 1) where Len(@i) == 1 or @b == true
delete_key(@@, "s"); delete_key(@@, "none"); delete_key(@map, "z"); delete_key(@i, "z")
delete_matching_keys(@@, "^b|t$")
keep_keys(@@, ["case", "s", "none"])
keep_keys(@map, [])
merge_maps(@@, {"i": 1, "new": 2}, "insert")
merge_maps(@@, {"i": 1, "new": 2}, "update")
merge_maps(@@, @map, "upsert")
merge_maps(@missing, @map, "upsert")
merge_maps(profile.cache, @map, "upsert"); set(@cached, profile.cache["a"])
keep_matching_keys(@@, "^[a-m]")
limit(@@, 3, ["s", "absent"])
limit(@@, 0, [])
limit(@@, 1000, ["s"])
replace_match(@s, "H*", "$1"); replace_match(@i, "*", "x"); replace_match(@none, "*", "x")
replace_match(@s, "Hel", "part"); replace_match(@s, "H.*", "regex")
replace_match(@s, "[A-H]?{x,ll}[!a-n]*", "x", SHA256, "<%s>")
set(@s, "a*b,(c)"); replace_match(@s, "a\\*b,(c)", "escaped")
truncate_all(@@, 8)
truncate_all(@@, 0)
truncate_all(@@, 9, true, "..")
truncate_all(@@, 3, utf8_safe = false)
replace_pattern(@s, "l+", "L"); replace_pattern(@i, "4", "x"); replace_pattern(@none, "", "x")
replace_pattern(@s, "(?P<a>H)(e)", "$2${a}$a|$1x|${1}x|$9|$$|$|${|$0")
replace_pattern(@s, "l*", "-")
replace_pattern(@s, "\\b|$", "|")
replace_pattern(@s, "^.", "")
replace_pattern(@empty, "^$", "none")
replace_pattern(@s, "w(.+)", "$1", SHA256)
replace_pattern(@s, "w(.+)", "$1", SHA256, "hash=%s.")
replace_pattern(@s, "w(.+)", "$1", SHA256, "%d")
replace_all_patterns(@@, "value", "[aeiou]", "_")
replace_all_patterns(@@, "key", "^b.*", "same")
replace_all_patterns(@map, "key", "^(z)$", "$1", SHA256)
set(resource.schema_url, "u"); set(resource.dropped_attributes_count, 3)
set(scope.name, "n"); set(scope.version, @s); set(scope.attributes["k"], @map); set(scope.name, 1)
set(profile.attributes["engine"], "new"); set(profile.attributes["added"], @list)
set(profile.attributes["nested"]["k"], 1)
delete_key(profile.attributes, "engine")
merge_maps(profile.attributes, @map, "upsert"); truncate_all(profile.attributes, 2)
set(profile.sample_type.type, "cpu"); set(profile.period_type.unit, "ms"); set(profile.period, 7)
set(profile.time, profile.time - Duration("1h")); set(profile.duration_unix_nano, 5)
set(profile.profile_id.string, "0f0e0d0c0b0a09080706050403020100")
set(profile.profile_id, 0x01)
""")


def assignments(values):
    return [[f'set(resource.attributes["result"], {value})'] for value in values]


def comparisons(sign):
    return [
        [f"set(resource.attributes[{json.dumps(b)}], true) where {a} {sign} {b}" for b in OPERANDS]
        for a in OPERANDS
    ]


CASES = {
    "converters": assignments(c.replace("X", x) for c in CONVERTERS for x in EVERY_KIND),
    "values": assignments(VALUES),
    "arithmetic": assignments(
        f"{a} {sign} {b}"
        for a, b in itertools.product([*EVERY_KIND, "0"], repeat=2)
        for sign in "+-*/"
    ),
    "statements": [line.split("; ") for line in STATEMENTS],
    "comparisons": [case for s in ("==", "!=", "<", "<=", ">", ">=") for case in comparisons(s)],
}


def request_of(count):
    """Resource n has the attribute `case`, which is n."""
    builder = Builder()
    for number in range(count):
        builder.profile(
            {},
            resource={"case": number, **ATTRIBUTES},
            attributes={"engine": "itimer", "other": 1},
            period=10,
            period_type={"type_strindex": builder.string("cpu")},
            profile_id=bytes(range(1, 17)),
        )
        owner = builder.request.resource_profiles[-1]
        owner.schema_url = "https://example.com/resource"
        owner.scope_profiles[0].scope.name = "profiler"
        owner.scope_profiles[0].scope.version = "1.0"
    return builder.request


@pytest.fixture
def through_both(relay, collector, grpc_sink):
    """`through_both(processors, request)` gives our outcome and the Collector's."""

    def outcome(start, processors, request):
        sink = grpc_sink()
        escaped = json.loads(json.dumps(processors).replace("$", "$$"))
        daemon = start(forwarding(sink, escaped, **DIRECT) | receiving({"include_metadata": True}))
        reply = send_grpc(daemon.grpc, request, headers=HEADERS)
        return reply.ok, [item for r in sink.received for item in meaning(r.body)]

    return lambda *arguments: (outcome(relay, *arguments), outcome(collector, *arguments))


@pytest.mark.parametrize("name", CASES)
def test_transform(name, through_both):
    cases = CASES[name]
    groups = [
        {
            "context": "profile",
            "conditions": [f'resource.attributes["case"] == {number}'],
            "statements": statements,
        }
        for number, statements in enumerate(cases)
    ]
    transform = {"error_mode": "silent", "profile_statements": groups}
    (_, ours), (_, theirs) = through_both({"transform": transform}, request_of(len(cases)))
    differences = [
        f"{case[0]}: {key}: {a.get(key)}, but the Collector has {b.get(key)}"
        for case, a, b in zip(cases, ours, theirs, strict=True)
        for key in a.keys() | b.keys()
        if a.get(key) != b.get(key)
    ]
    assert not differences, "\n".join(differences)


def test_the_table_has_every_function():
    source = "".join(file.read_text() for file in (ROOT / "src/ottl").glob("*.c"))
    functions = set(re.findall(r'\{\.name = "(\w+)",\s+\.(?:run|parameters)', source)) - {"route"}
    assert len(functions) == 30
    assert functions <= set(re.findall(r"(\w+)\(", str(CASES)))


def three_levels():
    """Two resources of two scopes of two profiles."""
    request = request_of(2)
    for owner in request.resource_profiles:
        first = owner.scope_profiles[0]
        first.profiles.append(first.profiles[0])
        first.profiles[1].period = 20
        owner.scope_profiles.append(first)
        owner.scope_profiles[1].scope.name = "second"
    return request


FAILS = 'Len(resource.attributes["i"]) == 1'
COUNT = 'set(resource.attributes["i"], resource.attributes["i"] + 1)'
PAYLOAD = "set(profile.original_payload, 0x0102)"
CASE_0 = 'resource.attributes["case"] == 0'
PROCESSORS = [
    {"transform": {"profile_statements": [COUNT]}},
    {"transform": {"profile_statements": [COUNT, 'set(scope.version, "2")']}},
    {"transform": {"profile_statements": [f"{COUNT} where profile.period > 0"]}},
    {"transform": {"profile_statements": [f"{COUNT} where {FAILS}", COUNT]}},
    {"transform": {"profile_statements": [PAYLOAD, 'set(profile.original_payload_format, "jfr")']}},
    {"transform": {"error_mode": "propagate", "profile_statements": [f"{COUNT} where {FAILS}"]}},
    {
        "transform": {
            "profile_statements": [
                {"conditions": [FAILS, 'scope.name == "second"'], "statements": [COUNT]},
                {"context": "scope", "statements": ['set(attributes["n"], name)']},
            ]
        }
    },
    {"filter": {"profile_conditions": [CASE_0, 'scope.name == "second"', "profile.period == 20"]}},
    {"filter": {"profile_conditions": ["profile.period > 0"]}},
    {"filter": {"profile_conditions": [FAILS, f"profile.period == 10 and {CASE_0}"]}},
    {"filter": {"profile_conditions": [{"error_mode": "propagate", "conditions": [FAILS]}]}},
    {"filter": {"profile_conditions": [{"context": "scope", "conditions": ['name != "second"']}]}},
    {"filter": {"profiles": {"resource": ['attributes["case"] == 1'], "profile": ["period < 15"]}}},
]


@pytest.mark.parametrize("processors", PROCESSORS, ids=range(len(PROCESSORS)))
def test_contexts_groups_and_error_modes(processors, through_both):
    ours, theirs = through_both(processors, three_levels())
    assert ours == theirs
