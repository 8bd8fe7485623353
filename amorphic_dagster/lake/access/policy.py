"""The one policy: who has what level on a dataset, which columns and files, and why.

It is a function of the definitions and of what materialized views hold, and opens neither the ledger nor storage.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from amorphic_dagster.errors import UsageError, listed, suggest
from amorphic_dagster.spec.access import Group, Principal, Tag, User, principals_named
from amorphic_dagster.spec.analysis import result_keys
from amorphic_dagster.spec.dataset import Dataset
from amorphic_dagster.spec.dataset_access import AttachedTag, Level
from amorphic_dagster.spec.forecast_outputs import FORECAST, PREDICTOR, REPORT, SERIES, output_ref
from amorphic_dagster.spec.project import Project
from amorphic_dagster.spec.tenants import Tenants

# By a view's column, the (dataset key, column) pairs behind it. All names are in lower case.
Origins = dict[str, frozenset[tuple[str, str]]]
ANY_COLUMN = "*"
Marking = Callable[[Dataset], frozenset[str] | None]  # some of a dataset's columns, or None for all


@dataclass(frozen=True)
class Grant:
    """One line of a definition that gives a user or a group something on a dataset."""

    principal: Principal
    level: Level
    source: str  # such as `domain sales`
    tag: AttachedTag | None = None

    @property
    def hidden(self) -> frozenset[str]:
        return frozenset(map(str.lower, self.tag.hidden_columns if self.tag else ()))

    @property
    def reason(self) -> str:
        through = f", as a member of {self.principal.name}" if isinstance(self.principal, Group) else ""
        return f"{self.level.label} from {self.source}{through}"


@dataclass(frozen=True)
class Rights:
    """All that someone's grants on one dataset add up to."""

    level: Level
    hidden: frozenset[str] = frozenset()  # columns, in lower case
    file_tags: frozenset[str] | None = None  # if set, only the files that carry one of these can be seen
    reasons: tuple[str, ...] = ()

    @property
    def is_whole(self) -> bool:
        """Whether every file and column can be read."""
        return bool(self.level) and not self.hidden and self.file_tags is None

    def covers(self, other: "Rights") -> bool:
        """Whether all that the other can read can be read."""
        files = self.file_tags is None or (other.file_tags is not None and other.file_tags <= self.file_tags)
        return bool(self.level) and self.hidden <= other.hidden and files

    def columns(self, dataset: Dataset) -> list[str]:
        """The declared columns that can be read."""
        return [c.name for c in dataset.table_columns if self.level and c.name.lower() not in self.hidden]


EVERYTHING = Rights(Level.owner)
NO_GRANT = Rights(Level.none, reasons=("no grant",))


