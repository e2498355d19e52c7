import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.metrics import log_loss

from sktransformer.metrics import excess_log_loss, excess_risk, rate_exponent


@pytest.mark.parametrize("labels", [(0, 1), (-1, 1), (False, True), (-1.0, 1.0)])
def test_excess_risk_is_the_risk_less_the_bayes_risk(labels):
    rng = np.random.default_rng(0)
    posterior, says_one = rng.uniform(size=200), rng.integers(2, size=200)
    risk = np.where(says_one, 1 - posterior, posterior).mean()
    bayes_risk = np.minimum(posterior, 1 - posterior).mean()
    assert excess_risk(posterior, np.array(labels)[says_one]) == pytest.approx(risk - bayes_risk)


@pytest.mark.parametrize(
    ("posterior", "y_pred", "expected"),
    [
        ([0.1, 0.9], [0, 1], 0),
        ([0, 1], [1, 0], 1),
        ([0.5, 0.5], [0, 1], 0),
        ([0.25, 1], [-1, -1], 0.5),
    ],
)
def test_excess_risk_at_the_extremes(posterior, y_pred, expected):
    assert excess_risk(posterior, y_pred) == expected


@pytest.mark.parametrize(
    ("posterior", "y_pred", "message"),
    [
        ([0.2, 0.8], [1], "2 rows and y_pred has 1"),
        ([0.2, 1.5], [0, 1], "posterior must hold probabilities.*1.5"),
        ([0.2, np.nan], [0, 1], "posterior must hold probabilities.*nan"),
        ([[0.2, 0.8], [0.6, 0.4]], [0, 1], r"posterior.*shape \(2, 2\)"),
        ([], [], r"shape \(0,\)"),
        ([0, 1], [0.2, 0.8], "y_pred must hold labels"),  # the arguments swapped
        ([0.2, 0.8], [1, 2], "y_pred must hold labels"),
        ([0.2, 0.8, 0.5], [-1, 0, 1], "y_pred must hold labels"),
        ([0.2, 0.8], ["0", "1"], "y_pred must hold numbers"),
    ],
)
def test_excess_risk_rejects_bad_input(posterior, y_pred, message):
    with pytest.raises(ValueError, match=message):
        excess_risk(posterior, y_pred)


@pytest.mark.parametrize(
    ("constraints", "general", "with_margin"),
    [
        ([(1, 2)], 1 / 8, 1 / 4),
        ([(0.5, 4)], 1 / 20, 1 / 10),
        ([(10, 1)], 1 / 6, 1 / 3),
        ([(np.inf, 5)], 1 / 6, 1 / 3),
        ({(10, 1), (2, 6), (1, 2)}, 1 / 10, 1 / 5),
        (np.array([[1.5, 3]]), 1 / 8, 1 / 4),
    ],
)
def test_rate_exponent_is_the_slowest_pairs_up_to_a_cap(constraints, general, with_margin):
    assert rate_exponent(constraints) == pytest.approx(general)
    assert rate_exponent(constraints, margin=True) == pytest.approx(with_margin)


@pytest.mark.parametrize(
    "constraints",
    [[], (2, 3), None, [(0, 1)], [(np.nan, 1)], [(1, 0)], [(1, 1.5)], [(1, 2, 3)], ["12"]],
)
def test_rate_exponent_rejects_bad_constraints(constraints):
    with pytest.raises(ValueError, match="constraints must be"):
        rate_exponent(constraints)


def test_margin_is_a_switch_not_a_size():
    with pytest.raises(ValueError, match=r"'margin'.*True or False"):
        rate_exponent([(1, 2)], margin=0.1)


def test_excess_log_loss_is_the_expected_loss_less_that_of_the_true_log_odds():
    rng = np.random.default_rng(0)
    posterior, decision = rng.uniform(size=50), rng.normal(size=50)

    def expected_loss(f):
        weights = np.r_[1 - posterior, posterior]
        return log_loss(np.repeat([0, 1], 50), np.tile(expit(f), 2), sample_weight=weights)

    excess = expected_loss(decision) - expected_loss(logit(posterior))
    assert excess_log_loss(posterior, decision) == pytest.approx(excess)
    assert excess_log_loss(posterior, logit(posterior)) == pytest.approx(0, abs=1e-12)
    assert excess_log_loss([0, 1], [1000, 1000]) == pytest.approx(500)


@pytest.mark.parametrize(
    ("decision", "message"), [([1], "decision has 1"), ([0, np.inf], "finite log-odds, got inf")]
)
def test_excess_log_loss_rejects_bad_input(decision, message):
    with pytest.raises(ValueError, match=message):
        excess_log_loss([0.2, 0.8], decision)
