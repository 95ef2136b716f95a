"""The order in which a cuRAND generator writes its numbers.

It has thousands of subsequences, one for each thread of its kernel, and they take turns. In a turn XORWOW gives one
number, or one pair of normal ones, and Philox gives four. The next call goes on where the last one ended.
"""

import abc

import numpy as np

from gpulab.host.runtime.libraries import xorwow
from gpulab.host.runtime.libraries.distributions import Distribution
from gpulab.host.runtime.libraries.philox import philox
from gpulab.host.runtime.libraries.xorwow import Words

NUMBERS_AT_A_TIME = 2**17  # so that NumPy's arrays stay in cache


class Sequences(abc.ABC):
    COUNT: int
    TURN: int  # the least numbers in a turn

    def __init__(self, seed: int, offset: int) -> None:
        turns, self.given = divmod(offset, self.TURN)  # of the next turn's numbers, some may have been given
        self.rounds_skipped, self.next = divmod(turns, self.COUNT)
        self.seed = seed

    @abc.abstractmethod
    def take(self, chosen: slice, count: int) -> Words:
        """The next `count` words of these subsequences, a column for each."""

    def give_back(self, sequence: int, count: int) -> None:
        raise NotImplementedError("Only Philox can end in the middle of a turn.")

    @classmethod
    def serial_cycles(cls, count: int, distribution: Distribution) -> int:
        """How long each thread of a GPU works for so many numbers."""
        return count // (cls.COUNT * distribution.numbers) * distribution.cycles

    def fill(self, out: np.ndarray, distribution: Distribution, *parameters: np.floating) -> int:
        """Returns how many turns have ended."""
        turn_numbers = max(self.TURN, distribution.numbers)
        turns_ended = (self.given + len(out)) // turn_numbers
        turn_words = turn_numbers // distribution.numbers * distribution.words
        while len(out):
            turns = -(-(self.given + min(len(out), NUMBERS_AT_A_TIME)) // turn_numbers)
            rounds = 1 if self.next else max(turns // self.COUNT, 1)
            chosen = slice(self.next, min(self.next + turns, self.COUNT))
            words = self.take(chosen, rounds * turn_words)
            # [round, draw in the turn, word of the draw, subsequence] to [round, subsequence, draw, number of the draw]
            words = words.reshape(rounds, -1, distribution.words, words.shape[1])
            made = distribution.make(*words.transpose(2, 0, 3, 1), *parameters)
            numbers = np.stack(made, axis=-1).ravel()[self.given :][: len(out)]
            out[: len(numbers)], out = numbers, out[len(numbers) :]
            self.given = (self.given + len(numbers)) % turn_numbers
            if self.given:
                self.give_back(chosen.stop - 1, turn_words)
            self.next = (chosen.stop - bool(self.given)) % self.COUNT
        return turns_ended


class XorwowSequences(Sequences):
    COUNT, TURN = 4096, 1

    def __init__(self, seed: int, offset: int) -> None:
        super().__init__(seed, offset)
        state, counter = xorwow.seeded(seed)
        self.states = xorwow.jumped(state, self.rounds_skipped)
        while (count := self.states.shape[1]) < self.COUNT:
            self.states = np.hstack([self.states, xorwow.jumped(self.states, count * xorwow.SUBSEQUENCE_STEPS)])
        self.counters = np.full(self.COUNT, (counter + self.rounds_skipped * xorwow.COUNTER_STEP) % 2**32, np.uint32)
        self.take(slice(self.next), 1)

    def take(self, chosen: slice, count: int) -> Words:
        rows = xorwow.continued(self.states[:, chosen], count)
        counters = self.counters[chosen] + np.arange(1, count + 1, dtype=np.uint32)[:, None] * xorwow.COUNTER_STEP
        self.states[:, chosen], self.counters[chosen] = rows[count:], counters[-1]
        return rows[xorwow.STATE_WORDS :] + counters


class PhiloxSequences(Sequences):
    COUNT, TURN = 65536, 4

    def __init__(self, seed: int, offset: int) -> None:
        super().__init__(seed, offset)
        self.subsequences = np.arange(self.COUNT, dtype=np.uint64)
        self.places = np.uint64(self.rounds_skipped) + (self.subsequences < self.next)  # each counts four words

    def take(self, chosen: slice, count: int) -> Words:
        fours = [philox(self.seed, self.subsequences[chosen], self.places[chosen] + k) for k in range(count // 4)]
        self.places[chosen] += count // 4
        return np.concatenate(fours)

    def give_back(self, sequence: int, count: int) -> None:
        self.places[sequence] -= count // 4
