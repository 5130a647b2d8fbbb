"""How lesions are looked for. The thresholds are no settings: they are fitted, as operating points."""

from pydantic import Field

from speckseg.config.section import Section, Share


class DetectionConfig(Section):
    second_look_zoom: float = Field(1, ge=1, le=4)
    """Test-time augmentation: how much closer a frame's small findings are predicted again. At 1 they are not."""
    second_look_doubt: Share = 1
    """Test-time augmentation: a frame that is more doubtful than this is predicted again, mirrored. At 1 none is."""

    @property
    def uses_test_time_augmentation(self) -> bool:
        return self.second_look_zoom > 1 or self.second_look_doubt < 1
