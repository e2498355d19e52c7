"""What a fitted model learned, and why it gave a row its prediction."""

from ._attention import attended_rows, attention_maps
from ._fit_displays import OuterWeightsDisplay, TrainingCurveDisplay
from ._importances import token_importances
from ._permutation import feature_importances
from ._row_displays import AttentionDisplay, TokenImportanceDisplay
from ._shapley import shap_values

__all__ = [
    "AttentionDisplay",
    "OuterWeightsDisplay",
    "TokenImportanceDisplay",
    "TrainingCurveDisplay",
    "attended_rows",
    "attention_maps",
    "feature_importances",
    "shap_values",
    "token_importances",
]
