"""What a fitted classifier learned, and why it gave a row its label."""

from ._attention import attention_maps
from ._fit_displays import OuterWeightsDisplay, TrainingCurveDisplay
from ._importances import token_importances
from ._row_displays import AttentionDisplay, TokenImportanceDisplay

__all__ = [
    "AttentionDisplay",
    "OuterWeightsDisplay",
    "TokenImportanceDisplay",
    "TrainingCurveDisplay",
    "attention_maps",
    "token_importances",
]
