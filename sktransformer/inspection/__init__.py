"""What a fitted model learned, and why it gave a row its prediction."""

from ._attention import attended_rows, attention_maps
from ._attributions import shap_values, token_importances
from ._displays import (
    AttentionDisplay,
    OuterWeightsDisplay,
    TokenImportanceDisplay,
    TrainingCurveDisplay,
)
from ._permutation import feature_importances

__all__ = ["AttentionDisplay", "OuterWeightsDisplay", "TokenImportanceDisplay"]
__all__ += ["TrainingCurveDisplay", "attended_rows", "attention_maps", "feature_importances"]
__all__ += ["shap_values", "token_importances"]
