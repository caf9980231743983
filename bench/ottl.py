"""The benchmark's part `ottl`: what five statements add to the CPU of a request."""

from dataclasses import replace

from measure import Case

STATEMENTS = [
    'set(resource.attributes["deployment.environment.name"], "production")',
    'set(resource.attributes["service.name"], resource.attributes["process.executable.name"])'
    ' where resource.attributes["service.name"] == nil',
    'replace_pattern(resource.attributes["service.name"], "^(.+?)(-[0-9a-f]+)?$$", "app-$$1")',
    'delete_matching_keys(resource.attributes, "^process\\\\.(command|environment)")',
    'set(profile.attributes["kind"], Concat([profile.sample_type.type, scope.name], "/"))',
]


def without_and_with(case: Case) -> list[tuple[str, Case]]:
    """The statements form one group, so all five run for each profile."""
    processors = {"enrich": {}, "transform": {"profile_statements": STATEMENTS}}
    return [("profrelay", case), ("profrelay", replace(case, extra={"processors": processors}))]
