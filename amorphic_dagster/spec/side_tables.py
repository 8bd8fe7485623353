"""Tables that stand beside a dataset's own in SQL, such as `sales.orders__set_aside`."""

import re
from typing import Literal, get_args

FindingKind = Literal["table_cells", "form_fields", "entities", "labels", "turns"]
_SUFFIX = re.compile(f"__({'|'.join(('set_aside', 'failed_rows', *get_args(FindingKind)))})$")


def dataset_behind(table: str) -> str:
    return _SUFFIX.sub("", table)
