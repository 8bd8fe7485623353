"""The keys of amorphic.yaml that say where jobs run, and what they may be given."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field

from amorphic_dagster.spec.model import Model, OneOrMany, Texts, choice, matching

ParameterStore = Literal["env", "ssm"]
Stageable = Literal["rows", "new_rows", "files", "new_files"]


class _Options(Model):
    def under(self, own: Self | None) -> Self:
        """The project's options, with those that a job sets in their place. Mappings are merged."""
        changes = {name: getattr(own, name) for name in own.model_fields_set} if own else {}
        merged = {name: getattr(self, name) | value for name, value in changes.items() if isinstance(value, dict)}
        return self.model_copy(update=changes | merged)


class SparkOptions(_Options):
    master: str = "local[*]"
    conf: dict[str, str] = Field(default_factory=dict)
    # Where this machine and every executor see the same files.
    shared_folder: Annotated[str, matching(r"(?!\w+://).+", "give a mounted folder, not a URL")] | None = None


class GlueOptions(_Options):
    role: str | None = None
    staging: Annotated[str, matching(r"s3://[^/]+(/.*)?", "staging is s3://bucket/prefix")] | None = None
    region: str | None = None
    version: Annotated[str, matching(r"([5-9]|\d\d)\.\d+", "use Glue 5.0 or later")] = "5.0"
    worker_type: str = "G.1X"
    workers: int = Field(default=2, ge=2)
    connections: Texts = ()
    python_modules: Texts = ()
    stage: Annotated[tuple[Annotated[Stageable, choice(Stageable)], ...], OneOrMany] = (
        "rows",
        "new_rows",
        "files",
        "new_files",
    )


class JobSettings(Model):
    # Read from the environment only when a job uses them.
    TEMPLATED: ClassVar[tuple[str, ...]] = ("parameters",)

    parameters: dict[str, str] = Field(default_factory=dict)
    parameter_store: Annotated[ParameterStore, choice(ParameterStore)] = "env"
    spark: SparkOptions = Field(default_factory=SparkOptions)
    glue: GlueOptions = Field(default_factory=GlueOptions)
