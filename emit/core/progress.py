"""How a run tells the operator what it is doing. This one says nothing."""


class Progress:
    def stage(self, title: str, total: int | None = None) -> None:
        pass

    def advance(self, amount: int = 1) -> None:
        pass

    def warn(self, message: str) -> None:
        pass
