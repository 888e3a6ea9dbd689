import pytest

import kthfit


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "data"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read(saved):
    return lambda content, **options: kthfit.read(saved(content), **options)


@pytest.fixture
def ols():
    return lambda formula, data: kthfit.fit(formula, data=data, method="ols")
