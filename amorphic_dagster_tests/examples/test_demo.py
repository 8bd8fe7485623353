import subprocess
import sys


def test_the_demo_shows_its_result_and_a_second_one_does_no_work(tmp_path):
    def demo():
        command = [sys.executable, "-m", "amorphic_dagster.examples.demo", tmp_path / "demo"]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    def stored():
        return {path for folder in ("data", "outbox") for path in (tmp_path / "demo/lake" / folder).rglob("*")}

    first, after_first = demo(), stored()
    second = demo()
    for words in ("revenue", "row 42 (line 43), column amount: '19.999'", "dev --project"):
        assert words in first
        assert words in second
    assert stored() == after_first
