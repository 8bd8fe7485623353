"""The backends of this service."""

from collections.abc import Iterator

from amorphic_dagster.services.prices import Price
from amorphic_dagster.services.service import Backend, Service
from amorphic_dagster.services.translate.aws import AwsTranslate
from amorphic_dagster.services.translate.local import LocalTranslate
from amorphic_dagster.services.translate.models import no_route, routes, routes_of
from amorphic_dagster.spec.nodes.text import TranslateNode
from amorphic_dagster.spec.problems import Finding
from amorphic_dagster.spec.project import Project


def _local_findings(project: Project, node: TranslateNode) -> Iterator[Finding]:
    models = project.settings.local_models.translation
    for model in (model for model in models if not routes_of(model)):
        yield (
            ("type",),
            f"the languages of {model} in `local_models.translation` are not known; "
            "use a model or folder with a name such as t5-base or opus-mt-de-en",
        )
    known, wanted = routes(models), (node.source_language, node.target_language)
    if not any(wanted in ((source, target), ("auto", target)) for source, target in known):
        yield ("target_language",), no_route(known, *wanted)


SERVICES = {
    "translate": Service(
        {"local": Backend(LocalTranslate, findings=_local_findings), "aws": Backend(AwsTranslate)},
        lambda project: project.settings.services.backend("translate"),
        {"translate.text": Price(15e-6, "character", "2025, us-east-1, not checked")},
    )
}
