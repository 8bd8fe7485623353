"""What a job has declared or tried, and may not do."""

from collections.abc import Iterable, Iterator

from amorphic_dagster.lake.access.policy import Policy
from amorphic_dagster.lake.access.session import Session
from amorphic_dagster.spec.access import User
from amorphic_dagster.spec.dataset_access import Level
from amorphic_dagster.spec.job import Job
from amorphic_dagster.spec.problems import Finding
from amorphic_dagster.spec.project import Project


def missing_rights(project: Project, job: Job) -> Iterator[Finding]:
    user = project.access.get(User.key_of(job.run_as or ""))
    if not isinstance(user, User):
        return
    policy = Policy(project)
    for datasets, level in ((job.sources(project), Level.read_only), (job.targets(project), Level.editor)):
        for dataset in datasets:
            if policy.rights(user, dataset).level < level:
                advice = f"`amorphic access show {dataset.ref} --user {user.name}` says what they have"
                yield ("run_as",), f"{user.name} needs {level.label} access to {dataset.ref}; {advice}"


def record_refusals(session: Session, job: str, refusals: Iterable[list[str]]) -> None:
    """A script's tries at datasets that its job does not declare. A name that is no dataset's is only a mistake."""
    for reference, use in dict.fromkeys(map(tuple, refusals)):
        if dataset := session.project.find_dataset(reference):
            session.record(f"job {job}", f"it is not in the job's `{use}`", dataset, refused=True)
