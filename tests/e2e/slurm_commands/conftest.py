"""The fixture that the tests of Slurm's commands share."""

import pytest

from slurm_commands import Slurm


@pytest.fixture
def slurm(daemon):
    made = Slurm(daemon)
    yield made
    made.cancel_all()
