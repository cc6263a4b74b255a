"""What a node's claims remember about instances under `fair_by` that still lack their keys or places."""


class FairKeyProgress:
    """Any thread may note that something is lacking. The other methods run on the writer's thread."""

    def __init__(self) -> None:
        self.may_lack_places = False
        """Whether instances may wait for their keys or places, which a claim gives them even without a free slot."""
        self._has_new_keys = False
        """Whether keys have been stored in this batch, or since a claim that waited for them."""
        self._awaits_keys = False
        """Whether the last claim that had a slot may have passed over a workflow for want of keys."""

    def note_unplaced(self) -> None:
        self.may_lack_places = True

    def note_new_keys(self) -> None:
        self.may_lack_places = self._has_new_keys = True

    def note_batch_without_slots(self) -> None:
        """New keys excuse a workflow from waiting for more only if a claim has waited for them."""
        if not self._awaits_keys:
            self._has_new_keys = False

    def begin_placing(self) -> None:
        """A claim without slots begins."""
        self.may_lack_places = False

    def begin_claim(self) -> bool:
        """A claim with slots begins. Returns whether it has new keys."""
        has_new_keys = self._has_new_keys
        self.may_lack_places = self._has_new_keys = False
        return has_new_keys

    def end_claim(self, *, awaits_keys: bool) -> None:
        self._awaits_keys = awaits_keys
