"""Writes r4_rules.json: what fhirclient's models leave out of FHIR R4, which is value sets and narrower primitives.

    python tools/fhir_r4_rules.py hl7.fhir.r4.core.tgz

The argument is HL7's core package for 4.0.1 (CC0).
"""

import json
import sys
import tarfile
from collections import defaultdict
from importlib import import_module
from pathlib import Path

TARGET = Path(__file__).parents[1] / "amorphic_dagster/services/health_stores/r4_rules.json"
NARROWER = ("id", "positiveInt", "unsignedInt")


def concepts(parent):
    for concept in parent.get("concept", ()):
        yield concept["code"]
        yield from concepts(concept)


def expansion(url, by_url):
    """None for a value set that the package does not list in full, such as MIME types."""
    codes = set()
    for part in by_url.get(("ValueSet", url), {}).get("compose", {}).get("include", [{}]):
        system = by_url.get(("CodeSystem", part.get("system")), {})
        inner = [expansion(other, by_url) for other in part.get("valueSet", ())]
        if "concept" in part:
            codes.update(concepts(part))
        elif system.get("content") == "complete" and "filter" not in part:
            codes.update(concepts(system))
        elif inner and all(inner):
            codes.update(*inner)
        else:
            return None
    return sorted(codes)


def owner(path):
    """The class of fhirclient that has the element at this path."""
    root, *steps, _ = path.split(".")
    model = getattr(import_module(f"fhirclient.models.{root.lower()}"), root)
    for step in steps:
        model = next(kind for _, name, kind, *_ in model().elementProperties() if name == step)
    return model.__name__


def main(package):
    with tarfile.open(package) as tar:
        wanted = ("package/ValueSet-", "package/CodeSystem-", "package/StructureDefinition-")
        found = [json.load(tar.extractfile(member)) for member in tar if member.name.startswith(wanted)]
    by_url = {(item["resourceType"], item["url"]): item for item in found}
    codes, elements = {}, defaultdict(dict)
    for item in found:
        if item.get("derivation") != "specialization" or item["kind"] not in ("resource", "complex-type"):
            continue
        for element in item["differential"]["element"]:
            path, binding = element["path"], element.get("binding", {})
            name, url = path.rpartition(".")[2], binding.get("valueSet", "").partition("|")[0]
            for kind in (kind["code"] for kind in element.get("type", ()) if kind["code"] in NARROWER):
                elements[owner(path)][name.replace("[x]", kind[0].upper() + kind[1:])] = kind
            if binding.get("strength") == "required" and "[x]" not in name and (listed := expansion(url, by_url)):
                elements[owner(path)][name] = value_set = url.rpartition("/")[2]
                codes[value_set] = listed
    sections = (
        f'"{title}": {{\n' + ",\n".join(f'"{key}": {json.dumps(table[key])}' for key in sorted(table)) + "\n}"
        for title, table in (("codes", codes), ("elements", elements))
    )
    TARGET.write_text("{\n" + ",\n".join(sections) + "\n}\n")


if __name__ == "__main__":
    main(sys.argv[1])
