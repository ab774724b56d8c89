"""A codebook, and a discrete left-to-right HMM without skips that starts in its first state."""

from dataclasses import dataclass

import numpy as np

from edge.signature import Float64Array, Int64Array


@dataclass(frozen=True, slots=True, eq=False)
class Codebook:
    """The field names are stored in models."""

    scale: Float64Array  # shape (d,)
    centres: Float64Array  # shape (symbols, d), in units of `scale`

    def quantise_rows(self, rows: Float64Array) -> Int64Array:
        """Return the index of the nearest centre, shape (n,), for `rows` of shape (n, d)."""
        similarities = rows / self.scale @ self.centres.T - np.sum(self.centres**2, axis=1) / 2
        return np.argmax(similarities, axis=1)


@dataclass(frozen=True, slots=True, eq=False)
class Hmm:
    """The field names are stored in models."""

    log_stay: Float64Array  # shape (states,); the last is 0
    log_advance: Float64Array  # shape (states - 1,)
    log_emission: Float64Array  # shape (states, symbols)

    def compute_forward_table(
        self, symbols: Int64Array, combine: np.ufunc = np.logaddexp
    ) -> Float64Array:
        """Return log alpha, that is log p(symbols up to t, state at t), shape (n, states).

        With `combine=np.maximum`, it is the best path's probability, as Viterbi needs.
        """
        # The loop is over states, not time. `log_dwell` is the weight of staying in a state from
        # t = 0. The remainder of alpha is then a cumulative sum over the time of entry.
        log_dwell = np.cumsum(self.log_emission[:, symbols] + self.log_stay[:, None], axis=1)
        log_dwell -= self.log_stay[:, None]
        log_transition_ratios = (self.log_advance - self.log_stay[1:])[:, None]
        log_entry = log_dwell[:-1, :-1] - log_dwell[1:, :-1] + log_transition_ratios
        log_remainder = np.full(log_dwell.shape, -np.inf)
        log_remainder[0] = 0
        for state in range(1, len(log_remainder)):
            entries = log_remainder[state - 1, :-1] + log_entry[state - 1]
            combine.accumulate(entries, out=log_remainder[state, 1:])
        return (log_dwell + log_remainder).T

    def compute_log_likelihood(self, symbols: Int64Array) -> float:
        return float(np.logaddexp.reduce(self.compute_forward_table(symbols)[-1]))
