"""Finding a pretrained model's files, in a folder or on the Hugging Face hub."""

import json
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gumption.errors import DownloadError, StorageError

log = logging.getLogger("gumption")


@dataclass(frozen=True)
class Source:
    """A hub model at one commit, or a folder, which has no revision."""

    name: str
    revision: str | None = None

    @classmethod
    def resolve(cls, name: str, revision: str | None = None) -> "Source":
        """Pin a name as a user typed it."""
        if Path(name).is_dir():
            return cls(str(Path(name).resolve()))
        return cls(name, revision or cls(name).file("config.json").parent.name)

    def file(self, filename: str) -> Path:
        """One of the model's files. The hub is asked only for what is not on disk yet."""
        if Path(self.name).is_absolute():
            path = Path(self.name, filename)
            if not path.is_file():
                raise StorageError(f"the pretrained model in {self.name} has no {filename}")
            return path
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        try:
            cached = try_to_load_from_cache(self.name, filename, revision=self.revision)
            if isinstance(cached, str):
                return Path(cached)
            if filename.endswith(".safetensors"):
                log.info("Downloading %s. This happens once.", self.name)
            return Path(hf_hub_download(self.name, filename, revision=self.revision))
        except Exception as error:  # the hub's client raises its HTTP library's errors too
            cause = str(error.__cause__ or error).strip().partition("\n")[0]
            raise DownloadError(
                f"could not fetch {filename} of {self.name} from the Hugging Face hub: {cause}"
            ) from error

    def config(self) -> dict[str, Any]:
        """The model's config.json."""
        path = self.file("config.json")
        try:
            return dict(json.loads(path.read_bytes()))
        except ValueError as error:
            raise StorageError(f"{path} is damaged: {error}") from error