class Policy:
    def __init__(self, project: Project, held: Callable[[Dataset], Iterable[Origins]] = lambda _: ()) -> None:
        """`held` gives the origins of a materialized view's stored rows."""
        self.project, self._held = project, held
        self.users, self.groups, self.tags = (
            User.among(project.access),
            Group.among(project.access),
            Tag.among(project.access),
        )
        self._tenants = Tenants(project)
        self._origins: dict[str, Origins | None] = {}
        self._held_origins: dict[str, list[Origins]] = {}

    def user(self, name: str) -> User:
        if isinstance(found := self.project.access.get(User.key_of(name)), User):
            return found
        raise UsageError(f"'{name}' is not a user in access/; {suggest(name, (user.name for user in self.users))}")

    def groups_of(self, user: User) -> list[Group]:
        return self._groups_by_member.get(user.key, [])

    def holders(self, label: str) -> list[Principal]:
        """The users and groups that hold a tag, such as `dept:hr`."""
        tag = self.project.access.get(Tag.key_of(label))
        keys = tag.holders if isinstance(tag, Tag) else []
        return [principal for key in keys for principal in principals_named(self.project.access, key)]

    def grants(self, dataset: Dataset) -> list[Grant]:
        """What AI services make of a dataset's files is shared as those files are."""
        return list(self._grants(self._analysed.get(dataset.key, dataset)))

    def rights(self, who: Principal, dataset: Dataset) -> Rights:
        """Grants add up: the highest level counts, and a column is hidden only if every grant hides it."""
        keys = {who.key}
        if isinstance(who, User):
            if (tenant := self._tenants.of(dataset.domain)) not in who.tenants:
                return Rights(Level.none, reasons=(f"not in the tenant '{tenant}'",))
            keys |= {group.key for group in self.groups_of(who)}
        grants = [grant for grant in self.grants(dataset) if grant.principal.key in keys]
        if not grants:
            return NO_GRANT
        partial = [grant.tag.label for grant in grants if grant.tag and not grant.tag.inherit_tags]
        rights = Rights(
            max(grant.level for grant in grants),
            frozenset.intersection(*(grant.hidden for grant in grants)),
            frozenset(partial) if len(partial) == len(grants) else None,
            tuple(dict.fromkeys(grant.reason for grant in grants)),
        )
        for view in self._forecast_views.get(dataset.key, ()):
            if self._withheld_in(who, view) != frozenset():
                return Rights(Level.none, reasons=(f"it is forecast from {view.ref}, which has hidden columns",))
        return self._through_view(who, dataset, rights) if dataset.is_view else rights

    def domain_level(self, user: User, name: str) -> Level:
        """What a user has on every dataset of a domain, those yet to be defined included."""
        blank = Dataset.model_construct(name="", domain=name, file_type="others")
        return self.rights(user, blank).level

    def restricted(self, dataset: Dataset) -> frozenset[str] | None:
        """The columns that are hidden from someone. None for a view in which they cannot be told from the rest."""
        if not dataset.is_view:
            return dataset.restricted_columns
        return self._made_from(dataset, self.restricted)

    def _made_from(self, view: Dataset, marking: Marking) -> frozenset[str] | None:
        """The columns of a view that depend on the marked ones, by today's SELECT or in the rows that it holds."""
        if (found := self._selected_from(view, marking)) is None or not view.is_stored:
            return found
        if view.key not in self._held_origins:
            self._held_origins[view.key] = list(self._held(view))
        for origins in self._held_origins[view.key]:
            marked = {name for name, behind in origins.items() if any(self._is_marked(*p, marking) for p in behind)}
            if marked == set(origins):
                return None
            found |= marked
        declared = {column.name.lower() for column in view.table_columns}
        return None if found >= declared else found

    def _is_marked(self, key: str, column: str, marking: Marking) -> bool:
        """A column that is no longer declared may be a marked one under its old name."""
        source = self.project.datasets.get(key)
        if source is None or source.is_view or (marked := marking(source)) == frozenset():
            return False
        return marked is None or column in marked or all(column != c.name.lower() for c in source.table_columns)

    def _selected_from(self, view: Dataset, marking: Marking) -> frozenset[str] | None:
        marked = {source.key: marking(source) for source in self.project.stored_sources(view)}
        if all(columns == frozenset() for columns in marked.values()):
            return frozenset()
        if view.key not in self._origins:
            from amorphic_dagster.lake.access.view_columns import column_origins

            self._origins[view.key] = column_origins(self.project, view)
        if (origins := self._origins[view.key]) is None or None in marked.values():
            return None
        found = frozenset(
            name for name, behind in origins.items() if any(column in (marked[key] or ()) for key, column in behind)
        )
        return None if found == set(origins) else found

    def _withheld(self, who: Principal, source: Dataset) -> frozenset[str] | None:
        """A view needs no grant on its sources, except for their restricted columns."""
        own = self.rights(who, source)
        return own.hidden if own.level else self.restricted(source)

    def _withheld_in(self, who: Principal, view: Dataset) -> frozenset[str] | None:
        return self._made_from(view, lambda source: self._withheld(who, source))

    def _through_view(self, who: Principal, view: Dataset, rights: Rights) -> Rights:
        if (hidden := self._withheld_in(who, view)) == frozenset():
            return rights
        sources = listed(s.ref for s in self.project.stored_sources(view) if self._withheld(who, s) != frozenset())
        sources = sources or "what an earlier SELECT read"
        if hidden is None:
            return Rights(Level.none, reasons=(f"all of the view may depend on hidden columns of {sources}",))
        return replace(rights, hidden=hidden, reasons=(*rights.reasons, f"without the hidden columns of {sources}"))

    def _grants(self, dataset: Dataset) -> Iterator[Grant]:
        domain = self._tenants.domain(dataset.domain)
        for shares, source in ((dataset.access, f"dataset {dataset.ref}"), (domain.access, f"domain {domain.name}")):
            for level, _, name in shares.entries():
                yield from (Grant(found, level, source) for found in principals_named(self.project.access, name))
        for tag in dataset.tags:
            yield from (Grant(holder, tag.level, f"tag {tag.label}", tag) for holder in self.holders(tag.label))

    @cached_property
    def _analysed(self) -> dict[str, Dataset]:
        return {key: dataset for dataset in self.project.datasets.values() for key in result_keys(dataset)}

    @cached_property
    def _forecast_views(self) -> dict[str, list[Dataset]]:
        """By a forecast's dataset, the views that it reads. It takes their grants, which leave columns out."""
        return {
            (output_ref(self.project, forecast) + ending).lower(): [
                source for source in map(self.project.dataset, forecast.inputs) if source.is_view
            ]
            for forecast in self.project.forecasts.values()
            for ending in (FORECAST, SERIES, PREDICTOR, REPORT)
        }

    @cached_property
    def _groups_by_member(self) -> dict[str, list[Group]]:
        found: dict[str, list[Group]] = {}
        for group in self.groups:
            for member in group.members:
                found.setdefault(User.key_of(member), []).append(group)
        return found
