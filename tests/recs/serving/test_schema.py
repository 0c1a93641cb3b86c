import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

from tests.servers import AUTHORIZED

CHECKS = [not_a_server_error, status_code_conformance, response_schema_conformance]


@pytest.mark.parametrize("mode", schemathesis.GenerationMode)
def test_no_generated_request_fails_or_breaks_the_schema(client_of, model, mode):
    # Not loopback, since the in-process transport makes up its own host name.
    app = client_of(model, host="0.0.0.0").app
    schema = schemathesis.openapi.from_asgi("/openapi.json", app, headers=AUTHORIZED)
    statuses = set()

    @given(schema.as_strategy(generation_mode=mode))
    @settings(
        max_examples=100, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
    )
    def ask(case):
        statuses.add(case.call_and_validate(headers=AUTHORIZED, checks=CHECKS).status_code)

    ask()
    assert (200 if mode.is_positive else 422) in statuses
