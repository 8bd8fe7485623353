"""The messages that Amazon SES has written below a prefix on S3."""

from amorphic_dagster.sources.files.stores import Bucket, Unsettled

_SETUP_NOTICE = "AMAZON_SES_SETUP_NOTIFICATION"


class SesDrop:
    def __init__(self, url: str, region: str | None) -> None:
        self._bucket = Bucket(url, region)

    def listing(self) -> list[str]:
        entries = (entry for entry in self._bucket.listing() if not entry.name.endswith(_SETUP_NOTICE))
        self._entries = {f"{entry.item}@{entry.stamp}": entry for entry in entries}
        return list(self._entries)

    def address(self, key: str) -> str:
        return self._entries[key].address

    def headers(self, key: str) -> bytes | None:
        """The whole message, as a second request would cost more than the bytes."""
        try:
            self._last = self._bucket.read(self._entries[key])
        except Unsettled:
            return None
        return self._last

    def read(self, key: str) -> bytes | None:
        """After `headers`."""
        return self._last
