"""`--plugin`: a user's objectives and algorithms, for the process that breeds and selects."""

from collections.abc import Iterable

from cladon.protocol.errors import CladonError, InputError


def load_plugins(modules: Iterable[str]) -> None:
    for module in modules:
        from cladon.workers.locating import import_users
        from cladon.workers.tracebacks import explain

        try:
            import_users(module, f"--plugin {module}")
        except CladonError:
            raise
        except Exception as error:
            raise InputError(f"--plugin {module} failed:\n{explain(error)}") from None
