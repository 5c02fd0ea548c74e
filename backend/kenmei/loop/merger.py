"""Questions that arrive while a batch is being answered make up the next batch."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, TypeVar

Question = TypeVar("Question")
Answer = TypeVar("Answer")


class Merger(Generic[Question, Answer]):
    def __init__(self, answer_all: Callable[[list[Question]], list[Answer]]) -> None:
        self._answer_all = answer_all
        self._waiting: deque[tuple[Question, Future[Answer]]] = deque()
        self._turn = threading.Lock()

    def answer(self, question: Question) -> Answer:
        """A question that comes alone does not wait for others."""
        own: Future[Answer] = Future()
        self._waiting.append((question, own))
        with self._turn:
            if not own.done():
                self._settle([self._waiting.popleft() for _ in range(len(self._waiting))])
        return own.result()

    def _settle(self, batch: list[tuple[Question, Future[Answer]]]) -> None:
        try:
            for (_, future), answer in zip(batch, self._answer_all([question for question, _ in batch]), strict=True):
                future.set_result(answer)
        except Exception as error:
            for _, future in batch:
                future.set_exception(error)
