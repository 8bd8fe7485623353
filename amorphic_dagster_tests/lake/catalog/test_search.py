import pytest


def found(project, query, *options):
    return [item["name"] for item in project("search", query, "--json", *options).json]


def test_datasets_are_found_by_all_that_describes_them(project):
    project.define("domains", "fin", description="Bookkeeping")
    project.dataset("fin.invoices", {"VatRate": "real"}, description="Sent to cafés", keywords=["shipping"])
    project.dataset("fin.OrderLines", description="One line for each invoice", classifications=["PCI"])
    project.dataset("web.page_views", file_type="json", description="顧客の注文")
    expected = {
        "invoicing": ["invoices", "OrderLines"],
        "shipp": ["invoices"],
        "CAFE": ["invoices"],
        "vat": ["invoices"],
        "orderlines": ["OrderLines"],
        "order lines": ["OrderLines"],
        "page_views": ["page_views"],
        "web.page_views": ["page_views"],
        "注文": ["page_views"],
        "bookkeeping NOT pci": ["invoices"],
        '"each invoice"': ["OrderLines"],
        '"invoice each"': [],
        "name:invoice": ["invoices"],
        "classification:pci OR FileType:json": ["OrderLines", "page_views"],
        "*": ["invoices", "OrderLines", "page_views"],
        "near' ^ {x}": [],
    }
    results = {query: found(project, query) for query in expected}
    results["classification:pci OR FileType:json"].sort()
    assert results == expected
    assert "did you mean 'keywords'" in project("search", "kewords:x", code=2).err


@pytest.fixture
def docs(project):
    project.dataset("d.docs", file_type="txt", id="7f3", same_name="replace")
    project.dataset("d.more", file_type="txt", same_name="add")
    for name in ("report.txt", "old report [1].txt", "100%_notes.txt"):
        project.upload("d.docs", name, name)
    project.upload("d.more", "report.txt", "more")
    project("tag", "d.docs", "report.txt", "Type:Sales", 'a "b"')
    project("tag", "d.docs", "100%_notes.txt", "Type:Salesforce")
    return project


def test_the_forms_of_file_search(docs):
    report, old, notes = "report.txt", "old report [1].txt", "100%_notes.txt"
    expected = {
        "*": [report, old, notes],
        "(FileName:*REPORT*)": [report, old],
        '(FileName:"report.txt")': [report],
        '(FileName:"report")': [],
        "FileName:*[1]*": [old],
        "FileName:*%_*": [notes],
        '(Tags:"Type:Sales")': [report],
        r'Tags:"a \"b\""': [report],
        "Tags:Type:*": [report, notes],
        "(FileName:*report*) AND NOT (Tags:*)": [old],
        'FileName:old* OR Tags:"Type:Sales" AND FileName:*notes*': [old],
        "salesforce": [notes],
    }
    assert {query: found(docs, query, "--dataset", "d.docs") for query in expected} == expected
    assert found(docs, "FileName:report.txt") == [report, report]
    assert found(docs, '(DatasetId:"7f3") AND (FileName:report.txt)') == [report]


def test_a_wrong_search_says_why(project):
    project.dataset("d.t")
    expected = {
        "(FileName:a": "never closed",
        "a)": "has no `(`",
        'Tags:"a': "quotes go in pairs",
        "a AND": "a term is missing",
        "": "a term is missing",
        "Tags: a": "no space",
        "FileNmae:a": "did you mean 'FileName'",
        "(" * 999: "nested",
    }
    for query, reason in expected.items():
        assert reason in project("search", query, "--files", code=2).err


def test_tags_outlive_a_correction_and_leave_search_with_their_file(docs):
    docs.upload("d.docs", "report.txt", "corrected")
    assert docs("tag", "d.docs", "report.txt", 'a "b"', "--remove", "--json").json["tags"] == ["Type:Sales"]
    (hit,) = docs("search", 'Tags:"Type:Sales"', "--json").json
    assert (hit["version"], hit["tags"]) == (2, ["Type:Sales"])
    docs("delete", "d.docs", "report.txt", "--yes")
    assert found(docs, 'Tags:"Type:Sales"') == []
    assert docs("describe", "d.docs", "--json").json["file_tags"] == {"Type:Salesforce": 1}


def test_a_wrong_tag_or_an_ambiguous_name_changes_nothing(docs):
    assert "is not a tag" in docs("tag", "d.docs", "report.txt", "good", "a\nb", code=2).err
    assert "has no tag 'x'" in docs("tag", "d.docs", "report.txt", "Type:Sales", "x", "--remove", code=2).err
    assert docs("tag", "d.docs", "report.txt", "--json").json["tags"] == ["Type:Sales", 'a "b"']
    docs.upload("d.more", "report.txt", "again")
    second = docs.files("d.more")[1]["id"]
    assert second in docs("tag", "d.more", "report.txt", "x", code=2).err
    docs("tag", "d.more", second, "x")
    assert [hit["id"] for hit in docs("search", "Tags:x", "--json").json] == [second]
