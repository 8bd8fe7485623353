"""A project with one user in each role, and a table with two hidden columns."""

PEOPLE = """
- {type: user, name: olga}
- {type: user, name: ed}
- {type: user, name: rita}
- {type: user, name: quinn}
- {type: user, name: fay}
- {type: user, name: nick}
- {type: group, name: testers, members: [quinn]}
- {type: tag, name: dept, value: hr, users: [fay]}
- {type: tag, name: dept, value: qa, groups: [testers]}
"""
SECRET, SALARY = "078-05-1120", "91234"
ROWS = f"id,name,ssn,salary\n1,Ada,{SECRET},{SALARY}\n2,Bo,219-09-9999,50000\n"
COLUMNS = {"id": "integer", "name": "varchar", "ssn": "varchar(11)", "salary": "integer"}
FULL = {"name": "dept", "value": "hr", "access_type": "full_access"}
QA = {"name": "dept", "value": "qa", "access_type": "read_only"}
SHARED = {"owner": ["olga"], "editor": ["ed"], "read_only": ["rita"]}


def staff(project, ref="hr.staff", **fields):
    tags = [FULL, QA | {"hidden_columns": ["ssn", "salary"]}]
    project.dataset(ref, COLUMNS, **{"target": "lakeformation", "access": SHARED, "tags": tags, **fields})


def view(project, ref, sql, columns=None, **fields):
    project.write(f"datasets/{ref}.sql", sql)
    fields = {"access": {"read_only": ["rita", "quinn", "nick"]}, **fields}
    project.dataset(ref, columns, view=f"{ref}.sql", materialized=bool(columns), **fields)


def company(project):
    project.write("access/people.yaml", PEOPLE)
    staff(project)
    return project
