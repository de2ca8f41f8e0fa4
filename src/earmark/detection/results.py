"""Gathering the outcomes of many recordings, of which some may have failed."""

from collections.abc import Iterable, Iterator, Mapping

from earmark.core.errors import EarmarkError
from earmark.core.events import Events
from earmark.core.scores import Scores
from earmark.detection.recording import Outcome, Result


class BadAudio(EarmarkError):
    """Some recordings could not be read. All others were processed, and written where that was asked.

    Examples
    --------
    >>> try:
    ...     events = earmark.detect({"good": "garden.wav", "bad": "classes.txt"})
    ... except earmark.BadAudio as error:
    ...     events = error.result
    ...     print(*error.failures)
    bad
    """

    failures: Mapping[str, str]
    """The cause for each bad recording's name."""
    result: Events | Scores | None
    """What the call would have returned for the others, and for what there is of those that are cut short."""


class Outcomes:
    """Passes on the good results, and notes the failures for the end."""

    def __init__(self, outcomes: Iterable[Outcome], *, good: int = 0) -> None:
        self._outcomes, self._good = outcomes, good
        self._failures: dict[str, str] = {}

    def __iter__(self) -> Iterator[Result]:
        """Without any good result, there is nothing to write, and the error comes at once."""
        found = bool(self._good)
        for name, outcome in self._outcomes:
            if isinstance(outcome, EarmarkError):
                self._failures[name] = str(outcome)
            else:
                if outcome.fault:
                    self._failures[name] = f"{outcome.fault}. The audio that it holds was searched."
                self._good, found = self._good + (not outcome.fault), True
                yield outcome
        if not found:
            self.checked(None)

    def checked[Returned: Events | Scores | None](self, result: Returned) -> Returned:
        """The result, or an error that lists the bad recordings and holds it."""
        if not self._failures:
            return result
        recordings = len(self._failures) + self._good
        summary = [f"{len(self._failures)} of {recordings} recordings could not be read:"] if recordings > 1 else []
        error = BadAudio("\n  ".join([*summary, *self._failures.values()]))
        error.failures, error.result = self._failures, result
        raise error

    def joined_events(self) -> Events:
        return self.checked(Events.join([result.events for result in self]))

    def joined_scores(self) -> Scores:
        return self.checked(Scores.join([result.scores for result in self if result.scores]))
