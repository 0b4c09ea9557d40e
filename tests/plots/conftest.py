import pytest
from support.plots import fit_special_name_study


@pytest.fixture(scope="session")
def study():
    return fit_special_name_study()
