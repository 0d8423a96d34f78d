"""The project's cache of model replies, and the leases with which workers share a job."""

import uuid

from sqlmodel import delete, or_, select

from callaudit.llm.cache import LEASE_SECONDS
from callaudit.store.database import Database
from callaudit.store.encoding import packed, unpacked
from callaudit.store.tables import LeaseRow, ModelReplyRow


class ReplyCache:
    """One worker's access to the cached replies and the leases, by the hash of a request.

    On a server, workers write side by side. So new rows go in by INSERT ... ON CONFLICT: two of them could
    both look for a row, find none, and add it.
    """

    def __init__(self, db: Database) -> None:
        self._db = db
        self._holder = uuid.uuid4().hex

    def get(self, key: str) -> str | None:
        with self._db.session() as session:
            reply = session.get(ModelReplyRow, key)
            return None if reply is None else unpacked(reply.body).decode()

    def put(self, key: str, value: str) -> None:
        with self._db.locking_rows():
            self._db.upsert(ModelReplyRow, [{"key": key, "body": packed(value)}])

    def claim(self, key: str) -> bool:
        """Take or renew the lease on a request, unless another worker holds it."""
        with self._db.locking_rows() as session:
            self._db.insert_new(LeaseRow, [{"key": key, "holder": self._holder, "until": 0}])
            clock = self._db.backend.clock()
            free = select(LeaseRow, clock).where(
                LeaseRow.key == key, or_(LeaseRow.holder == self._holder, clock >= LeaseRow.until)
            )
            found = session.exec(free.with_for_update(skip_locked=True)).first()
            if found is None:
                return False
            lease, now = found
            lease.holder = self._holder
            lease.until = now + int(LEASE_SECONDS * 1_000_000)
        return True

    def release(self, key: str) -> None:
        with self._db.locking_rows() as session:
            session.exec(delete(LeaseRow).filter_by(key=key, holder=self._holder))
