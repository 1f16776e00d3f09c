import time

from ._context import Context
from ._formats import Maintenance, parse_maintenance

POLL_PERIOD = 0.4


class MaintenanceWatch:
    def __init__(self, context: Context) -> None:
        self._context = context
        self.record: Maintenance | None = None

    def current(self) -> Maintenance | None:
        record = self.record
        return record if record and time.time() < record.ends_at else None

    async def poll(self) -> None:
        (stored,) = await self._context.store.each("GET", [self._context.names.maintenance])
        if stored is None:
            self.record = None
        elif isinstance(stored, bytes) and (record := parse_maintenance(stored)):
            # It holds while it exists, even if our clock runs ahead of Redis's.
            self.record = record._replace(ends_at=max(record.ends_at, time.time() + 1))
