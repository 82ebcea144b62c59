"""client.json and worker.json: where a coordinator is, and the secrets that it asks for."""

import os
from pathlib import Path
from typing import Annotated, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from cladon.protocol.errors import InputError
from cladon.protocol.files import write_private

Key = Annotated[str, Field(pattern=r"^[0-9a-zA-Z.\-:+=^!/*?&<>()\[\]{}@%$#]{40}$", repr=False)]
Token = Annotated[str, Field(pattern=r"^[!-~]+$", repr=False)]


class SecretFile(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, hide_input_in_errors=True)

    filename: ClassVar[str]

    @classmethod
    def locate(cls, path: str | os.PathLike[str]) -> Path:
        """A state folder stands for the file in it."""
        path = Path(path).expanduser()
        return path / cls.filename if path.is_dir() else path

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Self:
        path = cls.locate(path)
        advice = f"`cladon serve --state DIR` writes DIR/{cls.filename}."
        try:
            return cls.model_validate_json(path.read_text("utf-8-sig"))
        except OSError as error:
            raise InputError(f"{path} can't be read: {error.strerror}. {advice}") from None
        except (ValidationError, UnicodeDecodeError):
            keys = ", ".join(n for n, field in cls.model_fields.items() if field.is_required())
            raise InputError(f"{path} must be JSON with a valid {keys}. {advice}") from None

    def write(self, folder: Path) -> None:
        write_private(
            folder / self.filename, self.model_dump_json(indent=2, exclude_none=True) + "\n"
        )


class ClientFile(SecretFile):
    filename: ClassVar[str] = "client.json"

    url: Annotated[str, Field(pattern=r"^https?://\S+$")]
    token: Token
    fingerprint: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")] | None = None  # of a certificate


class WorkerFile(SecretFile):
    filename: ClassVar[str] = "worker.json"

    address: Annotated[str, Field(pattern=r"^tcp://[\w.\-\[\]:%]+:\d+$")]
    coordinator_key: Key
    public_key: Key
    secret_key: Key
