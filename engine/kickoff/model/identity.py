"""What an instance knows about itself."""

from dataclasses import dataclass

from kickoff.model.clock import Instant


@dataclass(slots=True)
class Identity:
    """Its id is (chain, generation), and is never reused."""

    chain: int
    generation: int
    name: str
    """The name of its chain, or else of its process."""
    began: Instant
    slot: Instant | None = None

    @property
    def id(self) -> str:
        return f"{self.chain}.{self.generation}"
