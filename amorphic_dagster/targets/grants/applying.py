"""Works out each destination's plan, and carries it out."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext

from amorphic_dagster.errors import AmorphicError
from amorphic_dagster.lake.access import audit
from amorphic_dagster.lake.access.view_history import policy_of
from amorphic_dagster.lake.lake import Lake
from amorphic_dagster.lake.ledger import leases
from amorphic_dagster.targets import publishing
from amorphic_dagster.targets.grants import lake_formation, warehouse
from amorphic_dagster.targets.grants.plans import Change, Plan, remember, remembered


def publish_grants(lake: Lake, dry_run: bool, on_change: Callable[[Plan, Change], object]) -> Iterator[Plan]:
    """A destination that fails holds up no other. Each plan is yielded once it is done."""
    policy = policy_of(lake)
    with nullcontext() if dry_run else leases.hold(lake.ledger, "publish grants"):
        for module in (lake_formation, warehouse):
            plan, earlier = Plan(module.DESTINATION), remembered(lake, module.DESTINATION)
            if not dry_run:  # a grant needs its table
                plan.errors += publishing.catch_up(lake, module.datasets(lake.project))
            try:
                module.work_out(lake, policy, earlier, plan)
                if not dry_run:
                    remember(lake, plan.destination, earlier | plan.scope)
                _carry_out(lake, plan, dry_run, on_change)
            except AmorphicError as error:
                plan.errors.append(str(error))
            if not dry_run and not plan.errors:
                remember(lake, plan.destination, plan.scope)
            yield plan


def _carry_out(lake: Lake, plan: Plan, dry_run: bool, on_change: Callable[[Plan, Change], object]) -> None:
    """Removals come first and must all work, as a new grant could otherwise reach what an old tag still marks."""
    for changes in (plan.removals, plan.additions):
        done = 0
        for change in changes:
            if dry_run or _apply(lake, plan, change):
                on_change(plan, change)
                done += 1
        if done < len(changes):
            return


def _apply(lake: Lake, plan: Plan, change: Change) -> bool:
    try:
        change.apply()
    except AmorphicError as error:
        plan.errors.append(f"cannot {change.text}: {error}")
        return False
    with lake.ledger.write() as connection:
        audit.record(connection, "publish access", f"{plan.destination}: {change.text}", change.dataset)
    return True
