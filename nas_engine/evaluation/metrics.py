"""The scores that training, selection and reports share."""

import numpy as np

from nas_engine.search.trials import Scores


def score(
    labels: np.ndarray, probabilities: np.ndarray, answers: np.ndarray | None = None
) -> Scores:
    """Scores over images. A class without images is left out of the averages over classes."""
    correct = (probabilities.argmax(1) if answers is None else answers) == labels
    of_truth = probabilities[np.arange(len(labels)), labels].astype(np.float64)
    present = np.unique(labels)
    return Scores(
        loss=-np.log(of_truth.clip(min=1e-15)).mean(),
        accuracy=correct.mean(),
        balanced_accuracy=float(np.mean([correct[labels == c].mean() for c in present])),
        auc=_auc(labels, probabilities, present) if len(present) > 1 else None,
    )


def _auc(labels: np.ndarray, probabilities: np.ndarray, present: np.ndarray) -> float:
    """The macro average of one class against the rest."""
    # A second to import, which a prediction should not pay.
    from sklearn.metrics import roc_auc_score

    return float(np.mean([roc_auc_score(labels == c, probabilities[:, c]) for c in present]))
