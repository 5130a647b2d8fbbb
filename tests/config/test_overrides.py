import pytest

import speckseg
from speckseg import InputError


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("bach_size = 4", "Did you mean 'batch_size'"),
        ("batch_size = -1", "batch_size = -1 is not valid"),
        ("view = 'patches'", "does not suit 2D"),
        ("patch = [8, 64, 64]", "depth 1"),
        ("patch = ", "plan.toml"),
    ],
)
def test_a_faulty_config_names_the_cause(pictures, tmp_path, text, cause):
    (tmp_path / "plan.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        speckseg.inspect(pictures, config=tmp_path / "plan.toml")
