"""Grants against users, groups and tags."""

from collections.abc import Iterable

from amorphic_dagster.errors import suggest
from amorphic_dagster.spec.access import Group, Principal, Tag, User, principals_named
from amorphic_dagster.spec.cross_checks.checker import Checker, Rule
from amorphic_dagster.spec.dataset import Dataset
from amorphic_dagster.spec.domain import Domain
from amorphic_dagster.spec.model import Model
from amorphic_dagster.spec.problems import KeyPath
from amorphic_dagster.spec.tenants import Tenants


def _is_defined(check: Checker, definition: Model, where: KeyPath, kind: type[Principal], name: str) -> None:
    if kind.key_of(name) not in check.project.access and name not in check.broken:
        names = (known.name for known in kind.among(check.project.access))
        check.report(definition, where, f"'{name}' is not a {kind.__name__.lower()}; {suggest(name, names)}")


def _members_are_defined(check: Checker) -> None:
    access = check.project.access
    lists: list[tuple[Model, str, type[Principal]]] = [(group, "members", User) for group in Group.among(access)]
    lists += (entry for tag in Tag.among(access) for entry in ((tag, "users", User), (tag, "groups", Group)))
    for definition, key, kind in lists:
        for place, name in enumerate(getattr(definition, key)):
            _is_defined(check, definition, (key, place), kind, name)
    for job in check.project.jobs.values():
        if job.run_as is not None:
            _is_defined(check, job, ("run_as",), User, job.run_as)


def _users_tenants_exist(check: Checker) -> None:
    names = Tenants(check.project).names
    for user in User.among(check.project.access):
        for tenant in set(user.tenants) - set(names):
            check.report(user, ("tenants",), f"no domain belongs to the tenant '{tenant}'; {suggest(tenant, names)}")


def _outside_names_are_not_shared(check: Checker) -> None:
    """Published grants would add up, and give each of the two what the other has."""
    for key in ("iam_principal", "warehouse_role"):
        first: dict[str, Principal] = {}
        for principal in Principal.among(check.project.access):
            if (name := getattr(principal, key)) and (other := first.setdefault(name, principal)) is not principal:
                check.report(principal, (key,), f"'{name}' also stands for {other.key}; give each its own")


def _stay_in_tenant(check: Checker, definition: Model, where: KeyPath, keys: Iterable[str], tenant: str) -> None:
    access = check.project.access
    for principal in map(access.get, keys):
        users = map(access.get, map(User.key_of, principal.members)) if isinstance(principal, Group) else [principal]
        for user in users:
            if isinstance(user, User) and tenant not in user.tenants:
                message = f"this reaches {user.name}, who is not in the tenant '{tenant}'; add it to their `tenants`"
                check.report(definition, where, message)


def _shares_name_principals(check: Checker) -> None:
    project, tenants = check.project, Tenants(check.project)
    shared: list[Dataset | Domain] = [*project.datasets.values(), *project.domains.values()]
    for definition in shared:
        for level, place, name in definition.access.entries():
            where, found = ("access", level.name, place), principals_named(project.access, name)
            if len(found) > 1:
                check.report(definition, where, f"'{name}' is a user and a group; write user:{name} or group:{name}")
            elif found:
                domain = definition.domain if isinstance(definition, Dataset) else definition.name
                _stay_in_tenant(check, definition, where, [found[0].key], tenants.of(domain))
            elif name.rpartition(":")[2] not in check.broken:
                names = (principal.name for principal in Principal.among(project.access))
                check.report(definition, where, f"'{name}' is not a user or group in access/; {suggest(name, names)}")


def _attached_tags_are_defined(check: Checker) -> None:
    tags, tenants = {tag.label: tag for tag in Tag.among(check.project.access)}, Tenants(check.project)
    for dataset in check.project.datasets.values():
        for place, attached in enumerate(dataset.tags):
            if tag := tags.get(attached.label):
                _stay_in_tenant(check, dataset, ("tags", place), tag.holders, tenants.of(dataset.domain))
            elif attached.name not in check.broken:
                message = f"'{attached.label}' is not a tag in access/; {suggest(attached.label, tags)}"
                check.report(dataset, ("tags", place), message)


RULES: tuple[Rule, ...] = (
    _members_are_defined,
    _users_tenants_exist,
    _outside_names_are_not_shared,
    _shares_name_principals,
    _attached_tags_are_defined,
)
