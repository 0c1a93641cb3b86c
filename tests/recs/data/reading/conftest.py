from tests.logs import write  # noqa: F401
from tests.postgres import postgres  # noqa: F401
