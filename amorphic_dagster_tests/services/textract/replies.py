"""Textract's replies, made for the tests."""

from itertools import count

_IDS = count()


def block(kind, page=1, links=None, **more):
    box = {"Left": 0.1, "Top": 0.1, "Width": 0.5, "Height": 0.02}
    made = {"BlockType": kind, "Id": str(next(_IDS)), "Page": page, "Confidence": 99.0, **more}
    related = [{"Type": kind, "Ids": [each["Id"] for each in blocks]} for kind, blocks in (links or {}).items()]
    return made | {"Geometry": {"BoundingBox": box}} | ({"Relationships": related} if related else {})


def page_blocks(page, lines=(), fields=None, rows=()):
    blocks = [block("PAGE", page)]

    def holding(kind, text, links=None, **more):
        words = [block("WORD", page, Text=word) for word in text.split()]
        blocks.extend([*words, block(kind, page, {"CHILD": words, **(links or {})}, **more)])
        return blocks[-1]

    for line in lines:
        holding("LINE", line, Text=line)
    for key, value in (fields or {}).items():
        filled = holding("KEY_VALUE_SET", value, EntityTypes=["VALUE"])
        holding("KEY_VALUE_SET", key, {"VALUE": [filled]}, EntityTypes=["KEY"])
    cells = [
        holding("CELL", text, RowIndex=y, ColumnIndex=x)
        for y, row in enumerate(rows, 1)
        for x, text in enumerate(row, 1)
    ]
    return blocks + ([block("TABLE", page, {"CHILD": cells})] if cells else [])
