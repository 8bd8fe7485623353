import pytest

pytest.importorskip("statsmodels")
pytest.importorskip("matplotlib")
