"""The plan: every choice that shapes a model. Its code reads sections, and its files hold one flat table."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, SerializerFunctionWrapHandler, model_serializer, model_validator

from speckseg.config.augmentation import AugmentationConfig
from speckseg.config.close_up import CloseUpConfig
from speckseg.config.detection import DetectionConfig
from speckseg.config.network import NetworkConfig
from speckseg.config.preprocessing import PreprocessingConfig
from speckseg.config.section import Section
from speckseg.config.training import TrainingConfig

_SECTIONS: dict[str, type[Section]] = {
    "preprocessing": PreprocessingConfig,
    "detection": DetectionConfig,
    "close_up": CloseUpConfig,
    "network": NetworkConfig,
    "training": TrainingConfig,
    "augmentation": AugmentationConfig,
}
_FIELDS_BY_SECTION = {
    name: {field.alias or key: field for key, field in section.model_fields.items()}
    for name, section in _SECTIONS.items()
}
FIELDS = {key: field for fields in _FIELDS_BY_SECTION.values() for key, field in fields.items()}
"""By the flat key."""
SETTINGS = tuple(key for key in FIELDS if key != "channels")
"""The keys that a user may set."""
_PLANAR_SETTINGS = ("scales", "first_scale", "degraded_share", "paste_share", "lesion_dice_weight")


class Plan(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    preprocessing: PreprocessingConfig
    detection: DetectionConfig
    close_up: CloseUpConfig
    network: NetworkConfig
    training: TrainingConfig
    augmentation: AugmentationConfig
    reasons: dict[str, str] = Field(default_factory=dict)
    """Why each setting has its value."""

    @property
    def close_up_sides(self) -> tuple[int, ...]:
        """The close-up's patch, without its depth if the network is 2D."""
        return self.close_up.patch[-self.preprocessing.network_dims :]

    def with_settings(self, **settings: Any) -> Self:
        """A checked copy with other values, which are named by their flat keys."""
        return self.model_validate(self.model_dump() | settings)

    @model_validator(mode="before")
    @classmethod
    def _from_flat(cls, flat: Any) -> Any:
        if not isinstance(flat, Mapping):
            return flat
        sections = {name: {key: flat[key] for key in keys if key in flat} for name, keys in _FIELDS_BY_SECTION.items()}
        return {key: value for key, value in flat.items() if key not in FIELDS} | sections

    @model_serializer(mode="wrap")
    def _to_flat(self, serialise: SerializerFunctionWrapHandler) -> dict[str, Any]:
        sections = serialise(self)
        flat: dict[str, Any] = {}
        for name, keys in _FIELDS_BY_SECTION.items():
            flat.update(zip(keys, sections[name].values(), strict=True))
        return flat | {"reasons": sections["reasons"]}

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        preprocessing = self.preprocessing
        view = preprocessing.view
        if view != "patches" and preprocessing.patch[0] != 1:
            raise ValueError(f"the view '{view}' needs a patch of depth 1, such as [1, 256, 256]")
        if view != "patches" and self.close_up.patch[0] != 1:
            raise ValueError(f"the view '{view}' needs a close_up_patch of depth 1, such as [1, 128, 128]")
        if view != "slabs" and preprocessing.slab_offsets != (0,):
            raise ValueError("slab_offsets needs the view 'slabs'")
        if view == "patches":
            values = dict(self.training) | dict(self.augmentation)
            if changed := [key for key in _PLANAR_SETTINGS if values[key] != FIELDS[key].default]:
                raise ValueError(f"{changed[0]} needs a 2D network")
        if view != "frames" and self.detection.uses_test_time_augmentation:
            raise ValueError("second_look_zoom and second_look_doubt need the view 'frames'")
        if preprocessing.image_dims == 2 and preprocessing.slice_axis:
            raise ValueError("2D images have no slice_axis but 0")
        if len(preprocessing.windows) != preprocessing.channels:
            raise ValueError(f"windows needs {preprocessing.channels} entries, one for each channel")
        if any(step and step[0] >= preprocessing.channels for step in self.network.threshold_prior):
            raise ValueError("threshold_prior names a channel that there is not")
        if any(window and window[0] >= window[-1] for window in preprocessing.windows):
            raise ValueError("a window runs from low to high")
        return self
