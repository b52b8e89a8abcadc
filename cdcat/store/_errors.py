from cdcat.errors import CdcatError


class StoreError(CdcatError):
    """A store cannot be opened, read or written. Repeating the call is always safe."""
