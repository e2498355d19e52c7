"""What a fitted model learned, and why it gave a row its prediction."""

from ._attended_rows import attended_rows
from ._attention import attention_maps
from ._attributions import shap_values
from ._fit_displays import OuterWeightsDisplay, TrainingCurveDisplay
from ._permutation import feature_importances
from ._row_displays import AttentionDisplay, TokenImportanceDisplay
from ._summary import summary
from ._token_importances import token_importances

__all__ = [
    "AttentionDisplay",
    "OuterWeightsDisplay",
    "TokenImportanceDisplay",
    "TrainingCurveDisplay",
    "attended_rows",
    "attention_maps",
    "feature_importances",
    "shap_values",
    "summary",
    "token_importances",
]
