"""Clip masking: a class counts in a frame only where its score for the whole clip passes the threshold too."""

import numpy as np

from earmark.core.arrays import Floats
from earmark.core.errors import EarmarkError


def mask_by_clip(frame_scores: Floats, clip_scores: Floats) -> Floats:
    """Both scores pass a threshold exactly when the lower one does, so one masking serves every threshold."""
    return np.minimum(frame_scores, clip_scores)


def require_clip_scores[ClipScores](clip_scores: ClipScores | None) -> ClipScores:
    if clip_scores is None:
        raise EarmarkError("masking needs clip scores, and these frame scores come without them")
    return clip_scores
