"""Stands in for AWS's text services: answers from the request's own text, and checks both against the service model."""

import re
from importlib.util import find_spec

import pytest
from botocore.stub import Stubber

from amorphic_dagster.services.calls import ServiceCall
from amorphic_dagster.spec.loader import load_project

needs_models = pytest.mark.skipif(
    not all(map(find_spec, ("torch", "transformers", "vaderSentiment", "drug_named_entity_recognition"))),
    reason="the `text` extra is not installed",
)
# botocore checks no maximum length.
MOST_BYTES = {"translate_text": 10_000, "detect_sentiment": 5000, "detect_entities_v2": 19_999, "detect_phi": 19_999}


class AnsweringClient:
    """`answers` maps operations to functions of the request. One that returns text refuses with that code."""

    def __init__(self, client, answers):
        self._client, self.answers, self.requests = client, answers, []

    def __getattr__(self, operation):
        def send(**request):
            assert len(request.get("Text", "").encode()) <= MOST_BYTES.get(operation, 100_000)
            self.requests.append((operation, request))
            with Stubber(self._client) as stubber:
                if isinstance(reply := self.answers[operation](**request), str):
                    stubber.add_client_error(operation, reply)
                else:
                    stubber.add_response(operation, reply)
                return getattr(self._client, operation)(**request)

        return send

    def operations(self):
        return [operation for operation, _ in self.requests]


def stubbed(backend, workspace, **answers):
    service = backend(load_project(workspace.root))
    service.client = AnsweringClient(service.client, answers)
    return service


def found(text, words, **fields):
    return [
        {"BeginOffset": match.start(), "EndOffset": match.end(), "Score": 0.9, **fields}
        for match in re.finditer(words, text)
    ]


def remembering_call():
    kept = {}

    def once(key, compute):
        if key not in kept:
            kept[key] = compute()
        return kept[key]

    return ServiceCall(None, "0" * 64, once=once)
